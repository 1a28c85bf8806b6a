/* UCP promises no order among active messages, though it rarely breaks it. Here a stand-in for the
 * worker shuffles them. */
#include "unit.h"

#include "link/am.h"
#include "link/say.h"

#define FRAMES 500

ferry_link_t ferry_link;

static ucp_am_handler_param_t ucp_handler;
static ferry_peer_t sender;
static uint32_t delivered;

ucs_status_t ucp_worker_query(ucp_worker_h worker, ucp_worker_attr_t *attr)
{
    (void)worker;
    attr->max_am_header = 8000;
    return UCS_OK;
}

ucs_status_t ucp_worker_set_am_recv_handler(ucp_worker_h worker,
                                            const ucp_am_handler_param_t *param)
{
    (void)worker;
    if (param->id == 0) {
        ucp_handler = *param;
    }
    return UCS_OK;
}

ferry_peer_t *ferry_peer_get(ferry_name_t name)
{
    assert_int_equal(name.rank, 7);
    return &sender;
}

void ferry_peer_add_chore(ferry_peer_t *peer, unsigned chore)
{
    (void)peer;
    fail_msg("unexpected chore %u", chore);
}

void ferry_out_of_memory(const char *purpose)
{
    fail_msg("out of memory for %s", purpose);
    abort();
}

static void on_frame(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)peer;
    assert_int_equal(length, sizeof(delivered));
    assert_memory_equal(header, &delivered, sizeof(delivered));
    assert_memory_equal(data, &delivered, sizeof(delivered));
    delivered++;
}

static void arrive(uint32_t first_sequence, uint32_t number)
{
    uint32_t wire[] = {7, (first_sequence + number) << 8 | FERRY_FRAMES_P2P, number};
    uint32_t data = number;
    assert_int_equal(ucp_handler.cb(ucp_handler.arg, wire, sizeof(wire), &data, sizeof(data),
                                    &(ucp_am_recv_param_t){0}),
                     UCS_OK);
    memset(wire, 0xff, sizeof(wire));
}

static void shuffled_frames_are_delivered_in_order(void **state)
{
    (void)state;
    /* The wire's sequence number has 24 bits, and the peer's 32. */
    static const uint32_t starts[] = {0, FERRY_SEQUENCE_MASK - 100, UINT32_MAX - 100};
    assert_int_equal(ferry_am_listen(), UCS_OK);
    ferry_link.handlers[FERRY_FRAMES_P2P] = on_frame;
    ucs_list_head_init(&sender.early);
    for (unsigned run = 1; run <= 30; run++) {
        unsigned seed = run;
        uint32_t order[FRAMES];
        for (uint32_t i = 0; i < FRAMES; i++) {
            uint32_t other = i - below(&seed, FERRY_MIN(i, run * run) + 1);
            order[i] = i;
            order[i] = order[other];
            order[other] = i;
        }
        delivered = 0;
        sender.received_sequence = starts[run % 3];
        for (uint32_t i = 0; i < FRAMES; i++) {
            arrive(starts[run % 3], order[i]);
        }
        assert_int_equal(delivered, FRAMES);
        assert_true(ucs_list_is_empty(&sender.early));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(shuffled_frames_are_delivered_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
