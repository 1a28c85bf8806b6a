/* Random point-to-point programs. The scenarios differ in how often they do what.
 *
 * In each round a rank makes its communicators, takes its actions, and then receives whatever is
 * still owed to it. It blocks only in a send to a rank that does not, so no program deadlocks. */
#include "fake.h"
#include "model.h"
#include "scenarios.h"
#include "transport/connect.h"

#define MAX_ROUNDS 4
#define MAX_COMMS 3
#define MAX_OPS 4096
#define TAGS 3
/* As the host's collectives have. No wildcard may match it. */
#define NEGATIVE_TAG (-7)

typedef struct program {
    sim_rank_t *rank;
    sim_op_t *ops[MAX_OPS]; /* of this round */
    unsigned op_count;
    unsigned round;
    unsigned rounds_sent;
    bool blocks;
} program_t;

static struct {
    unsigned rounds;
    unsigned actions;
    unsigned comm_count;
    sim_comm_t *comms[MAX_ROUNDS][MAX_COMMS];
    unsigned size_bits;
    unsigned longest_burst;
    unsigned pause_bits; /* of microseconds */
    unsigned percent_cancels;
    unsigned percent_freed;
    bool disconnects;
    bool lingers;

    bool will_fail;
    uint64_t failure_step;
    int victim;
    int cut_from; /* -1 if the victim is killed */
} plan;

static program_t programs[SIM_MAX_RANKS];

static void remember(program_t *program, sim_op_t *op)
{
    SIM_REQUIRE(program->op_count < MAX_OPS, "too many operations");
    program->ops[program->op_count++] = op;
}

/* Often at one of the limits, or a byte off. */
static size_t draw_size(void)
{
    const ferry_config_t *config = &sim.settings.config;
    size_t limits[] = {FERRY_MAX_HEADER - sizeof(ferry_envelope_t),
                       FERRY_MIN_FRAGMENT,
                       config->ring_fragment,
                       config->ring_eager_limit,
                       config->ucp_eager_limit,
                       config->tcp_eager_limit,
                       sim.settings.max_fragment};
    size_t size = sim_chance(15)  ? limits[sim_below(SIM_COUNT(limits))] + sim_below(2)
                  : sim_chance(1) ? sim_below(SIM_MAX_SIZE)
                                  : 8 * sim_magnitude(plan.size_bits - 3);
    return size >> plan.size_bits > 0 && sim_chance(80) ? sim_magnitude(6) : size;
}

/* A receive is mostly large enough. */
static size_t draw_capacity(void)
{
    return sim_chance(20) ? draw_size() : ((size_t)1 << plan.size_bits) + FERRY_MIN_FRAGMENT;
}

static unsigned draw_layout(void)
{
    return sim_chance(20) ? SIM_GAPS : 0;
}

static int draw_tag(void)
{
    return sim_chance(8) ? NEGATIVE_TAG : (int)sim_below(TAGS);
}

static ferry_pattern_t draw_pattern(const sim_comm_t *comm)
{
    int source = sim_chance(35) ? FERRY_ANY_SOURCE : (int)sim_below(comm->size);
    return (ferry_pattern_t){source, sim_chance(35) ? FERRY_ANY_TAG : draw_tag()};
}

/* The first has every rank in it. */
static sim_comm_t *draw_comm(const program_t *program)
{
    sim_comm_t *comm = plan.comms[program->round][sim_below(plan.comm_count)];
    return sim_comm_rank(comm, program->rank) >= 0 ? comm : plan.comms[program->round][0];
}

static unsigned draw_mode(void)
{
    static const unsigned modes[] = {0,
                                     0,
                                     0,
                                     0,
                                     SIM_BLOCKING,
                                     SIM_BLOCKING,
                                     SIM_SYNCHRONOUS,
                                     SIM_SYNCHRONOUS | SIM_BLOCKING,
                                     SIM_BUFFERED,
                                     SIM_PERSISTENT,
                                     SIM_PERSISTENT | SIM_SYNCHRONOUS};
    unsigned mode = modes[sim_below(SIM_COUNT(modes))];
    return mode == SIM_BUFFERED ? mode : mode | draw_layout();
}

static void send(program_t *program, sim_comm_t *comm, int member, size_t size, unsigned flags)
{
    const program_t *receiver = &programs[comm->members[member]];
    program->blocks = (flags & SIM_BLOCKING) && receiver != program && !receiver->blocks;
    sim_op_t *op = sim_send(program->rank, comm, (ferry_pattern_t){member, draw_tag()}, size,
                            program->blocks ? flags : flags & ~SIM_BLOCKING);
    remember(program, op);
    if (program->blocks) {
        sim_wait(op);
    } else if (sim_chance(plan.percent_freed)) {
        sim_free_op(op);
    }
    program->blocks = false;
}

static void send_burst(program_t *program)
{
    sim_comm_t *comm = draw_comm(program);
    int member = (int)sim_below(comm->size);
    size_t size = draw_size();
    unsigned flags = draw_mode();
    unsigned count = sim_chance(15) ? 1 + sim_below(plan.longest_burst) : 1;
    for (unsigned i = 0; i < count; i++) {
        send(program, comm, member, i == 0 || size < 256 ? size : draw_size(), flags);
    }
}

static void receive(program_t *program, sim_comm_t *comm, ferry_pattern_t from, size_t size)
{
    unsigned flags = sim_chance(40) ? SIM_BLOCKING : 0;
    remember(program, sim_receive(program->rank, comm, from, size, flags | draw_layout()));
}

static void receive_probed(sim_op_t *op)
{
    size_t size = sim_chance(80) ? op->status.size : draw_capacity();
    sim_mreceive(op, size, draw_layout());
}

/* A matched probe may keep its message for long. */
static bool probe(program_t *program, sim_comm_t *comm, ferry_pattern_t from, bool receives)
{
    bool is_matched = sim_chance(40);
    sim_op_t *op = (is_matched ? sim_mprobe : sim_probe)(program->rank, comm, from);
    if (op != NULL && is_matched) {
        remember(program, op);
        if (receives) {
            receive_probed(op);
        }
    } else if (op != NULL && receives) {
        size_t size = sim_chance(80) ? op->status.size : draw_capacity();
        receive(program, comm, sim_chance(50) ? from : op->status.envelope, size);
    }
    return op != NULL;
}

static void cancel_a_recent_op(program_t *program)
{
    if (program->op_count > 0) {
        sim_cancel_op(program->ops[program->op_count - 1 - sim_magnitude(5) % program->op_count]);
    }
}

static void act(program_t *program)
{
    sim_comm_t *comm = draw_comm(program);
    ferry_pattern_t pattern = draw_pattern(comm);
    unsigned choice = sim_below(100);
    if (sim_chance(plan.percent_cancels)) {
        cancel_a_recent_op(program);
    } else if (choice < 40) {
        send_burst(program);
    } else if (choice < 65) {
        receive(program, comm, pattern, draw_capacity());
    } else if (choice < 75) {
        probe(program, comm, pattern, sim_chance(50));
    } else if (choice < 95) {
        for (unsigned turns = 1 + sim_magnitude(3); turns > 0; turns--) {
            sim_turn(program->rank);
        }
    } else {
        sim_compute(SIM_US * sim_magnitude(plan.pause_bits));
    }
}

static void fail_now(void)
{
    if (plan.will_fail && plan.cut_from >= 0) {
        sim_fake_cut(plan.victim, plan.cut_from);
    } else if (plan.will_fail) {
        sim.ranks[plan.victim].must_die = true;
    }
    plan.will_fail = false;
}

static void fail_when_due(void)
{
    if (sim.steps >= plan.failure_step) {
        fail_now();
    }
}

static bool expects_more(const program_t *program)
{
    for (int index = 0; index < sim.settings.ranks; index++) {
        if (programs[index].rounds_sent <= program->round && !sim.ranks[index].is_gone) {
            return true;
        }
    }
    return sim_model_is_owed(program->rank);
}

static void receive_the_rest(program_t *program)
{
    for (unsigned i = 0; i < program->op_count; i++) {
        if (program->ops[i]->message != NULL) {
            receive_probed(program->ops[i]);
        }
    }
    program->rank->call = "a loop of probes for what it is owed";
    while (expects_more(program)) {
        bool has_found = false;
        for (unsigned i = 0; i < 2 * plan.comm_count; i++) {
            sim_comm_t *comm = plan.comms[program->round][i / 2];
            ferry_pattern_t any = {FERRY_ANY_SOURCE, i % 2 == 0 ? FERRY_ANY_TAG : NEGATIVE_TAG};
            has_found |= sim_comm_rank(comm, program->rank) >= 0 && probe(program, comm, any, true);
        }
        if (!has_found || sim_chance(30)) {
            sim_turn(program->rank);
        }
    }
}

static bool is_dead(const void *peer)
{
    return ((const ferry_peer_t *)peer)->is_dead;
}

/* Only a rank that has connected hears of a failure. */
static void await_failure(sim_rank_t *rank)
{
    fail_now();
    for (int other = 0; other < sim.settings.ranks; other++) {
        if (sim.may_fail[rank->index][other]) {
            ferry_peer_t *peer = ferry_peer_get(&rank->worker, sim_name_of(other));
            ferry_peer_connect(peer);
            sim_wait_until(rank, "the wait for a failure", is_dead, peer);
        }
    }
}

/* A receive from a rank that has failed must end by itself. */
static void finish_ops(program_t *program)
{
    for (unsigned i = 0; i < program->op_count; i++) {
        sim_op_t *op = program->ops[i];
        int source = op->pattern.source;
        if (op->kind == SIM_SEND
                ? sim_chance(plan.percent_cancels)
                : source < 0 || !sim.may_fail[op->rank->index][op->comm->members[source]]) {
            sim_cancel_op(op);
        }
    }
    for (unsigned i = 0; i < program->op_count; i++) {
        if (!program->ops[i]->is_freed) {
            sim_wait(program->ops[i]);
        }
    }
    program->op_count = 0;
}

/* They are still on their way when their communicator's id is used again. Persistent sends are
 * never copied, so each can be cancelled or completes by itself. */
static void send_unwanted(program_t *program)
{
    for (unsigned count = sim_below(4); count > 0; count--) {
        sim_comm_t *comm = draw_comm(program);
        int member = (int)sim_below(comm->size);
        ferry_pattern_t to = {member, draw_tag()};
        size_t size = draw_size();
        remember(program, sim_send(program->rank, comm, to, size, SIM_PERSISTENT | SIM_UNWANTED));
    }
    for (unsigned i = 0; i < program->op_count; i++) {
        sim_turn(program->rank);
        sim_cancel_op(program->ops[i]);
    }
    finish_ops(program);
}

static void for_own_comms(program_t *program, void (*call)(sim_rank_t *, sim_comm_t *))
{
    for (unsigned i = 0; i < plan.comm_count; i++) {
        if (sim_comm_rank(plan.comms[program->round][i], program->rank) >= 0) {
            call(program->rank, plan.comms[program->round][i]);
        }
    }
}

static void run_round(program_t *program)
{
    for (unsigned turns = sim_magnitude(4); turns > 0; turns--) {
        sim_turn(program->rank);
    }
    for_own_comms(program, sim_comm_attach);
    for (unsigned actions = 1 + sim_below(plan.actions); actions > 0; actions--) {
        act(program);
    }
    program->rounds_sent++;
    if (plan.lingers && sim_chance(40)) {
        sim_compute(SIM_MS * sim_below(8000));
    }
    receive_the_rest(program);
    await_failure(program->rank);
    if (plan.lingers && sim_chance(30)) {
        sim_compute(SIM_MS * sim_below(100));
    }
    finish_ops(program);
}

static void run(sim_rank_t *rank)
{
    program_t *program = &programs[rank->index];
    program->rank = rank;
    for (run_round(program); program->round + 1 < plan.rounds; run_round(program)) {
        sim_barrier(rank);
        send_unwanted(program);
        for_own_comms(program, sim_comm_free);
        /* The host agrees on a new id only when it is free everywhere. */
        sim_barrier(rank);
        program->round++;
    }
    if (plan.disconnects) {
        for_own_comms(program, sim_comm_free);
        sim_barrier(rank);
        sim_compute(sim_chance(50) ? SIM_MS * sim_below(8000) : 0);
    }
}

static sim_comm_t *make_comm(unsigned round, unsigned context)
{
    sim_comm_t *comm = sim_comm_world();
    for (int member = 1; member < comm->size; member++) {
        int other = (int)sim_below(member + 1);
        comm->members[member] = comm->members[other];
        comm->members[other] = member;
    }
    comm->size = context == 0 ? comm->size : 1 + (int)sim_below(comm->size);
    comm->id = (ferry_comm_id_t){context, sim_chance(25), {round + 1, context}};
    return comm;
}

static void make_comms(unsigned rounds)
{
    plan.rounds = rounds;
    for (unsigned round = 0; round < rounds; round++) {
        for (unsigned context = 0; context < plan.comm_count; context++) {
            plan.comms[round][context] = make_comm(round, context);
        }
    }
}

static void prepare_matching(void)
{
    for (int index = 0; index < SIM_MAX_RANKS; index++) {
        program_t *program = &programs[index];
        program->op_count = program->round = program->rounds_sent = program->blocks = 0;
    }
    memset(&plan, 0, sizeof(plan));
    /* A rank that polls for long, or is in another job, may be taken for part of a cycle. */
    sim.expected_log = SIM_GRANT_LOG;
    plan.actions = 50;
    plan.comm_count = 1 + sim_below(MAX_COMMS);
    plan.size_bits = 7 + sim_below(6);
    plan.longest_burst = 12;
    plan.pause_bits = 16;
    plan.percent_freed = 10;
    make_comms(1);
}

static void prepare_communicators(void)
{
    prepare_matching();
    plan.actions = 12;
    plan.percent_cancels = 5;
    make_comms(2 + sim_below(MAX_ROUNDS - 1));
}

static void prepare_cancel(void)
{
    prepare_matching();
    plan.percent_cancels = 30;
}

/* There is one ring to have, and pauses are long enough for it to be recalled. */
static void prepare_rings(void)
{
    sim_settings_t *settings = &sim.settings;
    settings->ranks = settings->first_job_size = 3;
    settings->nodes = 1;
    settings->abilities |= FERRY_CAN_SHARE_MEMORY;
    settings->config.ring = true;
    settings->config.ring_budget = settings->config.ring_size;
    settings->config.ring_after = 1 + sim_below(12);
    prepare_matching();
    plan.actions = 60;
    plan.size_bits = 8;
    plan.pause_bits = 24;
}

/* Between ranks that share memory, only a death breaks a connection. */
static void prepare_failure(void)
{
    sim_settings_t *settings = &sim.settings;
    settings->first_job_size = sim_chance(25) ? 1 : settings->ranks;
    prepare_matching();
    plan.percent_cancels = 8;
    plan.will_fail = true;
    plan.failure_step = sim_below(1000);
    plan.victim = (int)sim_below(settings->ranks);
    plan.cut_from = (int)sim_below(settings->ranks);
    bool share_memory = plan.victim % settings->nodes == plan.cut_from % settings->nodes &&
                        (settings->abilities & FERRY_CAN_SHARE_MEMORY);
    plan.cut_from = share_memory || plan.cut_from == plan.victim ? -1 : plan.cut_from;
    for (int other = 0; other < settings->ranks; other++) {
        sim.may_fail[plan.victim][other] = sim.may_fail[other][plan.victim] =
            plan.cut_from < 0 ? other != plan.victim : other == plan.cut_from;
    }
}

/* Two jobs, which finalize with sends under way, or disconnect first. No barrier joins their ends.
 */
static void prepare_shutdown(void)
{
    sim.settings.first_job_size = 1 + (int)sim_below(sim.settings.ranks - 1);
    prepare_matching();
    plan.actions = 20;
    plan.percent_cancels = sim_chance(50) ? 5 : 30;
    plan.percent_freed = sim_chance(50) ? 100 : 10;
    plan.lingers = true;
    plan.disconnects = sim_chance(30);
    sim.settings.closing_resets = !plan.disconnects;
}

const sim_scenario_t sim_matching = {"matching", prepare_matching, .program = run};
const sim_scenario_t sim_communicators = {"communicators", prepare_communicators, .program = run};
const sim_scenario_t sim_cancel = {"cancel", prepare_cancel, .program = run};
const sim_scenario_t sim_rings = {"rings", prepare_rings, .program = run};
const sim_scenario_t sim_failure = {"failure", prepare_failure, .program = run,
                                    .invariant = fail_when_due};
const sim_scenario_t sim_shutdown = {"shutdown", prepare_shutdown, .program = run};
