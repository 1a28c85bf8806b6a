/* Passive-target synchronisation: locks and flushes. */
#include "rma/epoch.h"
#include "rma/lock.h"

/* Far longer than a rank that is inside MPI takes to answer. */
#define LOCK_ALL_TIMEOUT_NS 50000000

static int acquire(ferry_lock_request_t *request, int assertions)
{
    ferry_target_t *target = request->wait.target;
    target->lock = request->exclusive ? FERRY_LOCK_EXCLUSIVE : FERRY_LOCK_SHARED;
    target->holds_lock = !(assertions & FERRY_MODE_NOCHECK);
    target->lock_request = request;
    int error = target->holds_lock ? target->backend->lock(request) : FERRY_RMA_OK;
    target->lock_request = NULL;
    if (error != FERRY_RMA_OK) {
        target->lock = FERRY_UNLOCKED;
    }
    ferry_target_set_in_epoch(target, error == FERRY_RMA_OK);
    return error;
}

static int start_release(ferry_target_t *target, const char *call)
{
    return target->holds_lock
               ? target->backend->unlock(target, target->lock == FERRY_LOCK_EXCLUSIVE, call)
               : FERRY_RMA_OK;
}

static int lock(ferry_window_t *window, ferry_target_t *target, bool exclusive, int assertions)
{
    if (ferry_window_epoch(window) != FERRY_EPOCH_LOCK) {
        int error = ferry_window_check_no_epoch(window, "MPI_Win_lock");
        if (error != FERRY_RMA_OK) {
            return error;
        }
    }
    if (target->lock != FERRY_UNLOCKED) {
        return ferry_window_error(window, FERRY_RMA_ERR_SYNC,
                                  "MPI_Win_lock: rank %d is already locked.",
                                  ferry_target_rank(target));
    }
    ferry_window_set_epoch(window, FERRY_EPOCH_LOCK);
    window->lock_count++;
    ferry_lock_request_t request;
    ferry_lock_request_init(&request, target, exclusive, "MPI_Win_lock");
    int error = acquire(&request, assertions);
    if (error != FERRY_RMA_OK && --window->lock_count == 0) {
        ferry_window_set_epoch(window, FERRY_EPOCH_NONE);
    }
    return error;
}

int ferry_window_lock(ferry_window_t *window, int rank, bool exclusive, int assertions)
{
    ferry_window_progress(window);
    ferry_worker_lock(window->worker);
    int error = lock(window, ferry_window_target(window, rank), exclusive, assertions);
    ferry_worker_unlock(window->worker);
    return error;
}

static int unlock(ferry_window_t *window, ferry_target_t *target, const char *call)
{
    if (ferry_window_epoch(window) != FERRY_EPOCH_LOCK || !target->in_epoch) {
        return ferry_window_error(window, FERRY_RMA_ERR_SYNC,
                                  "MPI_Win_unlock: rank %d was not locked with MPI_Win_lock.",
                                  ferry_target_rank(target));
    }
    ferry_target_set_in_epoch(target, false);
    int error = start_release(target, call);
    if (target->direct == NULL) {
        error = ferry_first_error(error, ferry_target_flush(target, FERRY_FLUSH_REMOTE, call));
    }
    target->lock = FERRY_UNLOCKED;
    if (--window->lock_count == 0) {
        ferry_window_set_epoch(window, FERRY_EPOCH_NONE);
    }
    return error;
}

int ferry_window_unlock(ferry_window_t *window, int rank)
{
    ferry_memory_fence();
    ferry_worker_lock(window->worker);
    int error = unlock(window, ferry_window_target(window, rank), "MPI_Win_unlock");
    ferry_worker_unlock(window->worker);
    ferry_window_progress_periodically(window);
    return error;
}

int ferry_window_release_locks(ferry_window_t *window, const char *call)
{
    int error = FERRY_RMA_OK;
    ferry_memory_fence();
    ferry_worker_lock(window->worker);
    ferry_target_t *target;
    ucs_list_for_each (target, &window->targets, in_targets) {
        if (target->lock != FERRY_UNLOCKED) {
            error = ferry_first_error(error, start_release(target, call));
            target->lock = FERRY_UNLOCKED;
            ferry_target_set_in_epoch(target, false);
        }
    }
    window->lock_count = 0;
    ferry_window_set_epoch(window, FERRY_EPOCH_NONE);
    error = ferry_first_error(error, ferry_targets_flush(window, FERRY_FLUSH_REMOTE, call));
    ferry_worker_unlock(window->worker);
    return error;
}

/* The holder of the lock that MPI_Win_lock_all waits for may need one that it has taken. */
static void release_the_others(ferry_lock_request_t *request)
{
    ferry_window_t *window = request->wait.window;
    ferry_target_t *target;
    ucs_list_for_each (target, &window->targets, in_targets) {
        if (target != request->wait.target && target->lock != FERRY_UNLOCKED) {
            /* A failure shows again when the lock is taken again. */
            start_release(target, request->wait.call);
            target->lock = FERRY_UNLOCKED;
            ferry_target_set_in_epoch(target, false);
        }
    }
    request->timeout_ns *= 2;
}

/* Takes the locks that cost no message, which are also those that guard the program's own loads and
 * stores. The timeout doubles each time that it starts again, so it outlasts any stream of writers.
 */
int ferry_window_lock_all(ferry_window_t *window, int assertions)
{
    static const char call[] = "MPI_Win_lock_all";
    ferry_window_progress(window);
    int error = ferry_window_check_no_epoch(window, call);
    if (error != FERRY_RMA_OK) {
        return error;
    }
    ferry_worker_lock(window->worker);
    ferry_window_set_epoch(window, FERRY_EPOCH_LOCK_ALL);
    ferry_lock_request_t request = {.timeout_ns = LOCK_ALL_TIMEOUT_NS};
    window->lock_all_assertions = assertions;
    for (ucs_list_link_t *link = window->targets.next;
         link != &window->targets && error == FERRY_RMA_OK; link = link->next) {
        ferry_target_t *target = ucs_container_of(link, ferry_target_t, in_targets);
        if (target->lock != FERRY_UNLOCKED || (target->control == NULL && target != window->self)) {
            continue;
        }
        ferry_lock_request_init(&request, target, false, call);
        request.on_timeout = release_the_others;
        error = acquire(&request, assertions);
        if (request.on_timeout == NULL) {
            link = &window->targets;
        }
    }
    ferry_worker_unlock(window->worker);
    if (error != FERRY_RMA_OK) {
        ferry_window_release_locks(window, call);
    }
    return error;
}

static bool no_thread_locks(ferry_rma_wait_t *wait)
{
    return wait->target->lock_request == NULL;
}

int ferry_target_join_lock_all(ferry_target_t *target, const char *call)
{
    ferry_window_t *window = target->window;
    ferry_worker_lock(window->worker);
    int error = ferry_target_wait(target, no_thread_locks, NULL, call);
    if (error == FERRY_RMA_OK && target->lock == FERRY_UNLOCKED) {
        ferry_lock_request_t request;
        ferry_lock_request_init(&request, target, false, call);
        error = acquire(&request, window->lock_all_assertions);
    }
    ferry_worker_unlock(window->worker);
    return error;
}

int ferry_window_unlock_all(ferry_window_t *window)
{
    if (ferry_window_epoch(window) != FERRY_EPOCH_LOCK_ALL) {
        return ferry_window_error(window, FERRY_RMA_ERR_SYNC,
                                  "MPI_Win_unlock_all does not follow MPI_Win_lock_all.");
    }
    return ferry_window_release_locks(window, "MPI_Win_unlock_all");
}

FERRY_NOINLINE int ferry_window_flush(ferry_window_t *window, int rank, ferry_flush_scope_t scope)
{
    const char *call = scope == FERRY_FLUSH_REMOTE ? "MPI_Win_flush" : "MPI_Win_flush_local";
    if (rank == FERRY_RMA_PROC_NULL) {
        return FERRY_RMA_OK;
    }
    if (rank < 0 || rank >= window->rank_count) {
        return ferry_window_error(window, FERRY_RMA_ERR_RANK,
                                  "%s: there is no rank %d among its %d.", call, rank,
                                  window->rank_count);
    }
    ferry_worker_lock(window->worker);
    ferry_target_t *target = ferry_window_find(window, rank);
    if (target == NULL || !target->in_epoch || !ferry_window_is_locked(window)) {
        ferry_worker_unlock(window->worker);
        return ferry_window_epoch(window) == FERRY_EPOCH_LOCK_ALL
                   ? ferry_window_progress(window)
                   : ferry_window_error(window, FERRY_RMA_ERR_SYNC, "%s: rank %d is not locked.",
                                        call, rank);
    }
    if (target->is_mapped) {
        ferry_memory_fence();
    }
    uint32_t polls = window->worker->polls;
    int error = ferry_target_flush(target, scope, call);
    bool has_polled = window->worker->polls != polls;
    ferry_worker_unlock(window->worker);
    ferry_local_fence();
    if (!has_polled) {
        ferry_window_progress(window);
    }
    return error;
}

int ferry_window_flush_all(ferry_window_t *window, ferry_flush_scope_t scope)
{
    const char *call =
        scope == FERRY_FLUSH_REMOTE ? "MPI_Win_flush_all" : "MPI_Win_flush_local_all";
    if (!ferry_window_is_locked(window)) {
        return ferry_window_error(window, FERRY_RMA_ERR_SYNC, "%s: no rank is locked.", call);
    }
    ferry_memory_fence();
    ferry_worker_lock(window->worker);
    int error = ferry_targets_flush(window, scope, call);
    ferry_worker_unlock(window->worker);
    ferry_window_progress(window);
    return error;
}
