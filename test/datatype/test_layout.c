/* Type maps, cursors and reductions, against a list of the place of each byte. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "datatype/buffer.h"
#include "datatype/reduce.h"

enum {
    SEED = 1,
    ROUNDS = 1000,
    MAX_BYTES = 1 << 14,
    ARENA = 8 * MAX_BYTES
};

/* A layout, and the offset of each of its bytes. No byte appears twice. */
typedef struct sample {
    ferry_layout_t layout;
    size_t offsets[MAX_BYTES];
    size_t size;
    size_t end; /* of the memory in use */
} sample_t;

static size_t below(size_t limit)
{
    return (size_t)random() % limit;
}

static void scramble(void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        ((unsigned char *)bytes)[i] = (unsigned char)random();
    }
}

/* Few sizes and gaps, so that successive runs can often be joined. */
static ferry_run_t random_run(sample_t *sample, size_t grain)
{
    ferry_run_t run = {sample->end, grain * (1 + below(2)), 1 + below(below(4) ? 3 : 9), 0};
    run.stride = (ptrdiff_t)(run.block + grain * below(2));
    sample->end += run.count * run.stride + grain * below(2);
    if (below(4) == 0) {
        run.start = ferry_run_block(&run, run.count - 1);
        run.stride = -run.stride;
    }
    for (size_t i = 0; i < ferry_run_size(&run); i++) {
        sample->offsets[sample->size++] = ferry_run_block(&run, i / run.block) + i % run.block;
    }
    return run;
}

/* Repeats the bytes from `first` on, up to `wanted` times. Returns how often. */
static size_t repeat(sample_t *sample, size_t first, size_t extent, size_t wanted, size_t room)
{
    size_t size = sample->size - first;
    size_t count = 1;
    for (; count < wanted && sample->size + size <= room; count++) {
        for (size_t i = 0; i < size; i++, sample->size++) {
            sample->offsets[sample->size] = sample->offsets[sample->size - size] + extent;
        }
        sample->end += extent;
    }
    return count;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static ferry_typemap_t *random_typemap(sample_t *sample, size_t grain, size_t depth)
{
    ferry_typemap_t *map = ferry_typemap_new();
    size_t items = 1 + below(below(4) ? 3 : 12);
    do {
        if (depth == 0 || below(2) == 0) {
            assert_true(ferry_typemap_add_run(map, random_run(sample, grain)));
        } else {
            size_t first = sample->size;
            size_t start = sample->end;
            ferry_typemap_t *body = random_typemap(sample, grain, depth - 1);
            size_t extent = sample->end - start;
            size_t count =
                repeat(sample, first, extent, 1 + below(below(2) ? 3 : 60), MAX_BYTES / 2);
            assert_true(ferry_typemap_add_loop(map, body, count, (ptrdiff_t)extent));
        }
    } while (--items > 0 && sample->size < MAX_BYTES / 2);
    return map;
}

static void make_sample(sample_t *sample, const char *arena, size_t grain)
{
    sample->size = 0;
    sample->end = below(8);
    ferry_typemap_t *map = random_typemap(sample, grain, below(4));
    assert_true(ferry_typemap_commit(map));
    ferry_layout_init_typemap(&sample->layout, (uintptr_t)arena, map);
    size_t extent = sample->end + below(2) * grain;
    ferry_layout_repeat(&sample->layout, repeat(sample, 0, extent, 1 + below(4), MAX_BYTES),
                        (ptrdiff_t)extent);
    assert_int_equal(sample->layout.size, sample->size);
    assert_true(sample->end <= ARENA);
}

static void cursors_visit_every_byte_in_order(void **state)
{
    (void)state;
    static sample_t sample;
    for (int round = 0; round < ROUNDS; round++) {
        make_sample(&sample, NULL, 1 + below(8));
        ferry_cursor_t cursor = ferry_cursor(&sample.layout);
        for (size_t done = 0; done < sample.layout.size;) {
            size_t limit = 1 + below(sample.layout.size - done);
            ferry_run_t run = ferry_cursor_next_run(&cursor, limit);
            assert_in_range(ferry_run_size(&run), 1, limit);
            for (size_t i = 0; i < ferry_run_size(&run); i++) {
                assert_int_equal(ferry_run_block(&run, i / run.block) + i % run.block,
                                 sample.offsets[done++]);
            }
        }
        ferry_layout_free(&sample.layout);
    }
}

static void lay_out(ferry_layout_t *layout, ferry_typemap_t *map, size_t count, ptrdiff_t extent)
{
    assert_true(ferry_typemap_commit(map));
    ferry_layout_init_typemap(layout, 0, map);
    ferry_layout_repeat(layout, count, extent);
}

static void regular_blocks_become_one_run(void **state)
{
    (void)state;
    ferry_layout_t layout;
    ferry_typemap_t *map = ferry_typemap_new();
    for (size_t i = 0; i < 1000; i++) {
        assert_true(ferry_typemap_add_run(map, (ferry_run_t){16 * i, 8, 1, 0}));
    }
    lay_out(&layout, map, 3, 16000);
    assert_null(layout.runs);
    assert_int_equal(layout.only.count, 3000);
    assert_false(ferry_layout_is_contiguous(&layout));

    map = ferry_typemap_new();
    assert_true(ferry_typemap_add_run(map, (ferry_run_t){0, 8, 4, 8}));
    lay_out(&layout, map, 5, 32);
    assert_true(ferry_layout_is_contiguous(&layout));
}

/* Unrolled, these would be two million million runs. */
static void long_loops_take_no_memory(void **state)
{
    (void)state;
    const size_t turns = 1000000;
    ferry_typemap_t *element = ferry_typemap_new();
    ferry_typemap_t *row = ferry_typemap_new();
    ferry_typemap_t *plane = ferry_typemap_new();
    assert_true(ferry_typemap_add_run(element, (ferry_run_t){0, 4, 1, 0}));
    assert_true(ferry_typemap_add_run(element, (ferry_run_t){8, 8, 1, 0}));
    assert_true(ferry_typemap_add_loop(row, element, turns, 32));
    assert_true(ferry_typemap_add_loop(plane, row, turns, -40 * (ptrdiff_t)turns));
    ferry_layout_t layout;
    lay_out(&layout, plane, 1, 0);
    assert_int_equal(layout.size, 12 * turns * turns);
    assert_int_equal(layout.run_count, 2 * turns * turns);

    ferry_cursor_t cursor = ferry_cursor(&layout);
    ferry_cursor_seek(&cursor, 12 * turns * 777777 - 3);
    assert_int_equal(ferry_cursor_next_run(&cursor, 100).start,
                     32 * (turns - 1) + 13 - 40 * turns * 777776);
    assert_int_equal(ferry_cursor_next_run(&cursor, 100).start, -40 * turns * 777777);
    ferry_layout_free(&layout);
}

/* The fragments are in order, but for a jump now and then. */
static void buffers_pack_and_unpack_any_fragment(void **state)
{
    (void)state;
    static sample_t sample;
    static char actual[ARENA];
    static char expected[ARENA];
    for (int round = 0; round < ROUNDS; round++) {
        ferry_convertor_t convertor;
        ferry_buffer_t buffer;
        make_sample(&sample, actual, 1 + below(8));
        convertor.layout = sample.layout;
        ferry_buffer_init_generic(&buffer, &convertor);
        for (size_t offset = 0; offset < buffer.size;) {
            char packed[1024];
            size_t length = 1 + below(FERRY_MIN(buffer.size - offset, sizeof(packed)));
            if (below(2) == 0) {
                scramble(packed, length);
                ferry_buffer_unpack(&buffer, offset, packed, length);
                for (size_t i = 0; i < length; i++) {
                    expected[sample.offsets[offset + i]] = packed[i];
                }
            } else {
                ferry_buffer_pack(&buffer, offset, packed, length);
                for (size_t i = 0; i < length; i++) {
                    assert_int_equal(packed[i], expected[sample.offsets[offset + i]]);
                }
            }
            offset = below(8) == 0 ? below(buffer.size) : offset + length;
        }
        assert_int_equal(memcmp(actual, expected, ARENA), 0);
        ferry_buffer_release(&buffer);
    }
}

static void copies_leave_the_gaps_alone(void **state)
{
    (void)state;
    static sample_t from;
    static sample_t to;
    static char source[ARENA];
    static char actual[ARENA];
    static char expected[ARENA];
    scramble(source, ARENA);
    for (int round = 0; round < ROUNDS; round++) {
        make_sample(&from, source, 1 + below(8));
        if (round % 4 == 0) {
            to = from;
            ferry_layout_dup(&to.layout, &from.layout);
            to.layout.base = (uintptr_t)actual;
        } else {
            make_sample(&to, actual, 1 + below(8));
        }
        size_t length = FERRY_MIN(from.layout.size, to.layout.size);
        for (size_t i = 0; i < length; i++) {
            expected[to.offsets[i]] = source[from.offsets[i]];
        }
        ferry_layout_copy(&to.layout, &from.layout, length);
        assert_int_equal(memcmp(actual, expected, ARENA), 0);
        ferry_layout_free(&from.layout);
        ferry_layout_free(&to.layout);
    }
}

/* One element at a time, the portable kernels take their plain loop. Bytes of at most 0x3f make
 * finite floats and doubles; the long doubles, which have no vector form, are left out. */
static void vector_kernels_match_the_plain_ones(void **state)
{
    (void)state;
    static const size_t sizes[FERRY_ELEMENTS] = {
        [FERRY_ELEMENT_INT8] = 1,          [FERRY_ELEMENT_UINT8] = 1,
        [FERRY_ELEMENT_INT16] = 2,         [FERRY_ELEMENT_UINT16] = 2,
        [FERRY_ELEMENT_INT32] = 4,         [FERRY_ELEMENT_UINT32] = 4,
        [FERRY_ELEMENT_INT64] = 8,         [FERRY_ELEMENT_UINT64] = 8,
        [FERRY_ELEMENT_LOGICAL8] = 1,      [FERRY_ELEMENT_LOGICAL32] = 4,
        [FERRY_ELEMENT_FLOAT] = 4,         [FERRY_ELEMENT_DOUBLE] = 8,
        [FERRY_ELEMENT_FLOAT_COMPLEX] = 8, [FERRY_ELEMENT_DOUBLE_COMPLEX] = 16,
        [FERRY_ELEMENT_SHORT_INT] = 6,     [FERRY_ELEMENT_INT_INT] = 8,
        [FERRY_ELEMENT_FLOAT_INT] = 8,     [FERRY_ELEMENT_DOUBLE_INT] = 12,
        [FERRY_ELEMENT_FLOAT_FLOAT] = 8,   [FERRY_ELEMENT_DOUBLE_DOUBLE] = 16};
    for (int kernel = 0; kernel < FERRY_ELEMENTS * FERRY_REDUCTIONS; kernel++) {
        ferry_element_t element = kernel / FERRY_REDUCTIONS;
        ferry_op_t op = kernel % FERRY_REDUCTIONS;
        ferry_reducer_t *plain = ferry_portable_reducers[element][op];
        size_t size = sizes[element];
        assert_int_equal(plain == NULL, ferry_reducer(element, op) == NULL);
        if (plain == NULL || size == 0) {
            continue;
        }
        char operands[MAX_BYTES];
        char actual[MAX_BYTES];
        char expected[MAX_BYTES];
        int mask = element < FERRY_ELEMENT_FLOAT ? 0xff : 0x3f;
        for (size_t i = 0; i < MAX_BYTES; i++) {
            operands[i] = (char)(below(3) == 0 ? 0 : random() & mask);
            actual[i] = expected[i] = (char)(below(3) == 0 ? 0 : random() & mask);
        }
        size_t count = 256 + below(128);
        ferry_reducer(element, op)(actual + 1, (ptrdiff_t)size, operands + 3, count);
        for (size_t i = 0; i < count; i++) {
            plain(expected + 1 + i * size, (ptrdiff_t)size, operands + 3 + i * size, 1);
        }
        assert_memory_equal(actual, expected, MAX_BYTES);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(cursors_visit_every_byte_in_order),
                                       cmocka_unit_test(regular_blocks_become_one_run),
                                       cmocka_unit_test(long_loops_take_no_memory),
                                       cmocka_unit_test(buffers_pack_and_unpack_any_fragment),
                                       cmocka_unit_test(copies_leave_the_gaps_alone),
                                       cmocka_unit_test(vector_kernels_match_the_plain_ones)};
    srandom(SEED);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
