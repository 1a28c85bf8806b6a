/* Locks and flushes. */
#include "rma/epoch.h"
#include "rma/nic.h"
#include "rma/serve.h"
#include "rma/ticket.h"
#include "rma/wire.h"

typedef struct ticket_wait {
    ferry_rma_wait_t wait;
    const ferry_control_t *control;
    uint64_t ticket;
    bool exclusive;
} ticket_wait_t;

static bool is_served(ferry_rma_wait_t *wait)
{
    const ticket_wait_t *waiter = ucs_container_of(wait, ticket_wait_t, wait);
    return ferry_ticket_is_served(waiter->ticket, atomic_load(&waiter->control->releases),
                                  waiter->exclusive);
}

static bool is_granted(ferry_rma_wait_t *wait)
{
    return wait->target->granted;
}

static int take_ticket(ferry_target_t *target, bool exclusive, const char *call)
{
    ferry_window_t *window = target->window;
    if (window->nic != NULL) {
        return ferry_nic_lock(target, FERRY_NIC_EPOCH_LOCK, exclusive, call);
    }
    if (target->control != NULL) {
        ticket_wait_t waiter = {
            {call, window, target, FERRY_AWAIT_LOCK, is_served},
            target->control,
            atomic_fetch_add(&target->control->requests, ferry_ticket_step(exclusive)),
            exclusive};
        return ferry_rma_await(&waiter.wait);
    }
    int error = ferry_target_connect(target);
    if (error == MPI_SUCCESS) {
        target->granted = false;
        ferry_wire_note(target, FERRY_NOTE_LOCK, exclusive);
        error = ferry_rma_await(
            &(ferry_rma_wait_t){call, window, target, FERRY_AWAIT_LOCK, is_granted});
    }
    return error != MPI_SUCCESS ? error : ferry_complete(target, FERRY_AT_ORIGIN, call);
}

static int acquire(ferry_target_t *target, bool exclusive, int assertions, const char *call)
{
    target->lock = exclusive ? FERRY_LOCK_EXCLUSIVE : FERRY_LOCK_SHARED;
    target->holds_ticket = !(assertions & MPI_MODE_NOCHECK);
    int error = target->holds_ticket ? take_ticket(target, exclusive, call) : MPI_SUCCESS;
    if (error != MPI_SUCCESS) {
        target->lock = FERRY_UNLOCKED;
    }
    return error;
}

static void release_directly(ferry_target_t *target, bool exclusive)
{
    atomic_fetch_add(&target->control->releases, ferry_ticket_step(exclusive));
    if (atomic_load(&target->control->proxied) == 0) {
        return;
    }
    if (target->control == target->window->control) {
        ferry_serve_lock_queue(target->window);
    } else if (ferry_target_connect(target) == MPI_SUCCESS) {
        ferry_wire_note(target, FERRY_NOTE_NUDGE, false);
    }
}

/* By message, the release is complete when the target has been completed again. */
static int start_release(ferry_target_t *target, const char *call)
{
    bool exclusive = target->lock == FERRY_LOCK_EXCLUSIVE;
    if (!target->holds_ticket) {
        return MPI_SUCCESS;
    }
    if (target->control != NULL) {
        release_directly(target, exclusive);
        return MPI_SUCCESS;
    }
    if (target->window->nic != NULL) {
        int error = ferry_complete(target, FERRY_AT_TARGET, call);
        return ferry_first_error(error,
                                 ferry_nic_unlock(target, FERRY_NIC_EPOCH_LOCK, exclusive, call));
    }
    /* The note follows our writes, but could overtake the target's reading for a large get. */
    int error = ferry_complete(target, FERRY_AT_ORIGIN, call);
    target->writes = 0;
    ferry_wire_note(target, FERRY_NOTE_UNLOCK, exclusive);
    ferry_target_make_busy(target);
    return error;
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
    int error = acquire(target, exclusive, assertions, "MPI_Win_lock");
    target->permitted = error == MPI_SUCCESS;
    if (error != MPI_SUCCESS && --window->lock_count == 0) {
        ferry_window_set_epoch(window, FERRY_EPOCH_NONE);
    }
    return error;
}

int ferry_lock(ferry_window_t *window, int rank, bool exclusive, int assertions)
{
    ferry_rma_serve();
    ferry_enter();
    int error = lock(window, &window->targets[rank], exclusive, assertions);
    ferry_leave();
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
    ferry_enter();
    int error = unlock(window, &window->targets[rank], "MPI_Win_unlock");
    ferry_leave();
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

/* In the order of ranks. The locks are fair, so two callers that took them in different orders
 * could each wait behind a writer that waits for the other. */
static int lock_all(ferry_window_t *window, int assertions)
{
    static const char call[] = "MPI_Win_lock_all";
    int error = ferry_check_no_epoch(window, call);
    if (error != MPI_SUCCESS) {
        return error;
    }
    ferry_window_set_epoch(window, FERRY_EPOCH_LOCK_ALL);
    for (int rank = 0; rank < window->rank_count && error == MPI_SUCCESS; rank++) {
        error = acquire(&window->targets[rank], false, assertions, call);
    }
    if (error != MPI_SUCCESS) {
        release_all(window, call);
    }
    return error;
}

int ferry_lock_all(ferry_window_t *window, int assertions)
{
    ferry_rma_serve();
    ferry_enter();
    int error = lock_all(window, assertions);
    ferry_leave();
    return error;
}

int ferry_unlock_all(ferry_window_t *window)
{
    if (ferry_window_epoch(window) != FERRY_EPOCH_LOCK_ALL) {
        return ferry_refuse(window, MPI_ERR_RMA_SYNC,
                            "MPI_Win_unlock_all does not follow MPI_Win_lock_all.");
    }
    ferry_memory_fence();
    ferry_enter();
    int error = release_all(window, "MPI_Win_unlock_all");
    ferry_leave();
    return error;
}

void ferry_unlock_abandoned(ferry_window_t *window)
{
    ferry_memory_fence();
    ferry_enter();
    release_all(window, "MPI_Finalize");
    ferry_leave();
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
    ferry_enter();
    uint32_t polls = ferry_link.polls;
    int error = ferry_complete(target, reach, call);
    bool has_served = ferry_link.polls != polls;
    ferry_leave();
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
    ferry_enter();
    int error = ferry_complete_all(window, reach, call);
    ferry_leave();
    ferry_rma_serve();
    return error;
}
