#include "rma/lock.h"

#include "rma/complete.h"
#include "rma/lock_queue.h"
#include "rma/nic.h"
#include "rma/ticket.h"
#include "rma/wire.h"

/* At doubling intervals, until the owner's own ticks come as often. */
#define MOST_NUDGES 7

/* Has the owner look at the tickets that it holds for other ranks. */
static void nudge(ferry_target_t *target)
{
    if (target->shared != NULL && atomic_load(&target->shared->proxied) == 0) {
        return;
    }
    if (target->shared == target->window->control) {
        ferry_lock_queue_serve(target->window);
    } else if (ferry_target_connect(target) == MPI_SUCCESS) {
        ferry_wire_note(target, FERRY_NOTE_NUDGE, false);
        ferry_send_push(target->peer);
    }
}

int64_t ferry_locker_idle(ferry_locker_t *locker)
{
    int64_t now_ns = ferry_fine_ns();
    locker->since_ns = locker->since_ns == 0 ? now_ns : locker->since_ns;
    int64_t waited_ns = now_ns - locker->since_ns;
    /* The owner requeues the writers that it stands in for, and has no fine timer for that. */
    if (!locker->exclusive && locker->wait.window->nic == NULL && locker->nudges < MOST_NUDGES &&
        waited_ns >= (int64_t)FERRY_REQUEUE_FIRST_PERIOD_NS << locker->nudges) {
        locker->nudges++;
        nudge(locker->wait.target);
    }
    if (locker->on_long_wait != NULL && waited_ns >= locker->long_wait_ns) {
        locker->on_long_wait(locker);
        locker->on_long_wait = NULL;
    }
    return now_ns;
}

static void release_ticket(ferry_target_t *target, bool exclusive)
{
    atomic_fetch_add(&target->shared->releases, ferry_ticket_step(exclusive));
    nudge(target);
}

static bool is_served(ferry_rma_wait_t *wait)
{
    ferry_locker_t *locker = ucs_container_of(wait, ferry_locker_t, wait);
    ferry_control_t *control = wait->target->shared;
    uint64_t releases = atomic_load(&control->releases);
    bool served = ferry_ticket_is_served(locker->ticket, releases, locker->exclusive);
    if (served || locker->since_ns == 0) {
        ferry_lockers_set(control, wait->window->rank,
                          ferry_locker_state(served, locker->exclusive));
    }
    if (served) {
        return true;
    }
    int64_t now_ns = ferry_locker_idle(locker);
    if (locker->exclusive && ferry_ticket_must_requeue(&locker->requeue, now_ns, locker->ticket,
                                                       atomic_load(&control->requests), releases)) {
        locker->ticket = atomic_fetch_add(&control->requests, ferry_ticket_step(true));
        release_ticket(wait->target, true);
    }
    return false;
}

static bool is_granted(ferry_rma_wait_t *wait)
{
    if (!wait->target->granted) {
        ferry_locker_idle(ucs_container_of(wait, ferry_locker_t, wait));
    }
    return wait->target->granted;
}

static int take_by_message(ferry_locker_t *locker)
{
    ferry_target_t *target = locker->wait.target;
    int error = ferry_target_connect(target);
    if (error == MPI_SUCCESS) {
        target->granted = false;
        ferry_wire_note(target, FERRY_NOTE_LOCK, locker->exclusive);
        locker->wait.is_over = is_granted;
        error = ferry_rma_await(&locker->wait);
    }
    return error != MPI_SUCCESS ? error
                                : ferry_complete(target, FERRY_AT_ORIGIN, locker->wait.call);
}

int ferry_lock_take(ferry_locker_t *locker)
{
    ferry_target_t *target = locker->wait.target;
    int error;
    target->locker = locker;
    if (target->shared != NULL) {
        locker->ticket =
            atomic_fetch_add(&target->shared->requests, ferry_ticket_step(locker->exclusive));
        locker->wait.is_over = is_served;
        error = is_served(&locker->wait) ? MPI_SUCCESS : ferry_rma_await(&locker->wait);
    } else if (target->window->nic != NULL) {
        error = ferry_nic_lock(target, FERRY_NIC_EPOCH_LOCK, locker->exclusive, locker->wait.call);
    } else {
        error = take_by_message(locker);
    }
    target->locker = NULL;
    return error;
}

int ferry_lock_release(ferry_target_t *target, bool exclusive, const char *call)
{
    ferry_window_t *window = target->window;
    if (target->shared != NULL) {
        int error =
            target->control != NULL ? MPI_SUCCESS : ferry_complete(target, FERRY_AT_TARGET, call);
        ferry_lockers_set(target->shared, window->rank, FERRY_LOCKER_NONE);
        release_ticket(target, exclusive);
        return error;
    }
    if (window->nic != NULL) {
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
