#include "summary/profile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "core/log.h"
#include "diag/requests.h"
#include "select/text.h"

#define US INT64_C(1000)
#define MS (1000 * US)
#define PURPOSE "the job's summary"

/* A meter aims at one timed call in this long. */
#define TIMING_INTERVAL (100 * US)
#define MAX_PERIOD 1024
/* So many one-sided operations of each kind are all looked at, which makes their figures exact. */
#define EXACT_OPERATIONS 10000
/* The most that one call may claim for others: it may have lost its core on the way. */
#define MAX_ESTIMATE (5 * MS)
/* Polls for each look at the clock, and how long they may take if nothing else runs between. */
#define POLL_PERIOD 32
#define TIGHT_POLLS (POLL_PERIOD * (5 * US))

#define MAX_SITES 256
#define CACHED_STACKS 251

typedef struct ferry_profile_tables {
    size_t site_count;
    ferry_site_time_t sites[MAX_SITES];
    struct {
        ferry_call_stack_t stack;
        ferry_site_time_t *site;
    } cache[CACHED_STACKS];
    struct {
        double wait_seconds;
        uint64_t one_sided_bytes;
    } ranks[];
} tables_t;

/* For how long this thread could have run, but had no core; 0 if the kernel does not count it. */
static int64_t read_run_delay(void)
{
    char line[80] = "";
    FILE *file = fopen("/proc/thread-self/schedstat", "re");
    if (file != NULL) {
        (void)!fgets(line, sizeof(line), file);
        fclose(file);
    }
    return strtoll(line + strcspn(line, " "), NULL, 10);
}

void ferry_profile_open(ferry_profile_t *profile, ferry_worker_t *worker)
{
    size_t size = sizeof(tables_t) + worker->job_size * sizeof(profile->tables->ranks[0]);
    *profile = (ferry_profile_t){.worker = worker,
                                 .seed = worker->name.rank,
                                 .clock_cost = INT64_MAX,
                                 .tables = ferry_require_memory(calloc(1, size), PURPOSE)};
    for (int i = 0; i < FERRY_METERS; i++) {
        profile->meters[i] = (ferry_meter_t){.calls = 1, .period = 1};
        int64_t before = ferry_fine_ns();
        int64_t cost = ferry_fine_ns() - before;
        profile->clock_cost = FERRY_MIN(profile->clock_cost, cost);
    }
    ferry_profile_start(profile);
}

void ferry_profile_close(ferry_profile_t *profile)
{
    free(profile->tables);
    *profile = (ferry_profile_t){0};
}

void ferry_profile_start(ferry_profile_t *profile)
{
    ferry_worker_lock(profile->worker);
    tables_t *tables = profile->tables;
    for (size_t i = 0; i < tables->site_count; i++) {
        tables->sites[i].seconds = 0;
    }
    profile->in_mpi = profile->estimated = profile->charged = 0;
    profile->next_charge = MS;
    profile->preempted_at_start = read_run_delay();
    profile->start = profile->end = profile->polled_at = ferry_fine_ns();
    ferry_worker_unlock(profile->worker);
}

void ferry_profile_stop(ferry_profile_t *profile)
{
    ferry_worker_lock(profile->worker);
    profile->end = ferry_fine_ns();
    profile->preempted = read_run_delay() - profile->preempted_at_start;
    ferry_worker_unlock(profile->worker);
}

/* NULL if there is no room for another. */
static ferry_site_time_t *find_site(tables_t *tables, const ferry_call_stack_t *stack)
{
    ferry_call_site_t site;
    ferry_call_site_of(stack, &site);
    for (size_t i = 0; i < MAX_SITES; i++) {
        if (i == tables->site_count) {
            tables->sites[tables->site_count++].site = site;
        }
        if (memcmp(&tables->sites[i].site, &site, sizeof(site)) == 0) {
            return &tables->sites[i];
        }
    }
    return NULL;
}

static void charge_site(tables_t *tables, double seconds)
{
    ferry_call_stack_t stack;
    ferry_call_stack_capture(&stack);
    uintptr_t hash = stack.script.line;
    for (void **frame = stack.frames; *frame != NULL; frame++) {
        hash += (uintptr_t)*frame;
    }
    size_t slot = hash % CACHED_STACKS;
    if (memcmp(&tables->cache[slot].stack, &stack, sizeof(stack)) != 0) {
        tables->cache[slot].stack = stack;
        tables->cache[slot].site = find_site(tables, &stack);
    }
    if (tables->cache[slot].site != NULL) {
        tables->cache[slot].site->seconds += seconds;
    }
}

/* Unlike ferry_wait_oldest, this leaves no mark on it. */
static const ferry_wait_t *oldest_wait(ferry_diag_t *diag)
{
    return ucs_list_is_empty(&diag->waits) ? NULL
                                           : ucs_list_head(&diag->waits, ferry_wait_t, in_waits);
}

static void charge_ranks(const ferry_profile_t *profile, double seconds)
{
    ferry_diag_t *diag = profile->worker->diag;
    ferry_wait_state_t state = {0};
    ferry_wait_desc_t desc = {.diag = diag, .state = &state};
    const ferry_wait_t *wait = oldest_wait(diag);
    if (wait == NULL) {
        ferry_describe_pending(&desc);
    } else {
        wait->describe(wait, &desc);
    }
    /* With more candidates than a wait state holds, the first few would take all the blame. */
    if (state.edge_count >= FERRY_MAX_EDGES) {
        return;
    }
    /* MPI_ANY_SOURCE lists this rank too. */
    uint32_t self = profile->worker->name.rank;
    uint32_t others = 0;
    ferry_for_each (edge, state.edges, state.edge_count) {
        others += edge->rank != self;
    }
    ferry_for_each (edge, state.edges, state.edge_count) {
        if (edge->rank != self) {
            profile->tables->ranks[edge->rank].wait_seconds += seconds / FERRY_MAX(others, 1);
        }
    }
}

/* The call that fills the interval gets all of it, so each gets its share in the long run. */
static void add_time(ferry_profile_t *profile, int64_t time, bool is_waiting)
{
    if (profile->worker->program_has_ended || (profile->in_mpi += time) < profile->next_charge) {
        return;
    }
    int64_t before = ferry_fine_ns();
    double seconds = (double)(profile->in_mpi - profile->charged) / 1e9;
    charge_site(profile->tables, seconds);
    if (is_waiting) {
        charge_ranks(profile, seconds);
    }
    /* One dear charge met a new stack; two in a row mean that they all are. */
    int64_t cost = ferry_fine_ns() - before;
    int64_t interval = FERRY_MIN(MS + profile->in_mpi / 100, 20 * MS);
    interval = FERRY_MAX(interval, 200 * FERRY_MIN(cost, profile->charge_cost));
    profile->charge_cost = cost;
    profile->charged = profile->in_mpi;
    profile->next_charge = profile->in_mpi + interval / 2 + rand_r(&profile->seed) % interval;
}

static int32_t countdown_of(const ferry_profile_t *profile, ferry_meter_kind_t kind)
{
    return atomic_load_explicit(&profile->countdowns[kind], memory_order_relaxed);
}

/* At random, or a loop of the program could keep step with it. */
static void restart_countdown(ferry_profile_t *profile, ferry_meter_kind_t kind, int64_t now)
{
    ferry_meter_t *meter = &profile->meters[kind];
    int64_t period = meter->calls * TIMING_INTERVAL / (now - meter->timed_ns + 1);
    period = FERRY_MIN(period, FERRY_MIN(2 * meter->period, MAX_PERIOD));
    /* A test that yields its core takes a microsecond or a time slice. */
    bool times_all = kind < FERRY_ONE_SIDED_KINDS
                         ? meter->timed < EXACT_OPERATIONS
                         : kind == FERRY_METER_TEST && profile->worker->shares_cores;
    meter->period = times_all || period < 1 ? 1 : (int32_t)period;
    meter->calls = 1 + rand_r(&profile->seed) % (2 * meter->period - 1);
    meter->timed_ns = now;
    atomic_store_explicit(&profile->countdowns[kind], meter->calls - 1, memory_order_relaxed);
}

ferry_timing_t ferry_profile_enter(ferry_profile_t *profile, ferry_meter_kind_t kind, bool is_large)
{
    ferry_worker_lock(profile->worker);
    ferry_timing_t timing = {kind, 1, is_large, profile->call_start == 0, profile->polling};
    profile->meters[kind].timed++;
    if (!is_large) {
        timing.calls = profile->meters[kind].calls;
        restart_countdown(profile, kind, ferry_fine_ns());
    }
    if (timing.is_timed) {
        /* The sends and receives inside a fence that is not timed stand for themselves. */
        profile->is_only_call = timing.calls == 1 || kind == FERRY_METER_FENCE;
        profile->call_start = ferry_fine_ns();
    }
    ferry_worker_unlock(profile->worker);
    return timing;
}

void ferry_profile_leave(ferry_profile_t *profile, const ferry_timing_t *timing)
{
    if (!timing->is_timed) {
        return;
    }
    int64_t now = ferry_fine_ns();
    ferry_worker_lock(profile->worker);
    int64_t time = now - profile->call_start - profile->clock_cost;
    time = FERRY_MAX(time - (profile->polling - timing->polling), 0);
    int64_t others =
        profile->is_only_call ? 0 : FERRY_MIN(time * (timing->calls - 1), MAX_ESTIMATE);
    profile->estimated += others;
    profile->call_start = 0;
    add_time(profile, time + others, timing->kind == FERRY_METER_TEST);
    ferry_worker_unlock(profile->worker);
}

static void add_operations(ferry_profile_t *profile, ferry_meter_kind_t kind, uint64_t count,
                           ferry_name_t target, size_t size)
{
    ferry_traffic_add(&profile->one_sided[kind], &(ferry_traffic_t){count, count * size});
    if (target.job == profile->worker->name.job) {
        profile->tables->ranks[target.rank].one_sided_bytes += count * size;
    }
}

void ferry_profile_count(ferry_profile_t *profile, const ferry_timing_t *timing,
                         ferry_name_t target, size_t size)
{
    ferry_worker_lock(profile->worker);
    add_operations(profile, timing->kind, timing->calls, target, size);
    if (!timing->is_large) {
        profile->meters[timing->kind].target = target;
        profile->meters[timing->kind].size = size;
    }
    ferry_worker_unlock(profile->worker);
}

/* Whether so little time, or so little of its own, has passed for this thread that it has only
 * polled. In a longer gap it may have lost its core, or the program may have computed or slept. */
static bool has_only_polled(ferry_profile_t *profile, int64_t now)
{
    bool is_tight = now - profile->polled_at < TIGHT_POLLS;
    if (is_tight && now - profile->usage_at < TIGHT_POLLS) {
        return true;
    }
    struct timespec on_core;
    struct rusage usage;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &on_core);
    getrusage(RUSAGE_THREAD, &usage);
    int64_t used = on_core.tv_sec * 1000 * MS + on_core.tv_nsec;
    bool has_lost_core =
        usage.ru_nvcsw == profile->sleeps && used - profile->used < 2 * TIGHT_POLLS;
    profile->usage_at = now;
    profile->used = used;
    profile->sleeps = usage.ru_nvcsw;
    return is_tight || has_lost_core;
}

/* Whether the rank has done nothing but wait since the last look. The host has waits of its own, in
 * MPI_Comm_dup, I/O and some collectives, which show only as polls with no call between them. */
static bool has_waited(ferry_profile_t *profile, int64_t now, uint64_t calls, uint64_t listed_at)
{
    if (profile->call_start != 0 && profile->call_start <= profile->polled_at &&
        profile->is_only_call) {
        return true;
    }
    if (listed_at != 0 && listed_at == profile->listed_at_poll) {
        return true;
    }
    return calls == profile->calls_at_poll && has_only_polled(profile, now);
}

void ferry_profile_poll(ferry_profile_t *profile)
{
    ferry_worker_t *worker = profile->worker;
    if (!ferry_worker_trylock(worker)) {
        return;
    }
    atomic_store_explicit(&profile->poll_countdown, worker->shares_cores ? 0 : POLL_PERIOD - 1,
                          memory_order_relaxed);
    uint64_t calls = 0; /* it grows with each call */
    for (ferry_meter_kind_t kind = 0; kind < FERRY_METERS; kind++) {
        calls += profile->meters[kind].timed * 2 * MAX_PERIOD - countdown_of(profile, kind);
    }
    int64_t now = ferry_fine_ns();
    int64_t time = now - profile->polled_at;
    const ferry_wait_t *wait = oldest_wait(worker->diag);
    uint64_t listed_at = wait != NULL ? wait->listed_at : 0;
    if (has_waited(profile, now, calls, listed_at)) {
        profile->polling += time;
        add_time(profile, time, true);
    }
    profile->listed_at_poll = listed_at;
    profile->polled_at = now;
    profile->calls_at_poll = calls;
    ferry_worker_unlock(worker);
}

void ferry_transport_use_add(ferry_transport_use_t *uses, size_t count,
                             const ferry_transport_use_t *use)
{
    for (size_t i = 0; i < count && use->sent.messages > 0; i++) {
        if (uses[i].name.text[0] == '\0' || strcmp(uses[i].name.text, use->name.text) == 0) {
            ferry_traffic_t before = uses[i].sent;
            uses[i] = *use;
            ferry_traffic_add(&uses[i].sent, &before);
            return;
        }
    }
}

static void record_peer(ferry_rank_record_t *record, ferry_peer_t *peer)
{
    for (ferry_ep_kind_t kind = 0; kind < FERRY_EP_KINDS; kind++) {
        ferry_traffic_view_t view = {.protocols = ~0U, .ep_kinds = 1U << kind};
        ferry_transport_use_t use = {.sent = ferry_traffic_in(&ferry_proc_of(peer)->sent, &view)};
        if (kind != FERRY_EP_NETWORK) {
            use.name = kind == FERRY_EP_RING ? (ferry_label_t){"ring"} : (ferry_label_t){"self"};
        } else if (use.sent.messages > 0 && peer->status == UCS_OK) {
            use.name = ferry_peer_transports(peer);
            use.is_tcp = peer->base->flags & FERRY_EP_SOCKET;
        } else {
            use.name = (ferry_label_t){"a connection that has ended"};
        }
        ferry_transport_use_add(record->transports, FERRY_RECORD_TRANSPORTS, &use);
        if (!ferry_peer_is_foreign(peer)) {
            uint32_t cell = peer->name.rank / ferry_ranks_per_cell(peer->worker->job_size);
            ferry_traffic_add(&record->row[cell].sent, &use.sent);
        }
    }
}

static void record_ranks(ferry_rank_record_t *record, const tables_t *tables, uint32_t job_size)
{
    for (uint32_t rank = 0; rank < job_size; rank++) {
        ferry_cell_t *cell = &record->row[rank / ferry_ranks_per_cell(job_size)];
        cell->wait_seconds += tables->ranks[rank].wait_seconds;
        cell->one_sided_bytes += tables->ranks[rank].one_sided_bytes;
        ferry_awaited_t next = {rank, tables->ranks[rank].wait_seconds};
        for (int i = 0; i < FERRY_RECORD_AWAITED; i++) {
            ferry_awaited_t other = record->times.awaited[i];
            if (next.seconds > other.seconds) {
                record->times.awaited[i] = next;
                next = other;
            }
        }
    }
}

ferry_rank_record_t *ferry_profile_record(ferry_profile_t *profile)
{
    ferry_worker_t *worker = profile->worker;
    tables_t *tables = profile->tables;
    ferry_rank_record_t *record = ferry_require_memory(calloc(1, sizeof(*record)), PURPOSE);
    record->rank = worker->name.rank;
    int64_t time = FERRY_MAX(profile->end - profile->start, 1);
    record->times.seconds = (double)time / 1e9;
    record->times.mpi_seconds = (double)FERRY_MIN(profile->in_mpi, time) / 1e9;
    record->times.estimated_seconds = (double)FERRY_MIN(profile->estimated, time) / 1e9;
    record->times.preempted_seconds = (double)FERRY_MAX(profile->preempted, 0) / 1e9;
    gethostname(record->times.host, sizeof(record->times.host) - 1);

    for (ferry_meter_kind_t kind = 0; kind < FERRY_ONE_SIDED_KINDS; kind++) {
        const ferry_meter_t *meter = &profile->meters[kind];
        int32_t since_timed = meter->calls - 1 - countdown_of(profile, kind);
        add_operations(profile, kind, FERRY_MAX(since_timed, 0), meter->target, meter->size);
        record->one_sided[kind] = profile->one_sided[kind];
    }
    record->counters = worker->pt2pt->counters;
    record->sent = ferry_sent_total(worker);
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &worker->peers, in_peers) {
        record_peer(record, peer);
    }
    record_ranks(record, tables, worker->job_size);

    qsort(tables->sites, tables->site_count, sizeof(tables->sites[0]), ferry_longest_first);
    record->site_count = FERRY_MIN(tables->site_count, FERRY_RECORD_SITES);
    memcpy(record->sites, tables->sites, record->site_count * sizeof(record->sites[0]));
    return record;
}
