/* The helper thread polls the worker while the program is outside MPI (docs/progress.md). It is in
 * one of three states:
 *
 *   watching  The program is using MPI. The helper looks at it by a timer, and touches nothing.
 *   helping   The program has not polled for a while. The helper has taken the worker, and sleeps
 *             until a transport wakes it. The program's next ferry_worker_lock takes it back.
 *   parked    The program has long been in a wait, whose end sets the timer again.
 *
 * Every function here may be called while worker->helper is NULL, and all but the first four are
 * called under the worker's lock. */
#ifndef FERRY_CORE_HELPER_H
#define FERRY_CORE_HELPER_H

#include "core/worker.h"

/* A send that is held for coalescing leaves within about this long. */
#define FERRY_HOLD_US 100

/* After the transports have opened. The thread stays parked until ferry_helper_start. */
FERRY_INTERNAL void ferry_helper_open(ferry_worker_t *worker);
/* Also after ferry_helper_stop, which returns once the thread has ended. */
FERRY_INTERNAL void ferry_helper_start(ferry_worker_t *worker);
FERRY_INTERNAL void ferry_helper_stop(ferry_worker_t *worker);
FERRY_INTERNAL void ferry_helper_close(ferry_worker_t *worker);

/* The job goes on without the helper, and says why if pml_ferry_progress is `on`. With or without
 * the lock. */
FERRY_INTERNAL void ferry_helper_give_up(const ferry_worker_t *worker, const char *why);
FERRY_INTERNAL bool ferry_helper_is_running(const ferry_worker_t *worker);
/* In ferry_coarse_ms, while worker->is_helping. */
FERRY_INTERNAL uint64_t ferry_helper_away_since_ms(const ferry_worker_t *worker);

/* The callback runs, under the lock and in no handler, while the descriptor is readable: at once
 * if the program is outside MPI, and otherwise on the worker's tick. False without a helper. */
FERRY_INTERNAL bool ferry_helper_watch(ferry_worker_t *worker, int fd, ferry_callback_t *callback);
FERRY_INTERNAL void ferry_helper_unwatch(ferry_worker_t *worker, int fd);

/* A send is held until the next poll, which the helper makes if the program does not. */
FERRY_INTERNAL void ferry_helper_bound_hold(ferry_worker_t *worker);
/* Counts windows on which peers' operations may need this process. */
FERRY_INTERNAL void ferry_helper_count_windows(ferry_worker_t *worker, int change);
/* Around a wait that has lasted, and polls for itself. */
FERRY_INTERNAL void ferry_helper_begin_wait(ferry_worker_t *worker);
FERRY_INTERNAL void ferry_helper_end_wait(ferry_worker_t *worker);

/* For the lock's slow path. Returns whether the lock must stay an atomic one. */
bool ferry_helper_on_lock(ferry_worker_t *worker);

FERRY_INTERNAL void ferry_helper_expect_slow(ferry_worker_t *worker);

/* A transfer has begun that the program may leave to itself, so the helper looks more often. */
static inline void ferry_helper_expect(ferry_worker_t *worker)
{
    if (FERRY_UNLIKELY(atomic_load_explicit(&worker->helper_wants_news, memory_order_relaxed))) {
        ferry_helper_expect_slow(worker);
    }
}

#endif
