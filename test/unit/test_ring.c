/* A ring delivers every fragment whole and in order, across wraps of its slots, data and counters.
 */
#include "unit.h"

#include <string.h>

#include "transport/shm/ring.h"

#define FRAGMENTS 40000

typedef struct shape {
    size_t header_size;
    size_t length;
} shape_t;

static shape_t shape_of(unsigned fragment, uint32_t data_size)
{
    unsigned seed = fragment;
    size_t most = ferry_ring_max_payload(data_size);
    /* Runs of tiny fragments fill the slots; the others fill the data area. */
    size_t length = fragment / 1000 % 2 == 0 ? below(&seed, 9)
                    : below(&seed, 5) == 0   ? most
                                             : below(&seed, most + 1);
    return (shape_t){below(&seed, FERRY_MAX_HEADER + 1), length};
}

static bool write_fragment(ferry_ring_end_t *writer, unsigned fragment)
{
    shape_t shape = shape_of(fragment, writer->data_size);
    char *payload = ferry_ring_reserve(writer, shape.header_size, shape.length);
    if (payload == NULL) {
        return false;
    }
    char header[FERRY_MAX_HEADER];
    memset(header, (int)~fragment, sizeof(header));
    memset(payload, (int)fragment, shape.length);
    ferry_ring_publish(writer, fragment % FERRY_AM_TYPES, header, shape.header_size, shape.length);
    return true;
}

static void assert_filled(const char *bytes, size_t length, unsigned value)
{
    static char expected[FERRY_RING_MAX_FRAGMENT];
    memset(expected, (int)value, length);
    assert_int_equal(memcmp(bytes, expected, length), 0);
}

static void read_fragment(ferry_ring_end_t *reader, unsigned fragment)
{
    shape_t shape = shape_of(fragment, reader->data_size);
    const ferry_slot_t *slot = ferry_ring_peek(reader);
    assert_non_null(slot);
    assert_int_equal(slot->type, fragment % FERRY_AM_TYPES);
    assert_int_equal(slot->length, shape.length);
    assert_filled(slot->body, shape.header_size, ~fragment);
    assert_filled(ferry_ring_payload(reader, slot), shape.length, fragment);
    ferry_ring_consume(reader);
}

static void exercise(uint32_t data_size, uint32_t start)
{
    ferry_ring_t *ring = aligned_alloc(_Alignof(ferry_ring_t), ferry_ring_footprint(data_size));
    memset(ring, 0, sizeof(*ring));
    ring->consumed = (uint64_t)start << 32 | start;
    ferry_ring_end_t writer = {ring, {start, start}, {start, start}, data_size};
    ferry_ring_end_t reader = writer;
    unsigned seed = data_size;
    unsigned written = 0;
    unsigned read = 0;
    unsigned refusals = 0;
    while (read < FRAGMENTS) {
        for (unsigned burst = below(&seed, 400); burst > 0 && written < FRAGMENTS; burst--) {
            if (!write_fragment(&writer, written)) {
                assert_int_not_equal(read, written); /* an empty ring always has room */
                refusals++;
                break;
            }
            written++;
        }
        for (unsigned burst = below(&seed, 400); burst > 0 && read < written; burst--) {
            read_fragment(&reader, read++);
        }
        if (read == written) {
            assert_null(ferry_ring_peek(&reader));
        }
    }
    assert_true(refusals > 0);
    free(ring);
}

static void fragments_arrive_whole_and_in_order(void **state)
{
    (void)state;
    for (uint32_t data_size = 256; data_size <= 65536; data_size *= 16) {
        exercise(data_size, 0);
    }
}

static void positions_wrap_at_32_bits(void **state)
{
    (void)state;
    exercise(4096, (uint32_t)-8192);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(fragments_arrive_whole_and_in_order),
                                       cmocka_unit_test(positions_wrap_at_32_bits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
