#include "pt2pt/budget.h"

#include "core/log.h"
#include "pt2pt/credit.h"
#include "transport/send.h"

#define MIB ((size_t)1024 * 1024)
/* For one call. The next poll goes on. */
#define FETCHES_AT_ONCE 256
/* Since a stopped peer's message was last taken, or the last grant. */
#define GRANT_PAUSE_MS 200

static bool fits(const ferry_proc_t *proc, size_t cost)
{
    const ferry_pt2pt_t *pt2pt = proc->pt2pt;
    return pt2pt->unexpected_bytes + cost <= pt2pt->unexpected_limit ||
           proc->unexpected_bytes + cost <= pt2pt->worker->config.credit_allowance;
}

static ferry_message_t *first_unfetched(ferry_proc_t *proc)
{
    return ucs_list_is_empty(&proc->unfetched)
               ? NULL
               : ucs_list_head(&proc->unfetched, ferry_message_t, in_unfetched);
}

static bool data_fits(const ferry_message_t *message)
{
    return fits(message->match.proc, ferry_eager_cost(message->match.size));
}

static void send_credit(ferry_proc_t *proc)
{
    if (!UCS_STATUS_IS_ERR(proc->peer.status) && !proc->peer.fin_received) {
        ferry_credit_header_t header = {++proc->credit_sent, proc->is_stopped, proc->pings_read};
        ferry_send_urgent(&proc->peer, FERRY_AM_CREDIT, &header, sizeof(header));
    }
}

static void stop(ferry_proc_t *proc)
{
    if (!proc->is_stopped) {
        ucs_list_add_tail(&proc->pt2pt->stopped, &proc->in_stopped);
        proc->is_stopped = true;
        send_credit(proc);
    }
}

void ferry_budget_take(ferry_proc_t *proc, size_t cost)
{
    if (FERRY_UNLIKELY(!fits(proc, cost))) {
        stop(proc);
    }
    proc->pt2pt->unexpected_bytes += cost;
    proc->unexpected_bytes += cost;
}

/* Returns how many of the `fetches` are left. */
static unsigned resume(ferry_proc_t *proc, unsigned fetches)
{
    bool was_waiting = first_unfetched(proc) != NULL;
    for (ferry_message_t *message; (message = first_unfetched(proc)) != NULL; fetches--) {
        if (!data_fits(message)) {
            return fetches;
        }
        if (fetches == 0) {
            ferry_worker_schedule(proc->peer.worker, &proc->pt2pt->resume);
            return 0;
        }
        ferry_message_fetch(message);
    }
    /* A peer of another job that waits for nothing may be gone. Its next RTS tells otherwise. */
    if (was_waiting || !ferry_peer_is_foreign(&proc->peer) ||
        UCS_STATUS_IS_ERR(proc->peer.status)) {
        ucs_list_del(&proc->in_stopped);
        proc->is_stopped = false;
        send_credit(proc);
    }
    return fetches;
}

/* Well below the limit, so that a steady flood is seldom stopped and resumed. */
static bool has_room_again(const ferry_pt2pt_t *pt2pt)
{
    return pt2pt->unexpected_bytes <= pt2pt->unexpected_limit / 4 * 3;
}

static unsigned resume_all(ferry_callback_t *callback)
{
    ferry_pt2pt_t *pt2pt = ucs_container_of(callback, ferry_pt2pt_t, resume);
    unsigned fetches = FETCHES_AT_ONCE;
    ferry_proc_t *proc;
    ferry_proc_t *next;
    ucs_list_for_each_safe (proc, next, &pt2pt->stopped, in_stopped) {
        fetches = resume(proc, fetches);
    }
    return FETCHES_AT_ONCE - fetches;
}

void ferry_budget_give_back(ferry_proc_t *proc, size_t cost)
{
    ferry_pt2pt_t *pt2pt = proc->pt2pt;
    pt2pt->unexpected_bytes -= cost;
    proc->unexpected_bytes -= cost;
    if (FERRY_LIKELY(ucs_list_is_empty(&pt2pt->stopped)) || pt2pt->worker->finalizing) {
        return;
    }
    if (proc->is_stopped) {
        pt2pt->last_room_ms = ferry_coarse_ms();
    }
    if (has_room_again(pt2pt)) {
        resume_all(&pt2pt->resume);
    } else if (proc->is_stopped &&
               proc->unexpected_bytes <= pt2pt->worker->config.credit_allowance / 2) {
        resume(proc, FETCHES_AT_ONCE);
    }
}

void ferry_budget_admit(ferry_message_t *message)
{
    ferry_proc_t *proc = message->match.proc;
    ucs_list_add_tail(&proc->unfetched, &message->in_unfetched);
    if (first_unfetched(proc) != message || !data_fits(message)) {
        stop(proc);
    } else if (proc->is_stopped && has_room_again(proc->pt2pt)) {
        resume(proc, 1);
    } else {
        ferry_message_fetch(message);
    }
}

static void on_ping(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)header, (void)data, (void)length;
    ferry_proc_of(peer)->pings_read++;
    send_credit(ferry_proc_of(peer));
}

static void report_grant(ferry_pt2pt_t *pt2pt, ferry_name_t name, uint64_t budget)
{
    if (!pt2pt->has_reported_grant) {
        pt2pt->has_reported_grant = true;
        ferry_log("ranks waited for each other only because %s had no room for more unexpected "
                  "messages, so it now keeps more than pml_ferry_credit_budget (%llu bytes), as "
                  "may other ranks. The job goes on. To avoid the pause, post receives earlier or "
                  "raise that parameter.",
                  ferry_worker_label(pt2pt->worker, name).text, (unsigned long long)budget);
    }
}

static void on_over_budget(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    uint64_t budget;
    memcpy(&budget, header, sizeof(budget));
    report_grant(ferry_proc_of(peer)->pt2pt, peer->name, budget);
}

/* Rank 0 reports for the job. */
static void announce_grant(ferry_worker_t *worker)
{
    uint64_t budget = worker->config.credit_budget;
    if (worker->name.rank == 0) {
        report_grant(worker->pt2pt, worker->name, budget);
    } else {
        ferry_send_header(ferry_peer_get(worker, (ferry_name_t){worker->name.job, 0}),
                          FERRY_AM_OVER_BUDGET, &budget, sizeof(budget), NULL);
    }
}

/* A rank that is taking its messages is in no cycle, whatever its other threads wait for. Where the
 * cycle is in doubt the limit grows by steps, and otherwise it doubles. Nobody has looked for one
 * across jobs. */
static void on_request(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)header, (void)data, (void)length;
    ferry_proc_t *proc = ferry_proc_of(peer);
    ferry_pt2pt_t *pt2pt = proc->pt2pt;
    const ferry_message_t *next = first_unfetched(proc);
    if (next == NULL) {
        return;
    }
    if (!data_fits(next)) {
        uint64_t now_ms = ferry_coarse_ms();
        bool is_sure;
        if (now_ms - pt2pt->last_room_ms < GRANT_PAUSE_MS || pt2pt->is_blocked == NULL ||
            !pt2pt->is_blocked(peer->worker, &is_sure)) {
            return;
        }
        size_t budget = peer->worker->config.credit_budget;
        if (pt2pt->unexpected_limit == budget) {
            announce_grant(peer->worker);
        }
        size_t limit = FERRY_MAX(pt2pt->unexpected_limit, pt2pt->unexpected_bytes);
        size_t grant = is_sure && !ferry_peer_is_foreign(peer) ? limit : budget;
        pt2pt->unexpected_limit = limit + FERRY_MAX(grant, MIB + next->match.size);
        pt2pt->last_room_ms = now_ms;
    }
    resume(proc, FETCHES_AT_ONCE);
    resume_all(&pt2pt->resume);
}

void ferry_budget_init(ferry_pt2pt_t *pt2pt)
{
    ferry_worker_t *worker = pt2pt->worker;
    pt2pt->unexpected_limit = worker->config.credit_budget;
    ucs_list_head_init(&pt2pt->stopped);
    ferry_callback_init(&pt2pt->resume, resume_all);
    worker->handlers[FERRY_AM_CREDIT_PING] = on_ping;
    worker->handlers[FERRY_AM_CREDIT_REQUEST] = on_request;
    worker->handlers[FERRY_AM_OVER_BUDGET] = on_over_budget;
}
