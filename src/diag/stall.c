/* When to look into a wait, and when to report it. Each tick takes one step:
 *
 *   IDLE --(stall_seconds)--> FIND_DEADLOCK --(found)--> ELECTION --(won)--> COLLECT --> report
 *   IDLE --(stall_patience, a signal, or a dead network)--> ELECTION --(won)--> COLLECT --> report
 *   IDLE --(blocked, and a send lacks credit)--> FIND_CREDIT_CYCLE
 */
#include "diag/diag.h"
#include "diag/liveness.h"
#include "diag/report.h"
#include "pt2pt/credit.h"

/* Polls between two ticks that mean a loop that does little else. */
#define POLLING_RATE 500
/* A longer gap between ticks means that the process was outside MPI, or suspended. */
#define AWAY_MS 2000
#define MIN_BACKOFF_MS 200
/* The proof of a deadlock takes a few rounds, and makes the better report. */
#define PROOF_MS 2000
/* After a signal, ranks that wait get the first chance to report. */
#define RUNNING_RANK_DELAY_MS 1500
#define SIGNAL_TIMEOUT_MS 3000
#define GATHER_MS 2000

#define DEADLOCK (1U << FERRY_STALL_DEADLOCK)
#define LIKELY_DEADLOCK (1U << FERRY_STALL_LIKELY_DEADLOCK)
#define LONG_WAIT (1U << FERRY_STALL_LONG_WAIT)

static uint64_t to_ms(double seconds)
{
    return (uint64_t)(FERRY_MIN(seconds, 1e12) * 1000);
}

/* It is sure in a blocking call, with no other thread. */
static bool is_blocked(ferry_worker_t *worker, bool *is_sure)
{
    ferry_wait_state_t state;
    ferry_wait_state_get(worker->diag, &state);
    *is_sure = state.id != 0 && !state.is_unprovable && !worker->threaded;
    return state.blocked;
}

static bool is_reporting(const ferry_diag_t *diag, ferry_stall_kind_t kind)
{
    return (diag->phase == FERRY_DIAG_ELECTION || diag->phase == FERRY_DIAG_COLLECT) &&
           diag->election.kind == kind;
}

/* The program's, not the transports' or our own. */
static uint32_t fragments_received(const ferry_worker_t *worker)
{
    uint32_t fragments = 0;
    for (unsigned type = FERRY_AM_PT2PT; type < FERRY_AM_TYPES; type += FERRY_AM_BLOCK) {
        fragments += type == FERRY_AM_DIAG ? 0 : worker->fragments_received[type / FERRY_AM_BLOCK];
    }
    return fragments;
}

static uint64_t current_wait_id(ferry_diag_t *diag)
{
    const ferry_wait_t *oldest = ferry_wait_oldest(diag);
    return oldest != NULL                                      ? oldest->id
           : diag->worker->program_has_ended                   ? FERRY_WAIT_ID_FINALIZE
           : diag->worker->polls - diag->polls >= POLLING_RATE ? FERRY_WAIT_ID_POLLING
                                                               : 0;
}

/* Replies hold only while all of the threads stay as they were. */
static void update_threads(ferry_diag_t *diag)
{
    ferry_stall_t *stall = &diag->stall;
    ferry_threads_tick(diag);
    uint64_t state_id = diag->worker->threaded && stall->wait_id < FERRY_WAIT_ID_POLLING
                            ? ferry_threads_wait_id(diag)
                            : stall->wait_id;
    if (state_id != stall->state_id) {
        stall->state_id = state_id;
        ferry_query_reset(diag);
    }
}

/* Takes in what the program has done since the last tick. */
static void update_stall(ferry_diag_t *diag, uint64_t now_ms)
{
    ferry_stall_t *stall = &diag->stall;
    uint64_t wait_id = current_wait_id(diag);
    uint32_t fragments = fragments_received(diag->worker);
    bool is_live = fragments != diag->fragments || now_ms - diag->last_tick_ms > AWAY_MS;
    diag->polls = diag->worker->polls;
    diag->fragments = fragments;
    diag->last_tick_ms = now_ms;
    diag->last_message_ms = is_live ? now_ms : diag->last_message_ms;

    if (wait_id != stall->wait_id) {
        ferry_query_reset(diag);
        *stall = (ferry_stall_t){.wait_id = wait_id,
                                 .state_id = diag->worker->threaded ? 0 : wait_id,
                                 .since_ms = now_ms,
                                 .quiet_since_ms = now_ms,
                                 .next_round_ms = now_ms + to_ms(diag->config.stall_seconds),
                                 .backoff_ms = MIN_BACKOFF_MS};
        /* A report that was asked for goes on, whatever the program does meanwhile. */
        diag->phase = is_reporting(diag, FERRY_STALL_SIGNAL) ? diag->phase : FERRY_DIAG_IDLE;
    } else if (is_live || diag->election.winner_resigned) {
        stall->quiet_since_ms = now_ms;
        stall->reported &= ~(LONG_WAIT | (is_live ? LIKELY_DEADLOCK : 0));
        diag->phase = is_reporting(diag, FERRY_STALL_LONG_WAIT) ? FERRY_DIAG_IDLE : diag->phase;
    }
    update_threads(diag);
    if (diag->phase != FERRY_DIAG_COLLECT) {
        ferry_gather_free(diag->report_gather);
        diag->report_gather = NULL;
    }
    /* On every tick, since an election's result can come after the wait that it was for. */
    if (!is_reporting(diag, FERRY_STALL_LONG_WAIT) && !(stall->reported & LONG_WAIT)) {
        ferry_election_resign(diag);
    }
}

static void start_election(ferry_diag_t *diag, ferry_stall_kind_t kind)
{
    diag->phase = FERRY_DIAG_ELECTION;
    ferry_election_start(diag, kind);
}

static void start_round(ferry_diag_t *diag, ferry_diag_phase_t phase)
{
    diag->phase = phase;
    ferry_query_start_round(diag, phase != FERRY_DIAG_FIND_DEADLOCK);
}

static bool is_worth_reporting(ferry_diag_t *diag)
{
    ferry_wait_state_t state;
    ferry_wait_state_get(diag, &state);
    /* With the endpoints closed there is no election, and all in the fence would print the same. */
    return state.activity != FERRY_RANK_RUNNING &&
           (!diag->worker->endpoints_closed || state.edge_count > 0 ||
            diag->worker->name.rank == 0);
}

/* The rounds start afresh once they may go past the ranks that this one waits for. */
static bool is_round_due(ferry_diag_t *diag, uint64_t now_ms)
{
    ferry_stall_t *stall = &diag->stall;
    bool was_suspect = stall->is_suspect;
    stall->is_suspect = now_ms >= ferry_query_suspect_ms(diag);
    if (stall->is_suspect && !was_suspect) {
        stall->backoff_ms = MIN_BACKOFF_MS;
        return true;
    }
    return now_ms >= stall->next_round_ms;
}

static void check_timers(ferry_diag_t *diag, uint64_t now_ms)
{
    ferry_stall_t *stall = &diag->stall;
    const ferry_diag_config_t *config = &diag->config;
    uint64_t signal_ms = diag->signal_ms;
    bool waits = stall->wait_id != 0 && now_ms > stall->quiet_since_ms;
    if (signal_ms != 0 && (waits || now_ms >= signal_ms + RUNNING_RANK_DELAY_MS)) {
        diag->signal_ms = 0;
        if (now_ms < signal_ms + SIGNAL_TIMEOUT_MS) {
            start_election(diag, FERRY_STALL_SIGNAL);
        }
        return;
    }
    if (stall->wait_id == 0 || config->stall_seconds == 0 || (stall->reported & DEADLOCK)) {
        return;
    }
    if (config->patience_seconds > 0 && !(stall->reported & (LONG_WAIT | LIKELY_DEADLOCK)) &&
        now_ms - stall->quiet_since_ms >=
            to_ms(config->patience_seconds) + diag->query.grace_ms + PROOF_MS) {
        if (is_worth_reporting(diag)) {
            start_election(diag, FERRY_STALL_LONG_WAIT);
        } else {
            stall->quiet_since_ms = now_ms;
        }
    } else if (stall->wait_id != FERRY_WAIT_ID_FINALIZE && is_round_due(diag, now_ms)) {
        start_round(diag, FERRY_DIAG_FIND_DEADLOCK);
    }
}

/* A rank that joins a stall late learns from the others that it has been reported. */
static unsigned reported_by_others(const ferry_query_t *query)
{
    unsigned reported = 0;
    for (size_t i = 1; i < query->graph.count; i++) {
        const ferry_vertex_t *vertex = query->graph.vertices[i];
        if (vertex->round == query->round && !vertex->awaits_reply) {
            reported |= vertex->state->reported;
        }
    }
    return reported;
}

static bool waits_on_dead_network(const ferry_diag_t *diag)
{
    const ferry_wait_state_t *state = diag->query.graph.vertices[0]->state;
    for (uint32_t i = 0; i < state->edge_count; i++) {
        ferry_name_t name = {diag->worker->name.job, state->edges[i].rank};
        if (ferry_network_is_dead(ferry_peer_find(diag->worker, name))) {
            return true;
        }
    }
    return false;
}

static ferry_stall_kind_t find_kind(const ferry_graph_t *graph)
{
    return ferry_graph_find_deadlock(graph)          ? FERRY_STALL_DEADLOCK
           : ferry_graph_find_likely_deadlock(graph) ? FERRY_STALL_LIKELY_DEADLOCK
                                                     : FERRY_STALL_LONG_WAIT;
}

/* Whether it is reported as soon as a round finds it. A likely deadlock may be a healthy job, which
 * pml_ferry_stall_abort must not end before pml_ferry_stall_patience. */
static bool has_own_election(const ferry_diag_t *diag, ferry_stall_kind_t kind)
{
    return kind == FERRY_STALL_DEADLOCK || (kind == FERRY_STALL_LIKELY_DEADLOCK &&
                                            !diag->config.has_set_patience && !diag->config.abort);
}

static void finish_deadlock_round(ferry_diag_t *diag, uint64_t now_ms)
{
    ferry_stall_t *stall = &diag->stall;
    const ferry_graph_t *graph = ferry_query_graph(diag);
    uint64_t max_backoff_ms =
        FERRY_MAX(to_ms(diag->config.stall_seconds), (uint64_t)MIN_BACKOFF_MS);
    diag->phase = FERRY_DIAG_IDLE;
    stall->next_round_ms = now_ms + stall->backoff_ms;
    stall->backoff_ms = FERRY_MIN(2 * stall->backoff_ms, max_backoff_ms);
    ferry_stall_kind_t kind = find_kind(graph);
    if (has_own_election(diag, kind)) {
        stall->reported |= reported_by_others(&diag->query) & 1U << kind;
        if (!(stall->reported & 1U << kind)) {
            start_election(diag, kind);
        }
    } else if (!(stall->reported & LONG_WAIT) && waits_on_dead_network(diag)) {
        start_election(diag, FERRY_STALL_LONG_WAIT);
    }
}

static void report(ferry_diag_t *diag)
{
    ferry_stall_kind_t kind = diag->election.kind;
    ferry_stall_kind_t found = find_kind(ferry_query_graph(diag));
    diag->phase = FERRY_DIAG_IDLE;
    /* A thread has gone on since the election, or has ended. */
    if (has_own_election(diag, kind) && found != kind) {
        return;
    }
    diag->stall.reported |= 1U << kind;
    /* The next round finds a deadlock again, and reports it as what it is. */
    if (kind == FERRY_STALL_LONG_WAIT &&
        (has_own_election(diag, found) ||
         (reported_by_others(&diag->query) & (LONG_WAIT | LIKELY_DEADLOCK | DEADLOCK)))) {
        return;
    }
    const ferry_diag_config_t *config = &diag->config;
    const char *abort_by = kind == FERRY_STALL_DEADLOCK && config->deadlock_abort ? "deadlock_abort"
                           : kind != FERRY_STALL_SIGNAL && config->abort          ? "stall_abort"
                                                                                  : NULL;
    ferry_stall_report(diag, kind, found, ferry_gather_result(diag->report_gather), abort_by);
    if (abort_by != NULL) {
        diag->worker->host->abort_job();
    }
}

static void poll_election(ferry_diag_t *diag, uint64_t now_ms)
{
    ferry_election_result_t result = ferry_election_poll(diag);
    if (result == FERRY_ELECTION_LOST) {
        diag->stall.lost_ms = now_ms;
        diag->stall.reported |= 1U << diag->election.kind;
        diag->phase = FERRY_DIAG_IDLE;
    } else if (result == FERRY_ELECTION_WON) {
        diag->phase = FERRY_DIAG_COLLECT;
        diag->report_gather = ferry_gather_start(diag, GATHER_MS);
        if (!has_own_election(diag, diag->election.kind)) {
            start_round(diag, FERRY_DIAG_COLLECT);
        }
    }
}

/* Whether any send would complete if its receiver had room for it. */
static bool lacks_credit(ferry_worker_t *worker)
{
    if (worker->pt2pt->sends_awaiting == 0) {
        return false;
    }
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &worker->peers, in_peers) {
        const ferry_proc_t *proc = ferry_proc_of(peer);
        if (proc->is_full && proc->eager_rts_sent > 0) {
            return true;
        }
    }
    return false;
}

/* Whatever the parameters: this keeps a program going, and reports nothing. */
static void check_credit(ferry_diag_t *diag)
{
    bool is_sure;
    if (diag->phase == FERRY_DIAG_IDLE && !diag->worker->endpoints_closed &&
        lacks_credit(diag->worker) && is_blocked(diag->worker, &is_sure)) {
        start_round(diag, FERRY_DIAG_FIND_CREDIT_CYCLE);
    }
}

static void poll_credit_round(ferry_diag_t *diag)
{
    const ferry_graph_t *graph = ferry_query_graph(diag);
    if (ferry_graph_find_cycle(graph)) {
        ferry_peer_t *peer;
        ucs_list_for_each (peer, &diag->worker->peers, in_peers) {
            if (ferry_peer_is_foreign(peer) ||
                ferry_graph_may_be_in_cycle(graph, peer->name.rank)) {
                ferry_credit_request(peer);
            }
        }
    }
    if (ferry_query_round_is_over(diag)) {
        diag->phase = FERRY_DIAG_IDLE;
    }
}

static void tick(ferry_worker_t *worker)
{
    ferry_diag_t *diag = worker->diag;
    uint64_t now_ms = worker->now_ms;
    update_stall(diag, now_ms);
    ferry_own_status_tick(diag);
    ferry_channel_tick(diag);
    if (worker->failing_peers > 0) {
        /* The error that is about to come says more. */
        return;
    }
    if (diag->phase == FERRY_DIAG_IDLE) {
        check_timers(diag, now_ms);
        check_credit(diag);
    } else if (diag->phase == FERRY_DIAG_FIND_CREDIT_CYCLE) {
        poll_credit_round(diag);
    } else if (diag->phase == FERRY_DIAG_ELECTION) {
        poll_election(diag, now_ms);
    } else if (diag->phase == FERRY_DIAG_FIND_DEADLOCK && ferry_query_round_is_over(diag)) {
        finish_deadlock_round(diag, now_ms);
        /* With slow ticks, the next of those rounds may be due at once. */
        check_credit(diag);
    } else if (diag->phase == FERRY_DIAG_COLLECT && ferry_query_round_is_over(diag) &&
               ferry_gather_result(diag->report_gather) != NULL) {
        report(diag);
    }
    /* Last, or its queries could keep a round from ever being over. */
    ferry_query_tick(diag);
}

bool ferry_diag_request_report(ferry_diag_t *diag)
{
    uint64_t now_ms = ferry_coarse_ms();
    diag->signal_ms = now_ms;
    return now_ms <= diag->last_tick_ms + AWAY_MS;
}

void ferry_diag_open(ferry_diag_t *diag, ferry_worker_t *worker, const ferry_diag_config_t *config)
{
    uint64_t now_ms = ferry_coarse_ms();
    *diag = (ferry_diag_t){.worker = worker,
                           .config = *config,
                           .observer = {.tick = tick},
                           .last_message_ms = now_ms,
                           .last_tick_ms = now_ms};
    ucs_list_head_init(&diag->waits);
    ferry_query_init(diag, to_ms(config->stall_seconds));
    ferry_summary_init(diag);
    ferry_threads_init(diag, to_ms(config->stall_seconds));
    ferry_gather_init(diag);
    /* The ranks of one stall do not all reach it at the same moment. */
    uint64_t term_ms[FERRY_STALL_KINDS] = {
        [FERRY_STALL_DEADLOCK] = 2 * to_ms(config->stall_seconds) + 10000,
        [FERRY_STALL_LIKELY_DEADLOCK] = 2 * to_ms(config->stall_seconds) + 10000,
        [FERRY_STALL_LONG_WAIT] = to_ms(config->patience_seconds) + 5000,
        [FERRY_STALL_SIGNAL] = SIGNAL_TIMEOUT_MS};
    ferry_election_init(diag, term_ms);
    ucs_list_add_tail(&worker->observers, &diag->observer.in_observers);
    worker->pt2pt->is_blocked = is_blocked;
    worker->diag = diag;
}

void ferry_diag_close(ferry_diag_t *diag)
{
    ferry_channel_close(diag);
    ferry_gather_cleanup(diag);
    ferry_waits_cleanup(diag);
    ferry_query_reset(diag);
    ucs_list_del(&diag->observer.in_observers);
    diag->worker->diag = NULL;
}
