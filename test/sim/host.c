/* What Open MPI is to a worker: its settings, its host table, its waits and MPI_Finalize. */
#include <stdio.h>
#include <stdlib.h>

#include "core/log.h"
#include "fake.h"
#include "model.h"
#include "transport/address.h"
#include "transport/self/self.h"
#include "transport/shm/shm.h"
#include "transport/shutdown.h"

#define FIRST_JOB 7
/* As in ompi/pml/finalize.c. */
#define LINGER_NS (2000 * SIM_MS)

typedef struct shutdown_step {
    ferry_worker_t *worker;
    ferry_peer_t *(*awaited)(ferry_worker_t *worker, bool patient);
    uint64_t start_ns;
} shutdown_step_t;

ferry_name_t sim_name_of(int index)
{
    int first = sim.settings.first_job_size;
    return index < first ? (ferry_name_t){FIRST_JOB, index}
                         : (ferry_name_t){FIRST_JOB + 1, index - first};
}

sim_rank_t *sim_rank_of(ferry_name_t name)
{
    return &sim.ranks[name.rank + (name.job == FIRST_JOB ? 0 : sim.settings.first_job_size)];
}

/* One statement for each choice: the order within an initialiser is up to the compiler. */
static void draw_config(ferry_config_t *config)
{
    config->ring = sim_chance(85);
    config->shared_copy = sim_chance(85);
    config->coalesce = sim_chance(50);
    config->ring_after = sim_magnitude(4);
    config->ring_far_ns = sim_magnitude(14);
    config->ring_size = (size_t)4 * FERRY_MIN_FRAGMENT << sim_magnitude(3);
    config->ring_budget = config->ring_size * (1 + sim_below(4));
    config->ring_fragment = FERRY_MIN_FRAGMENT + sim_magnitude(11);
    config->tcp_fragment = FERRY_MIN_FRAGMENT + sim_magnitude(11);
    config->copy_chunk = FERRY_MIN_FRAGMENT + sim_magnitude(11);
    size_t *limits[] = {&config->ring_eager_limit, &config->ring_far_eager_limit,
                        &config->ucp_eager_limit, &config->ucp_blocking_eager_limit,
                        &config->tcp_eager_limit};
    for (size_t i = 0; i < SIM_COUNT(limits); i++) {
        *limits[i] = sim_chance(5) ? 0 : 32 * sim_magnitude(9) + 16;
    }
    config->credit_allowance = 64 * sim_magnitude(10);
    config->credit_budget = 512 * sim_magnitude(12);
}

void sim_draw_settings(void)
{
    sim_settings_t *settings = &sim.settings;
    settings->ranks = settings->first_job_size = 2 + (int)sim_below(3);
    settings->nodes = 1 + sim_magnitude(2);
    settings->abilities = FERRY_CAN_TCP;
    settings->abilities |= sim_chance(40) ? FERRY_CAN_RDMA : 0;
    settings->abilities |= sim_chance(80) ? FERRY_CAN_SHARE_MEMORY : 0;
    settings->abilities |= sim_chance(80) ? FERRY_CAN_ATTACH : 0;
    settings->abilities |= sim_chance(10) ? FERRY_CAN_MAP : 0;
    settings->shares_cache = sim_chance(50);
    settings->shares_cores = sim_chance(15);
    settings->threaded = sim_chance(15);
    settings->has_helper = sim_chance(60);
    draw_config(&settings->config);
    settings->diag.stall_seconds = 0.1 * (double)(1 + sim_magnitude(5));
    settings->room = 1 + sim_magnitude(6);
    settings->max_outstanding = 1 + sim_magnitude(4);
    settings->max_fragment = FERRY_MIN_FRAGMENT + sim_magnitude(12);
    settings->short_sends = sim_magnitude(5);
    settings->rndv_is_slower = sim_chance(50);
    settings->latency_ns = SIM_US * sim_magnitude(10);
    settings->refusals = sim_magnitude(6);
}

static void *fetch_address(ferry_worker_t *worker, ferry_name_t name, size_t *size)
{
    const sim_rank_t *owner = sim_rank_of(name);
    bool is_local = owner->node == sim_rank_of(worker->name)->node;
    *size = owner->address_sizes[is_local];
    return memcpy(ferry_require_memory(malloc(*size), "an address"), owner->addresses[is_local],
                  *size);
}

static bool shares_cache(ferry_worker_t *worker, ferry_name_t name)
{
    (void)worker, (void)name;
    return sim.settings.shares_cache;
}

static ferry_label_t label(ferry_name_t name)
{
    ferry_label_t result;
    const sim_rank_t *rank = sim_rank_of(name);
    snprintf(result.text, sizeof(result.text), "rank %d on node%u", rank->index, rank->node);
    return result;
}

static ferry_name_t name_of_rank(void *comm, int rank)
{
    return sim_name_of(((const sim_comm_t *)comm)->members[rank]);
}

static void messages_lost(ferry_worker_t *worker)
{
    SIM_REQUIRE(sim_may_see_failure(sim_rank_of(worker->name)),
                "messages are reported lost, although nothing has failed");
}

static void abort_job(void)
{
    sim_fail("ferry ends the job");
}

static const ferry_host_t host = {.fetch_address = fetch_address,
                                  .shares_cache = shares_cache,
                                  .label = label,
                                  .name_of_rank = name_of_rank,
                                  .messages_lost = messages_lost,
                                  .abort_job = abort_job,
                                  .request_size = sizeof(sim_request_t),
                                  .construct_request = sim_request_construct};

static bool is_expected(const char *message)
{
    if (sim.expected_log != NULL && strstr(message, sim.expected_log) != NULL) {
        sim.expected_logs++;
        return true;
    }
    if (sim.current == NULL) {
        return false;
    }
    if (strstr(message, "slower path") != NULL) {
        return sim.current->lacks_a_ring;
    }
    return sim_may_see_failure(sim.current) && (strstr(message, "the connection to") != NULL ||
                                                strstr(message, "cannot reach") != NULL);
}

static ssize_t on_log(void *cookie, const char *text, size_t length)
{
    (void)cookie;
    char *line = memcpy(sim_alloc(length + 1), text, length);
    /* The log belongs to the process, so it starts with the name of the worker that opened last. */
    const char *message = strstr(line, " on node");
    message = message == NULL ? line : strchr(message, ':') + 2;
    /* The details of a stall report have the pid, which differs between two runs of a seed. */
    SIM_TRACE("logs: %.*s", (int)strcspn(message, "\n"), message);
    SIM_REQUIRE(is_expected(message), "ferry logs: %s", message);
    return (ssize_t)length;
}

static void capture_log(void)
{
    static FILE *log;
    if (log == NULL) {
        log = fopencookie(NULL, "w", (cookie_io_functions_t){.write = on_log});
        SIM_REQUIRE(log != NULL && setvbuf(log, NULL, _IONBF, 0) == 0, "no log");
        stderr = log;
    }
}

static void open_rank(sim_rank_t *rank)
{
    static const ferry_transport_entry_t transports[] = {
        {&ferry_self_transport, NULL},
        {&sim_fake_transport, NULL},
        {&ferry_shm_transport, NULL},
        {NULL, NULL},
    };
    const sim_settings_t *settings = &sim.settings;
    ferry_worker_params_t params = {.host = &host,
                                    .config = &settings->config,
                                    .name = sim_name_of(rank->index),
                                    .job_size = rank->index < settings->first_job_size
                                                    ? settings->first_job_size
                                                    : settings->ranks - settings->first_job_size,
                                    .threaded = settings->threaded,
                                    .shares_cores = settings->shares_cores};
    for (int other = 0; other < settings->ranks; other++) {
        params.ranks_on_node +=
            sim.ranks[other].node == rank->node && sim_name_of(other).job == params.name.job;
    }
    const char *failed_step = "malloc";
    SIM_REQUIRE(ferry_worker_init(&rank->worker, &params) &&
                    ferry_transports_open(&rank->worker, transports, &failed_step) == UCS_OK &&
                    ferry_pt2pt_open(&rank->pt2pt, &rank->worker),
                "%s failed", failed_step);
    ferry_diag_open(&rank->diag, &rank->worker, &settings->diag);
    rank->worker.cycles_per_us = SIM_US;
    if (sim.scenario->open != NULL) {
        sim.scenario->open(rank);
    }
    for (int is_local = 0; is_local < 2; is_local++) {
        ferry_address_t *address = ferry_require_memory(
            ferry_address_pack(&rank->worker, is_local, &rank->address_sizes[is_local]),
            "an address");
        address->pid = sim_fake_pid(rank);
        rank->addresses[is_local] = address;
    }
    /* MPI_Init polls too, which starts the worker's clock. */
    ferry_worker_progress(&rank->worker);
}

static void close_rank(sim_rank_t *rank)
{
    ferry_transports_close(&rank->worker);
    if (sim.scenario->close != NULL) {
        sim.scenario->close(rank);
    }
    ferry_diag_close(&rank->diag);
    ferry_pt2pt_close(&rank->pt2pt);
    ferry_worker_cleanup(&rank->worker);
}

static unsigned poll_once(sim_rank_t *rank, bool may_spin)
{
    sim_step();
    if (rank->must_die) {
        SIM_TRACE("is killed");
        rank->is_gone = true;
        sim_fake_kill(rank);
        sim_exit_rank();
    }
    ferry_worker_t *worker = &rank->worker;
    ferry_worker_lock(worker);
    unsigned events;
    if (may_spin && !ferry_worker_host_is_due(worker)) {
        events = ferry_worker_poll(worker);
    } else {
        ferry_worker_count_host_poll(worker);
        events = ferry_worker_progress(worker);
    }
    ferry_worker_unlock(worker);
    if (events > 0) {
        sim_note_event();
    }
    return events;
}

void sim_turn(sim_rank_t *rank)
{
    poll_once(rank, false);
}

void sim_wait_until(sim_rank_t *rank, const char *call, bool (*is_done)(const void *argument),
                    const void *argument)
{
    rank->call = call;
    while (!is_done(argument)) {
        poll_once(rank, true);
    }
    sim_note_event();
}

/* Far sooner than after FERRY_TURNS_BEFORE_LISTING, which would take seconds of the virtual clock.
 */
void sim_wait_listed(sim_rank_t *rank, ferry_wait_t *wait, bool (*is_done)(const void *argument),
                     const void *argument)
{
    rank->call = wait->call;
    for (unsigned turns = sim_magnitude(4); turns > 0 && !is_done(argument); turns--) {
        poll_once(rank, true);
    }
    if (!is_done(argument)) {
        ferry_wait_begin(&rank->diag, wait);
        sim_wait_until(rank, wait->call, is_done, argument);
        ferry_wait_end(wait);
    }
}

static bool all_have_entered_barrier(const void *argument)
{
    const sim_rank_t *rank = argument;
    for (const sim_rank_t *other = sim.ranks; other < sim.ranks + sim.settings.ranks; other++) {
        if (!other->is_gone && other->barriers < rank->barriers) {
            return false;
        }
    }
    return true;
}

void sim_barrier(sim_rank_t *rank)
{
    SIM_TRACE("enters a barrier");
    rank->barriers++;
    sim_wait_until(rank, "a barrier", all_have_entered_barrier, rank);
}

static bool all_have_entered_fence(const void *argument)
{
    const sim_rank_t *rank = argument;
    for (const sim_rank_t *other = sim.ranks; other < sim.ranks + sim.settings.ranks; other++) {
        if (!other->is_gone && other->worker.name.job == rank->worker.name.job &&
            other->fences < rank->fences) {
            return false;
        }
    }
    return true;
}

static void fence(sim_rank_t *rank)
{
    SIM_TRACE("enters a fence");
    rank->fences++;
    sim_wait_until(rank, "a fence of MPI_Finalize", all_have_entered_fence, rank);
}

static bool step_is_done(const void *argument)
{
    const shutdown_step_t *step = argument;
    return step->awaited(step->worker, sim.now_ns - step->start_ns < LINGER_NS) == NULL;
}

static void await_peers(sim_rank_t *rank, const char *call,
                        ferry_peer_t *(*awaited)(ferry_worker_t *worker, bool patient))
{
    sim_turn(rank);
    sim_wait_until(rank, call, step_is_done,
                   &(shutdown_step_t){&rank->worker, awaited, sim.now_ns});
}

static ferry_peer_t *foreign_receiver(ferry_worker_t *worker, bool patient)
{
    (void)patient;
    for (ferry_request_t *request = NULL;
         (request = ferry_request_next(worker->pt2pt, request)) != NULL;) {
        if (request->state != FERRY_REQUEST_IDLE && request->is_send &&
            ferry_peer_is_foreign(&request->proc->peer) && request->proc->peer.status == UCS_OK) {
            return &request->proc->peer;
        }
    }
    return NULL;
}

static void drain(sim_rank_t *rank)
{
    do {
        ferry_worker_expect_network(&rank->worker);
    } while (poll_once(rank, false) > 0);
}

static void check_nothing_is_left(sim_rank_t *rank)
{
    const ferry_pt2pt_t *pt2pt = &rank->pt2pt;
    SIM_REQUIRE(pt2pt->counters.posted.depth == 0 && pt2pt->counters.unexpected.depth == 0,
                "a queue is not empty in the end");
    /* Data that was being fetched for a message that nobody wanted may never come. */
    SIM_REQUIRE(pt2pt->unexpected_bytes == 0 || rank->unreceived > 0 || sim_may_see_failure(rank),
                "%zu bytes of the budget were never given back", pt2pt->unexpected_bytes);
}

/* As ompi/pml/finalize.c does it. */
static void finalize(sim_rank_t *rank)
{
    ferry_worker_t *worker = &rank->worker;
    SIM_TRACE("MPI_Finalize");
    worker->program_has_ended = true;
    sim_comms_finalize(rank);
    worker->threaded = false;
    worker->finalizing = true;
    drain(rank);
    await_peers(rank, "the wait for receivers of another job", foreign_receiver);
    ferry_shutdown_send_fins(worker);
    await_peers(rank, "the wait for a FIN", ferry_shutdown_awaited_peer);
    fence(rank);
    ferry_shutdown_close_endpoints(worker);
    await_peers(rank, "the wait for endpoints to close", ferry_shutdown_closing_peer);
    fence(rank);
    drain(rank);
    rank->unreceived = ferry_unreceived_collect_all(&rank->pt2pt).count;
    check_nothing_is_left(rank);
    rank->is_gone = true;
    close_rank(rank);
    SIM_TRACE("has finalized");
}

static void run_rank(sim_rank_t *rank)
{
    sim.scenario->program(rank);
    SIM_REQUIRE(!rank->must_die, "the program of a rank that must die has ended");
    finalize(rank);
}

void sim_print_state(sim_rank_t *rank)
{
    printf("rank %d is in %s, and keeps %zu bytes of unexpected messages\n", rank->index,
           rank->call, rank->pt2pt.unexpected_bytes);
    for (ferry_request_t *request = NULL;
         (request = ferry_request_next(&rank->pt2pt, request)) != NULL;) {
        if (ferry_request_is_active(request)) {
            printf("  the request of #%u is in state %d%s\n", ((sim_request_t *)request)->op->id,
                   request->state, request->is_eager_rts ? ", as an eager RTS" : "");
        }
    }
}

static void trace_settings(void)
{
    const sim_settings_t *s = &sim.settings;
    const ferry_config_t *c = &s->config;
    sim_trace("%d ranks, %d in the first job, %u nodes, abilities %#x, shares cache %d, shares "
              "cores %d, threaded %d, helper %d",
              s->ranks, s->first_job_size, s->nodes, s->abilities, s->shares_cache, s->shares_cores,
              s->threaded, s->has_helper);
    sim_trace("ring %d after %u, size %zu, budget %zu, fragment %zu; shared copy %d, chunk %zu",
              c->ring, c->ring_after, c->ring_size, c->ring_budget, c->ring_fragment,
              c->shared_copy, c->copy_chunk);
    sim_trace("eager limits: ring %zu, far %zu, ucp %zu, blocking %zu, tcp %zu; credit allowance "
              "%zu, budget %zu",
              c->ring_eager_limit, c->ring_far_eager_limit, c->ucp_eager_limit,
              c->ucp_blocking_eager_limit, c->tcp_eager_limit, c->credit_allowance,
              c->credit_budget);
    sim_trace("room %u, outstanding %u, fragment %zu, on tcp %zu, latency %llu ns, refusals %u%%",
              s->room, s->max_outstanding, s->max_fragment, c->tcp_fragment,
              (unsigned long long)s->latency_ns, s->refusals);
}

void sim_run_job(void)
{
    capture_log();
    sim_fake_reset();
    sim_model_reset();
    if (sim.scenario->prepare != NULL) {
        sim.scenario->prepare();
    }
    if (sim.is_tracing) {
        trace_settings();
    }
    for (int index = 0; index < sim.settings.ranks; index++) {
        sim.ranks[index].index = index;
        sim.ranks[index].node = index % sim.settings.nodes;
        sim.ranks[index].call = "its program";
    }
    for (int index = 0; index < sim.settings.ranks; index++) {
        open_rank(&sim.ranks[index]);
    }
    sim_run_ranks(run_rank);
    for (sim_rank_t *rank = sim.ranks; rank < sim.ranks + sim.settings.ranks; rank++) {
        if (rank->must_die) {
            close_rank(rank);
        }
        free(rank->addresses[0]);
        free(rank->addresses[1]);
    }
    sim_model_check();
    sim_fake_check();
    if (sim.scenario->check != NULL) {
        sim.scenario->check();
    }
}
