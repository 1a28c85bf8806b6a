/* The strided copies and each of their kernels, against a copy made one byte at a time. Both
 * buffers lie against an unmapped page, at their start or their end. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "datatype/buffer.h"
#include "datatype/stride.h"

enum {
    ARENA_BYTES = 1 << 20,
    MARGIN = 64,
    RANDOM_CASES = 10000
};

/* Block b of row r starts at r * row_stride + b * block_stride. */
typedef struct {
    size_t block_size;
    size_t row_blocks;
    ptrdiff_t block_stride;
    ptrdiff_t row_stride;
} stride_t;

typedef struct {
    stride_t stride;
    size_t offset;
    size_t length;
} range_t;

typedef void gather_fn(char *packed, const char *blocks, size_t size, ptrdiff_t step, size_t count);
typedef void copy_fn(const range_t *range, char *base, char *packed);

static char *arenas[2];
static char *models[2];
static char noise[2 * ARENA_BYTES];
static unsigned short seed[3] = {1, 2, 3};

static size_t below(size_t limit)
{
    return (size_t)nrand48(seed) % limit;
}

static int map_arenas(void **state)
{
    (void)state;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (int i = 0; i < 2; i++) {
        size_t bytes = 2 * (page + ARENA_BYTES);
        char *map = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_ptr_not_equal(map, MAP_FAILED);
        arenas[i] = map + page;
        models[i] = arenas[i] + ARENA_BYTES + page;
        assert_int_equal(mprotect(map, page, PROT_NONE), 0);
        assert_int_equal(mprotect(arenas[i] + ARENA_BYTES, page, PROT_NONE), 0);
    }
    for (size_t i = 0; i < sizeof(noise); i++) {
        noise[i] = (char)below(256);
    }
    return 0;
}

static ptrdiff_t place_of(const stride_t *stride, size_t packed_byte)
{
    size_t block = packed_byte / stride->block_size;
    return (ptrdiff_t)(block / stride->row_blocks) * stride->row_stride +
           (ptrdiff_t)(block % stride->row_blocks) * stride->block_stride +
           (ptrdiff_t)(packed_byte % stride->block_size);
}

/* A buffer against one guard page, and the bytes on its other side that must not change. */
typedef struct {
    size_t start;
    size_t checked_start;
    size_t checked_bytes;
} placed_t;

static placed_t place(int arena, size_t bytes, bool at_end)
{
    assert_true(bytes + MARGIN <= ARENA_BYTES);
    placed_t placed = {at_end ? ARENA_BYTES - bytes : 0, at_end ? ARENA_BYTES - bytes - MARGIN : 0,
                       bytes + MARGIN};
    const char *fill = noise + below(ARENA_BYTES);
    memcpy(arenas[arena] + placed.checked_start, fill, placed.checked_bytes);
    memcpy(models[arena] + placed.checked_start, fill, placed.checked_bytes);
    return placed;
}

static void check(const range_t *range, copy_fn *copy, bool pack, bool at_end)
{
    const stride_t *stride = &range->stride;
    ptrdiff_t lowest = place_of(stride, range->offset);
    ptrdiff_t end = lowest;
    for (size_t i = 0; i < range->length; i++) {
        ptrdiff_t at = place_of(stride, range->offset + i);
        lowest = at < lowest ? at : lowest;
        end = at >= end ? at + 1 : end;
    }
    placed_t placed[2] = {place(0, (size_t)(end - lowest), at_end),
                          place(1, range->length, at_end)};
    ptrdiff_t base = (ptrdiff_t)placed[0].start - lowest;
    for (size_t i = 0; i < range->length; i++) {
        char *memory = &models[0][base + place_of(stride, range->offset + i)];
        char *packed = &models[1][placed[1].start + i];
        *(pack ? packed : memory) = *(pack ? memory : packed);
    }
    copy(range, arenas[0] + base, arenas[1] + placed[1].start);
    for (int i = 0; i < 2; i++) {
        size_t from = placed[i].checked_start;
        if (memcmp(arenas[i] + from, models[i] + from, placed[i].checked_bytes) != 0) {
            fail_msg("wrong %s bytes: %zu blocks of %zu B, strides %td and %td, range %zu + %zu",
                     i == 0 ? "strided" : "packed", stride->row_blocks, stride->block_size,
                     stride->block_stride, stride->row_stride, range->offset, range->length);
        }
    }
}

static void check_kernel(copy_fn *copy, bool pack)
{
    for (ptrdiff_t size = 1; size <= 132; size++) {
        ptrdiff_t steps[] = {2 * size, size + 1 + (ptrdiff_t)below(70), -2 * size, 0};
        size_t most = size <= 32 ? 40 + 300 / (size_t)size : 10;
        for (size_t step = 0; step < sizeof(steps) / sizeof(*steps); step++) {
            for (size_t count = 0; count <= most; count++) {
                range_t range = {{(size_t)size, most + 1, steps[step], 0}, 0, count * (size_t)size};
                check(&range, copy, pack, false);
                check(&range, copy, pack, true);
            }
        }
    }
}

static void gather_with(gather_fn *gather, const range_t *range, char *base, char *packed)
{
    size_t size = range->stride.block_size;
    gather(packed, base, size, range->stride.block_stride, range->length / size);
}

static void gather_portable(const range_t *range, char *base, char *packed)
{
    gather_with(ferry_stride_gather_portable, range, base, packed);
}

static void scatter_portable(const range_t *range, char *base, char *packed)
{
    size_t size = range->stride.block_size;
    ferry_stride_scatter(base, packed, size, range->stride.block_stride, range->length / size);
}

static void portable_gather_matches(void **state)
{
    (void)state;
    check_kernel(gather_portable, true);
}

static void portable_scatter_matches(void **state)
{
    (void)state;
    check_kernel(scatter_portable, false);
}

#if FERRY_HAVE_AVX2
static void gather_avx2(const range_t *range, char *base, char *packed)
{
    gather_with(ferry_stride_gather_avx2, range, base, packed);
}
#endif

static void avx2_gather_matches(void **state)
{
    (void)state;
#if FERRY_HAVE_AVX2
    if (__builtin_cpu_supports("avx2")) {
        check_kernel(gather_avx2, true);
        return;
    }
#endif
    print_message("this CPU has no AVX2\n");
    skip();
}

/* The rows reach past the end of the range. */
static ferry_buffer_t buffer_of(const range_t *range, const char *base,
                                ferry_convertor_t *convertor)
{
    const stride_t *stride = &range->stride;
    ferry_run_t row = {0, stride->block_size, stride->row_blocks, stride->block_stride};
    ferry_layout_init_run(&convertor->layout, (uintptr_t)base, row);
    ferry_layout_repeat(&convertor->layout,
                        (range->offset + range->length) / ferry_run_size(&row) + 1,
                        stride->row_stride);
    ferry_buffer_t buffer;
    ferry_buffer_init_generic(&buffer, convertor);
    return buffer;
}

static void pack_range(const range_t *range, char *base, char *packed)
{
    ferry_convertor_t convertor;
    ferry_buffer_t buffer = buffer_of(range, base, &convertor);
    ferry_buffer_pack(&buffer, range->offset, packed, range->length);
}

static void unpack_range(const range_t *range, char *base, char *packed)
{
    ferry_convertor_t convertor;
    ferry_buffer_t buffer = buffer_of(range, base, &convertor);
    ferry_buffer_unpack(&buffer, range->offset, packed, range->length);
}

static ptrdiff_t random_stride(size_t extent)
{
    ptrdiff_t adjacent = (ptrdiff_t)extent;
    ptrdiff_t loose = adjacent + (ptrdiff_t)below(40);
    ptrdiff_t choices[] = {2 * adjacent, 2 * adjacent, adjacent, loose, -loose, -adjacent, 0};
    return choices[below(sizeof(choices) / sizeof(*choices))];
}

static void random_ranges_match(void **state)
{
    (void)state;
    for (int i = 0; i < RANDOM_CASES; i++) {
        range_t range;
        stride_t *stride = &range.stride;
        stride->block_size = below(2) == 0 ? (size_t)1 << below(6) : 1 + below(200);
        stride->row_blocks = 1 + below(below(2) == 0 ? 3 : 80);
        stride->block_stride = random_stride(stride->block_size);
        stride->row_stride = random_stride(
            (stride->row_blocks - 1) * (size_t)labs(stride->block_stride) + stride->block_size);
        range.offset = below(4) == 0 ? 0 : below(20000);
        range.length = below(below(4) == 0 ? 20 : 1500);
        check(&range, pack_range, true, i % 2 == 0);
        check(&range, unpack_range, false, i % 2 == 0);
    }
}

static void offsets_above_4_gib_match(void **state)
{
    (void)state;
    range_t range = {{24, 1001, 40, 50000}, (size_t)UINT32_MAX + 12345, 60000};
    check(&range, pack_range, true, true);
    check(&range, unpack_range, false, true);
}

/* Another thread may own the gaps, so storing back what was read is a fault too. Comparing bytes
 * cannot see that; a gap that is a read-only page can. */
static void gaps_are_not_rewritten(void **state)
{
    (void)state;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *gap = arenas[0] + page;
    assert_int_equal(mprotect(gap, page, PROT_READ), 0);
    for (size_t size = 1; size <= 132; size++) {
        range_t range = {{size, 2, (ptrdiff_t)(page + size), 0}, 0, 2 * size};
        unpack_range(&range, gap - size, noise);
        ferry_stride_scatter(gap - size, noise, size, range.stride.block_stride, 2);
        assert_memory_equal(gap - size, noise, size);
        assert_memory_equal(gap + page, noise + size, size);
    }
    assert_int_equal(mprotect(gap, page, PROT_READ | PROT_WRITE), 0);
}

/* Each buffer ends at an unmapped page, or nearly, so that every alignment occurs. */
static void plain_copies_match(void **state)
{
    (void)state;
    for (int i = 0; i < RANDOM_CASES; i++) {
        size_t length = below(40);
        size_t spare = i % 3 == 0 ? below(MARGIN) : 0;
        char *to = arenas[0] + ARENA_BYTES - length - spare;
        char *from = arenas[1] + ARENA_BYTES - length - (i % 3 == 1 ? below(MARGIN) : 0);
        memcpy(from, noise + below(ARENA_BYTES), length);
        memcpy(to - MARGIN, noise, MARGIN + length + spare);
        ferry_copy(to, from, length);
        assert_int_equal(memcmp(to, from, length), 0);
        assert_int_equal(memcmp(to - MARGIN, noise, MARGIN), 0);
        assert_int_equal(memcmp(to + length, noise + MARGIN + length, spare), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(portable_gather_matches),   cmocka_unit_test(portable_scatter_matches),
        cmocka_unit_test(avx2_gather_matches),       cmocka_unit_test(random_ranges_match),
        cmocka_unit_test(offsets_above_4_gib_match), cmocka_unit_test(gaps_are_not_rewritten),
        cmocka_unit_test(plain_copies_match),
    };
    return cmocka_run_group_tests(tests, map_arenas, NULL);
}
