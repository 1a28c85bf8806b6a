/* Two ranks send each other numbered active messages from their programs, handlers and
 * completions, while they move to rings. The messages must arrive in order. */
#include <string.h>

#include "scenarios.h"
#include "transport/send.h"

#define MESSAGES 100

typedef struct end {
    ferry_completion_t completion;
    ferry_peer_t *peer;
    unsigned sent;
    unsigned received;
} end_t;

static end_t ends[2];

static void send_some(end_t *end, unsigned count)
{
    for (; count > 0 && end->sent < MESSAGES; count--) {
        unsigned number = end->sent++;
        ferry_send_header(end->peer, FERRY_AM_RMA, &number, sizeof(number), &end->completion);
    }
}

static void on_sent(ferry_completion_t *completion, ucs_status_t status)
{
    SIM_REQUIRE(status == UCS_OK, "a send has failed");
    send_some((end_t *)completion, sim_chance(40));
}

static void on_message(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    end_t *end = &ends[peer->worker->name.rank];
    unsigned number;
    memcpy(&number, header, sizeof(number));
    SIM_REQUIRE(number == end->received, "message %u has passed %u", number, end->received);
    end->received++;
    send_some(end, sim_magnitude(3));
}

static void prepare(void)
{
    sim_settings_t *settings = &sim.settings;
    settings->ranks = settings->first_job_size = 2;
    settings->nodes = 1;
    settings->abilities |= FERRY_CAN_SHARE_MEMORY;
    settings->config.ring = true;
    settings->config.ring_after = 1 + sim_below(4);
}

static void open_end(sim_rank_t *rank)
{
    ends[rank->index] = (end_t){.completion = {on_sent}};
    rank->worker.handlers[FERRY_AM_RMA] = on_message;
}

static bool has_all(const void *end)
{
    return ((const end_t *)end)->received == MESSAGES;
}

static void run(sim_rank_t *rank)
{
    end_t *end = &ends[rank->index];
    end->peer = ferry_peer_get(&rank->worker, sim_name_of(1 - rank->index));
    while (end->sent < MESSAGES) {
        send_some(end, sim_chance(10));
        sim_turn(rank);
    }
    sim_wait_until(rank, "the wait for all messages", has_all, end);
    sim_barrier(rank);
}

const sim_scenario_t sim_order = {"order", prepare, open_end, .program = run};
