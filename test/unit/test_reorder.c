/* UCP promises no order among active messages, though it rarely breaks it. */
#include "unit.h"

#include "core/log.h"
#include "transport/reorder.h"

#define FRAGMENTS 500

static uint32_t delivered;

void ferry_out_of_memory(const char *purpose)
{
    fail_msg("out of memory for %s", purpose);
    abort();
}

static void on_fragment(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)peer;
    assert_int_equal(length, sizeof(delivered));
    assert_memory_equal(header, &delivered, sizeof(delivered));
    assert_memory_equal(data, &delivered, sizeof(delivered));
    delivered++;
}

static void arrive(ferry_reorder_t *reorder, ferry_peer_t *peer, uint32_t first_sequence,
                   uint32_t number)
{
    uint32_t wire[] = {number, number};
    ferry_reorder_receive(
        reorder, peer,
        &(ferry_fragment_t){.sequence = (first_sequence + number) & FERRY_SEQUENCE_MASK,
                            .type = FERRY_AM_PT2PT,
                            .header = (const char *)&wire[0],
                            .header_size = sizeof(wire[0]),
                            .data = (const char *)&wire[1],
                            .length = sizeof(wire[1])});
    memset(wire, 0xff, sizeof(wire));
}

static void shuffled_fragments_are_delivered_in_order(void **state)
{
    (void)state;
    /* The wire's sequence number has 24 bits, and the receiver's 32. */
    static const uint32_t starts[] = {0, FERRY_SEQUENCE_MASK - 100, UINT32_MAX - 100};
    ferry_worker_t worker = {.handlers[FERRY_AM_PT2PT] = on_fragment};
    ferry_peer_t sender = {.worker = &worker};
    ferry_reorder_t reorder;
    ferry_reorder_init(&reorder);
    for (unsigned run = 1; run <= 30; run++) {
        unsigned seed = run;
        uint32_t order[FRAGMENTS];
        for (uint32_t i = 0; i < FRAGMENTS; i++) {
            uint32_t other = i - below(&seed, FERRY_MIN(i, run * run) + 1);
            order[i] = i;
            order[i] = order[other];
            order[other] = i;
        }
        delivered = 0;
        reorder.next_sequence = starts[run % 3];
        for (uint32_t i = 0; i < FRAGMENTS; i++) {
            arrive(&reorder, &sender, starts[run % 3], order[i]);
        }
        assert_int_equal(delivered, FRAGMENTS);
        assert_true(ucs_list_is_empty(&reorder.out_of_order));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(shuffled_fragments_are_delivered_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
