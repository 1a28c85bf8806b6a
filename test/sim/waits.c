/* Blocking calls, as diag sees them: long healthy waits, of which it must say nothing, deadlocks,
 * which it must prove, and cycles of waits for credit, which it must end. */
#include "calls.h"
#include "scenarios.h"

#define MAX_MESSAGES 12
#define DEADLOCK_TAG 99
/* In which no second report may come. */
#define AFTERMATH_NS (1500 * SIM_MS)

typedef struct message {
    int from;
    int to;
    size_t size;
} message_t;

static struct {
    sim_comm_t *world;
    message_t messages[MAX_MESSAGES];
    unsigned message_count;
    bool has_bystander;
    unsigned percent_away; /* of the calls that are left to the helper thread */

    int stuck_count; /* the ranks from 0 on that wait for the next; the others finalize */
    int stuck_now;
    bool last_waits_for_first; /* and not for a rank that finalizes */
    bool are_sends;
    uint64_t reported_ns;

    size_t flood_size;
    unsigned flood_count;
} plan;

/* The messages have one order for all ranks, so even synchronous sends cannot deadlock. */
static void prepare_waits(void)
{
    memset(&plan, 0, sizeof(plan));
    sim.settings.diag.stall_seconds = 0.1;
    plan.world = sim_comm_world();
    plan.message_count = 1 + sim_below(MAX_MESSAGES);
    int ranks = sim.settings.ranks;
    for (message_t *message = plan.messages; message < plan.messages + MAX_MESSAGES; message++) {
        message->from = (int)sim_below(ranks);
        message->to = (message->from + 1 + (int)sim_below(ranks - 1)) % ranks;
        message->size = 8 * sim_magnitude(9);
    }
}

static void run_waits(sim_rank_t *rank)
{
    sim_comm_attach(rank, plan.world);
    for (int tag = 0; tag < (int)plan.message_count; tag++) {
        const message_t *message = &plan.messages[tag];
        if (message->from != rank->index && message->to != rank->index) {
            continue;
        }
        /* A rank that computes answers a query only by its helper thread. */
        uint64_t longest_ms = plan.has_bystander ? 2500 : 600; /* past a query's timeout */
        uint64_t end_ns = sim.now_ns + (sim_chance(25) ? SIM_MS * sim_below(longest_ms) : 0);
        for (bool polls = sim_chance(50); sim.now_ns < end_ns;) {
            sim_compute(polls ? 30 * SIM_MS : end_ns - sim.now_ns);
            sim_turn(rank);
        }
        bool is_away = sim_chance(plan.percent_away);
        void (*finish)(sim_op_t * op) = is_away ? sim_leave_to_helper : sim_wait;
        unsigned flags = (is_away ? 0 : SIM_BLOCKING) | (sim_chance(20) ? SIM_GAPS : 0);
        if (message->from == rank->index) {
            finish(sim_send(rank, plan.world, (ferry_pattern_t){message->to, tag}, message->size,
                            flags | (sim_chance(50) ? SIM_SYNCHRONOUS : 0)));
        } else {
            ferry_pattern_t from = {sim_chance(30) ? FERRY_ANY_SOURCE : message->from, tag};
            finish(sim_receive(rank, plan.world, from, message->size, flags));
        }
    }
}

/* Now and then rank 0 waits while two others talk, and so has states of them from different times.
 */
static void prepare_long_waits(void)
{
    prepare_waits();
    plan.has_bystander = sim_chance(10);
    if (plan.has_bystander) {
        sim.settings.ranks = sim.settings.first_job_size = 3;
        sim.settings.has_helper = false;
        plan.message_count = MAX_MESSAGES;
        for (int i = 0; i < MAX_MESSAGES; i++) {
            plan.messages[i].from = 1 + i % 2;
            plan.messages[i].to = i == MAX_MESSAGES - 1 ? 0 : 2 - i % 2;
        }
        plan.world = sim_comm_world();
    }
}

static void prepare_overlap(void)
{
    prepare_waits();
    sim.settings.has_helper = true;
    plan.percent_away = 30 + sim_below(71);
}

static void prepare_deadlock(void)
{
    prepare_waits();
    plan.message_count = sim_below(3);
    plan.stuck_count = 1 + (int)sim_below(sim.settings.ranks);
    plan.last_waits_for_first = plan.stuck_count == sim.settings.ranks || sim_chance(50);
    plan.are_sends = sim_chance(40);
}

static bool has_been_reported(const void *unused)
{
    (void)unused;
    if (plan.reported_ns == 0 && sim.expected_logs > 0) {
        plan.reported_ns = sim.now_ns;
    }
    return plan.reported_ns != 0 && sim.now_ns > plan.reported_ns + AFTERMATH_NS;
}

/* Unlike a real program, it gets out again: it cancels what it waits for. */
static void run_deadlock(sim_rank_t *rank)
{
    run_waits(rank);
    if (rank->index >= plan.stuck_count) {
        return;
    }
    bool is_last = rank->index + 1 == plan.stuck_count;
    ferry_pattern_t next = {is_last && plan.last_waits_for_first ? 0 : rank->index + 1,
                            DEADLOCK_TAG};
    sim_op_t *op = plan.are_sends
                       ? sim_send(rank, plan.world, next, 8 * sim_magnitude(9), SIM_SYNCHRONOUS)
                       : sim_receive(rank, plan.world, next, 8, 0);
    if (++plan.stuck_now == plan.stuck_count || (is_last && !plan.last_waits_for_first)) {
        sim.expected_log = "deadlock:";
    }
    sim_wait_for_op_until(op, has_been_reported, NULL);
    sim_cancel_op(op);
    sim_wait(op);
}

static void check_deadlock(void)
{
    SIM_REQUIRE(sim.expected_logs == 1, "the deadlock was reported %u times", sim.expected_logs);
}

/* Each rank sends the next more than its budget and the transport hold, and only then receives. */
static void prepare_credit_cycle(void)
{
    ferry_config_t *config = &sim.settings.config;
    plan.world = sim_comm_world();
    plan.flood_size = FERRY_MIN_FRAGMENT + sim_below(200);
    plan.flood_count = 1 + sim_below(50);
    config->ring_eager_limit = config->ucp_eager_limit = config->tcp_eager_limit = plan.flood_size;
    config->credit_allowance = sim_magnitude(11);
    config->credit_budget = sim_magnitude(13);
    sim.expected_log = SIM_GRANT_LOG;
}

static void run_credit_cycle(sim_rank_t *rank)
{
    int ranks = sim.settings.ranks;
    sim_comm_attach(rank, plan.world);
    for (unsigned i = 0; i < plan.flood_count; i++) {
        sim_wait(sim_send(rank, plan.world, (ferry_pattern_t){(rank->index + 1) % ranks, 0},
                          plan.flood_size, SIM_BLOCKING));
    }
    for (unsigned i = 0; i < plan.flood_count; i++) {
        sim_wait(sim_receive(rank, plan.world, (ferry_pattern_t){FERRY_ANY_SOURCE, 0},
                             plan.flood_size, SIM_BLOCKING));
    }
}

static void check_credit_cycle(void)
{
    bool has_granted = false;
    for (int index = 0; index < sim.settings.ranks; index++) {
        has_granted |= sim.ranks[index].pt2pt.unexpected_limit > sim.settings.config.credit_budget;
    }
    SIM_REQUIRE(sim.expected_logs == has_granted, "%u reports of a grant, and there was %s",
                sim.expected_logs, has_granted ? "one" : "none");
}

const sim_scenario_t sim_waits = {"waits", prepare_long_waits, .program = run_waits};
const sim_scenario_t sim_overlap = {"overlap", prepare_overlap, .program = run_waits};
const sim_scenario_t sim_deadlock = {"deadlock", prepare_deadlock, .program = run_deadlock,
                                     .check = check_deadlock};
const sim_scenario_t sim_credit_cycle = {"credit-cycle", prepare_credit_cycle,
                                         .program = run_credit_cycle, .check = check_credit_cycle};
