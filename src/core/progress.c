#include "core/worker.h"

/* While rings bring work, a network with nothing under way waits this many times longer. */
#define BUSY_RING_FACTOR 10
#define POLLS_PER_SPIN 8
#define TICK_MS 100
#define TICKS_PER_POOL_REVIEW 10

static FERRY_ALWAYS_INLINE unsigned run_all(ucs_list_link_t *callbacks)
{
    unsigned events = 0;
    ferry_callback_t *callback;
    ucs_list_for_each (callback, callbacks, link) {
        events += callback->run(callback);
    }
    return events;
}

/* A callback may schedule or cancel any other, and one that schedules itself runs in the next poll.
 */
static FERRY_NOINLINE unsigned run_scheduled(ferry_worker_t *worker)
{
    UCS_LIST_HEAD(due);
    ucs_list_splice_tail(&due, &worker->scheduled);
    ucs_list_head_init(&worker->scheduled);
    unsigned events = 0;
    while (!ucs_list_is_empty(&due)) {
        ferry_callback_t *callback = ucs_list_head(&due, ferry_callback_t, link);
        ferry_callback_cancel(callback);
        events += callback->run(callback);
    }
    return events;
}

static unsigned poll_network(ferry_worker_t *worker)
{
    unsigned events = run_all(&worker->network_progress);
    if (events > 0) {
        ferry_worker_expect_network(worker);
    } else {
        worker->network_polls_due -= worker->network_polls_due > 0;
        worker->drained_at_poll = worker->polls;
    }
    return events;
}

static FERRY_NOINLINE void keep_time(ferry_worker_t *worker, uint64_t now_ms)
{
    worker->now_ms = now_ms;
    ferry_pools_trim(&worker->pools);
    if (now_ms - worker->last_tick_ms < TICK_MS) {
        return;
    }
    worker->last_tick_ms = now_ms;
    if (++worker->ticks % TICKS_PER_POOL_REVIEW == 0) {
        ferry_pools_review(&worker->pools);
    }
    FERRY_NOTIFY(worker, tick, worker);
}

static FERRY_ALWAYS_INLINE unsigned progress(ferry_worker_t *worker, bool is_spinning)
{
    worker->polls++;
    worker->is_spinning = is_spinning;
    unsigned events = run_all(&worker->local_progress);

    bool time_is_due = false;
    if (!is_spinning) {
        uint64_t now = ferry_cycles();
        atomic_store_explicit(&worker->polled_at, now, memory_order_relaxed);
        time_is_due =
            ferry_worker_has_passed(worker, worker->network_polled_at, now,
                                    (events > 0 ? BUSY_RING_FACTOR : 1) * FERRY_IDLE_SOURCE_US);
        worker->network_polled_at = time_is_due ? now : worker->network_polled_at;
    }
    if (worker->network_polls_due > 0 || worker->ring_count == 0 || worker->shares_cores ||
        time_is_due) {
        events += poll_network(worker);
    }
    if (FERRY_UNLIKELY(!ucs_list_is_empty(&worker->scheduled))) {
        events += run_scheduled(worker);
    }
    if (FERRY_UNLIKELY(time_is_due)) {
        uint64_t now_ms = ferry_coarse_ms();
        if (now_ms != worker->now_ms) {
            keep_time(worker, now_ms);
        }
    }
    return events;
}

unsigned ferry_worker_poll(ferry_worker_t *worker)
{
    return progress(worker, true);
}

void ferry_worker_spin(ferry_worker_t *worker)
{
    for (int polls = 0; polls < POLLS_PER_SPIN && progress(worker, true) == 0; polls++) {
    }
}

unsigned ferry_worker_progress(ferry_worker_t *worker)
{
    return progress(worker, false);
}

unsigned ferry_worker_help(ferry_worker_t *worker)
{
    worker->is_spinning = false;
    worker->drained_at_poll = worker->polls - 1;
    unsigned events = run_all(&worker->local_progress);
    events += poll_network(worker);
    return events + run_scheduled(worker);
}

bool ferry_worker_arm(ferry_worker_t *worker)
{
    bool all = true;
    ferry_observer_t *observer;
    ucs_list_for_each (observer, &worker->observers, in_observers) {
        all = all && (observer->arm == NULL || observer->arm(worker));
    }
    return all;
}
