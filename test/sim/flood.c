/* All other ranks flood rank 0, which computes, polls or receives slowly.
 *
 * The bound: rank 0 keeps its budget, and for each sender its allowance, one step of credit, and
 * what the transport holds; of descriptors, FERRY_RGET_STEPS more (pt2pt/credit.h). That takes a
 * network which brings the word "full" at once, so this one neither delays nor refuses it. */
#include "model.h"
#include "pt2pt/credit.h"
#include "scenarios.h"
#include "transport/rndv.h"

#define MAX_MESSAGES 150

static struct {
    sim_comm_t *world;
    unsigned messages; /* from each sender */
    size_t size;
    bool all_fit;
    unsigned senders_done;
} flood;

/* The most that one message costs. */
static size_t cost(void)
{
    const ferry_config_t *config = &sim.settings.config;
    bool may_be_rendezvous =
        flood.size > FERRY_MIN(config->tcp_eager_limit, config->ucp_eager_limit);
    return may_be_rendezvous ? FERRY_RNDV_DESCRIPTOR_BYTES : ferry_eager_cost(flood.size);
}

static void prepare(void)
{
    ferry_config_t *config = &sim.settings.config;
    sim.settings.latency_ns = 0;
    sim.settings.refusals = 0;
    sim.settings.rank_0_has_room = true;
    sim.settings.room = 1 + sim_below(8);
    config->ring_size = FERRY_MIN(config->ring_size, (size_t)2048);
    flood.world = sim_comm_world();
    flood.messages = 1 + sim_below(MAX_MESSAGES);
    flood.size = FERRY_MIN_FRAGMENT + sim_below(400);
    flood.all_fit = sim_chance(20);
    flood.senders_done = 0;
    if (flood.all_fit || sim_chance(70)) {
        config->ring_eager_limit = config->ucp_eager_limit = config->tcp_eager_limit = flood.size;
    }
    config->credit_allowance = cost() * sim_magnitude(3);
    config->credit_budget =
        cost() * (flood.all_fit ? flood.messages * (sim.settings.ranks - 1) : sim_magnitude(5));
}

static void check_bound(void)
{
    const sim_settings_t *settings = &sim.settings;
    const ferry_worker_t *worker = &sim.ranks[0].worker;
    size_t in_transport =
        settings->room + settings->max_outstanding + settings->config.ring_size / flood.size;
    /* A step takes one message more, and one that is under way counts whole. */
    size_t each =
        settings->config.credit_allowance + ferry_credit_step(worker) + (in_transport + 2) * cost();
    each +=
        cost() == FERRY_RNDV_DESCRIPTOR_BYTES ? FERRY_RGET_STEPS * ferry_credit_step(worker) : 0;
    size_t bound = settings->config.credit_budget + (settings->ranks - 1) * each;
    SIM_REQUIRE(sim.ranks[0].pt2pt.unexpected_bytes <= bound,
                "rank 0 keeps %zu bytes of unexpected messages, and the bound is %zu",
                sim.ranks[0].pt2pt.unexpected_bytes, bound);
}

static void send_flood(sim_rank_t *rank)
{
    sim_op_t *sends[MAX_MESSAGES];
    unsigned messages = flood.messages;
    unsigned flags = sim_chance(30) ? SIM_BLOCKING : 0;
    flags |= sim_chance(20) ? SIM_GAPS : 0;
    for (unsigned i = 0; i < messages; i++) {
        sends[i] = sim_send(rank, flood.world, (ferry_pattern_t){0, 0}, flood.size, flags);
        if (flags & SIM_BLOCKING) {
            sim_wait(sends[i]);
        }
    }
    for (unsigned i = 0; i < messages; i++) {
        sim_wait(sends[i]);
    }
    flood.senders_done++;
}

static bool senders_are_done(const void *unused)
{
    (void)unused;
    return flood.senders_done == (unsigned)sim.settings.ranks - 1;
}

static void dawdle(sim_rank_t *rank, unsigned bits)
{
    if (sim_chance(30)) {
        sim_compute(SIM_US * sim_magnitude(2 * bits));
    }
    for (unsigned turns = sim_magnitude(bits); turns > 0; turns--) {
        sim_turn(rank);
    }
}

/* Eager sends that fit the budget need no receive. That holds for the last of a longer flood too,
 * once enough of the others have been received. */
static void receive_flood(sim_rank_t *rank)
{
    unsigned rest = flood.messages * (sim.settings.ranks - 1);
    bool is_eager = flood.size <= sim.settings.config.ring_eager_limit &&
                    cost() == ferry_eager_cost(flood.size);
    size_t fitting = sim.settings.config.credit_budget / cost();
    dawdle(rank, 9);
    for (; rest > 0; rest--) {
        if (is_eager && (flood.all_fit || rest <= fitting / 2)) {
            sim_wait_until(rank, "the wait for sends that fit the budget", senders_are_done, NULL);
        }
        if (sim_chance(10)) {
            dawdle(rank, 4);
        }
        sim_wait(sim_receive(rank, flood.world, (ferry_pattern_t){FERRY_ANY_SOURCE, 0}, flood.size,
                             SIM_BLOCKING));
    }
}

static void run(sim_rank_t *rank)
{
    sim_comm_attach(rank, flood.world);
    (rank->index == 0 ? receive_flood : send_flood)(rank);
}

const sim_scenario_t sim_flood = {"flood", prepare, .program = run, .invariant = check_bound};
