/* Locks and flushes. */
#include "rma/epoch.h"
#include "rma/lock.h"

/* Far longer than a rank that is inside MPI takes to answer. */
#define LOCK_ALL_PATIENCE_NS 50000000

static int acquire(ferry_locker_t *locker, int assertions)
{
    ferry_target_t *target = locker->wait.target;
    target->lock = locker->exclusive ? FERRY_LOCK_EXCLUSIVE : FERRY_LOCK_SHARED;
    target->holds_ticket = !(assertions & MPI_MODE_NOCHECK);
    int error = target->holds_ticket ? ferry_lock_take(locker) : MPI_SUCCESS;
    if (error != MPI_SUCCESS) {
        target->lock = FERRY_UNLOCKED;
    }
    return error;
}

static int start_release(ferry_target_t *target, const char *call)
{
    return target->holds_ticket
               ? ferry_lock_release(target, target->lock == FERRY_LOCK_EXCLUSIVE, call)
               : MPI_SUCCESS;
}

static int lock(ferry_window_t *window, ferry_target_t *target, bool exclusive, int assertions)
{
    if (ferry_window_epoch(window) != FERRY_EPOCH_LOCKS) {
        int error = ferry_check_no_epoch(window, "MPI_Win_lock");
        if (error != MPI_SUCCESS) {
            return error;
        }
    }
    if (target->lock != FERRY_UNLOCKED) {
        return ferry_refuse(window, MPI_ERR_RMA_SYNC, "MPI_Win_lock: rank %d is already locked.",
                            ferry_target_rank(target));
    }
    ferry_window_set_epoch(window, FERRY_EPOCH_LOCKS);
    window->lock_count++;
    ferry_locker_t locker;
    ferry_locker_init(&locker, target, exclusive, "MPI_Win_lock");
    int error = acquire(&locker, assertions);
    target->permitted = error == MPI_SUCCESS;
    if (error != MPI_SUCCESS && --window->lock_count == 0) {
        ferry_window_set_epoch(window, FERRY_EPOCH_NONE);
    }
    return error;
}

int ferry_lock(ferry_window_t *window, int rank, bool exclusive, int assertions)
{
    ferry_rma_serve();
    ferry_worker_lock(&ferry_ompi_worker);
    int error = lock(window, &window->targets[rank], exclusive, assertions);
    ferry_worker_unlock(&ferry_ompi_worker);
    return error;
}

static int unlock(ferry_window_t *window, ferry_target_t *target, const char *call)
{
    if (ferry_window_epoch(window) != FERRY_EPOCH_LOCKS || !target->permitted) {
        return ferry_refuse(window, MPI_ERR_RMA_SYNC,
                            "MPI_Win_unlock: rank %d was not locked with MPI_Win_lock.",
                            ferry_target_rank(target));
    }
    target->permitted = false;
    int error = start_release(target, call);
    if (target->control == NULL) {
        error = ferry_first_error(error, ferry_complete(target, FERRY_AT_TARGET, call));
    }
    target->lock = FERRY_UNLOCKED;
    if (--window->lock_count == 0) {
        ferry_window_set_epoch(window, FERRY_EPOCH_NONE);
    }
    return error;
}

int ferry_unlock(ferry_window_t *window, int rank)
{
    ferry_memory_fence();
    ferry_worker_lock(&ferry_ompi_worker);
    int error = unlock(window, &window->targets[rank], "MPI_Win_unlock");
    ferry_worker_unlock(&ferry_ompi_worker);
    ferry_rma_serve_sometimes();
    return error;
}

static int release_all(ferry_window_t *window, const char *call)
{
    int error = MPI_SUCCESS;
    for (int rank = 0; rank < window->rank_count; rank++) {
        ferry_target_t *target = &window->targets[rank];
        if (target->lock != FERRY_UNLOCKED) {
            error = ferry_first_error(error, start_release(target, call));
            target->lock = FERRY_UNLOCKED;
            target->permitted = false;
        }
    }
    window->lock_count = 0;
    ferry_window_set_epoch(window, FERRY_EPOCH_NONE);
    return ferry_first_error(error, ferry_complete_all(window, FERRY_AT_TARGET, call));
}

/* The holder of the lock that MPI_Win_lock_all waits for may need one that it has taken. */
static void release_the_others(ferry_locker_t *locker)
{
    ferry_window_t *window = locker->wait.window;
    for (int rank = 0; rank < window->rank_count; rank++) {
        ferry_target_t *target = &window->targets[rank];
        if (target != locker->wait.target && target->lock != FERRY_UNLOCKED) {
            /* A failure shows again when the lock is taken again. */
            start_release(target, locker->wait.call);
            target->lock = FERRY_UNLOCKED;
        }
    }
    locker->long_wait_ns *= 2;
}

/* Its patience doubles each time that it starts again, so it outlasts any stream of writers. */
static int lock_all(ferry_window_t *window, int assertions)
{
    static const char call[] = "MPI_Win_lock_all";
    int error = ferry_check_no_epoch(window, call);
    if (error != MPI_SUCCESS) {
        return error;
    }
    ferry_window_set_epoch(window, FERRY_EPOCH_LOCK_ALL);
    ferry_locker_t locker = {.long_wait_ns = LOCK_ALL_PATIENCE_NS};
    for (int rank = 0; rank < window->rank_count && error == MPI_SUCCESS; rank++) {
        if (window->targets[rank].lock != FERRY_UNLOCKED) {
            continue;
        }
        ferry_locker_init(&locker, &window->targets[rank], false, call);
        locker.on_long_wait = release_the_others;
        error = acquire(&locker, assertions);
        if (locker.on_long_wait == NULL) {
            rank = -1;
        }
    }
    if (error != MPI_SUCCESS) {
        release_all(window, call);
    }
    return error;
}

int ferry_lock_all(ferry_window_t *window, int assertions)
{
    ferry_rma_serve();
    ferry_worker_lock(&ferry_ompi_worker);
    int error = lock_all(window, assertions);
    ferry_worker_unlock(&ferry_ompi_worker);
    return error;
}

int ferry_unlock_all(ferry_window_t *window)
{
    if (ferry_window_epoch(window) != FERRY_EPOCH_LOCK_ALL) {
        return ferry_refuse(window, MPI_ERR_RMA_SYNC,
                            "MPI_Win_unlock_all does not follow MPI_Win_lock_all.");
    }
    ferry_memory_fence();
    ferry_worker_lock(&ferry_ompi_worker);
    int error = release_all(window, "MPI_Win_unlock_all");
    ferry_worker_unlock(&ferry_ompi_worker);
    return error;
}

void ferry_unlock_abandoned(ferry_window_t *window)
{
    ferry_memory_fence();
    ferry_worker_lock(&ferry_ompi_worker);
    release_all(window, "MPI_Finalize");
    ferry_worker_unlock(&ferry_ompi_worker);
}

FERRY_NOINLINE int ferry_flush_slow(ferry_window_t *window, int rank, ferry_reach_t reach)
{
    const char *call = reach == FERRY_AT_TARGET ? "MPI_Win_flush" : "MPI_Win_flush_local";
    if (rank == MPI_PROC_NULL) {
        return MPI_SUCCESS;
    }
    if (rank < 0 || rank >= window->rank_count) {
        return ferry_refuse(window, MPI_ERR_RANK, "%s: there is no rank %d among its %d.", call,
                            rank, window->rank_count);
    }
    ferry_target_t *target = &window->targets[rank];
    if (target->lock == FERRY_UNLOCKED) {
        return ferry_refuse(window, MPI_ERR_RMA_SYNC, "%s: rank %d is not locked.", call, rank);
    }
    if (target->mapped) {
        ferry_memory_fence();
    }
    ferry_worker_lock(&ferry_ompi_worker);
    uint32_t polls = ferry_ompi_worker.polls;
    int error = ferry_complete(target, reach, call);
    bool has_served = ferry_ompi_worker.polls != polls;
    ferry_worker_unlock(&ferry_ompi_worker);
    ferry_local_fence();
    if (!has_served) {
        ferry_rma_serve();
    }
    return error;
}

int ferry_flush_all(ferry_window_t *window, ferry_reach_t reach)
{
    const char *call = reach == FERRY_AT_TARGET ? "MPI_Win_flush_all" : "MPI_Win_flush_local_all";
    ferry_epoch_t epoch = ferry_window_epoch(window);
    if (epoch != FERRY_EPOCH_LOCKS && epoch != FERRY_EPOCH_LOCK_ALL) {
        return ferry_refuse(window, MPI_ERR_RMA_SYNC, "%s: no rank is locked.", call);
    }
    ferry_memory_fence();
    ferry_worker_lock(&ferry_ompi_worker);
    int error = ferry_complete_all(window, reach, call);
    ferry_worker_unlock(&ferry_ompi_worker);
    ferry_rma_serve();
    return error;
}
