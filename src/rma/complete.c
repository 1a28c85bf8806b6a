#include "rma/complete.h"

#include "rma/neighbour.h"
#include "rma/nic.h"
#include "rma/pending.h"
#include "rma/wait.h"
#include "rma/wire.h"
#include "transport/shm/shm.h"

typedef struct completion {
    ferry_rma_wait_t wait;
    ferry_reach_t reach;
    uint64_t serial; /* other threads' later operations are not waited for */
    int error;
} completion_t;

static void ask(ferry_target_t *target)
{
    if (target->unconfirmed && target->window->nic != NULL) {
        ferry_nic_ask(target);
    } else if (target->unconfirmed) {
        ferry_wire_note(target, FERRY_NOTE_ASK, false);
    }
    target->due = target->asked;
    target->asks_ahead = target->writes == 1;
    target->writes = 0;
}

static void start_completing(ferry_target_t *target, ferry_reach_t reach)
{
    if (target->neighbour != NULL) {
        ferry_neighbour_start_completing(target, reach);
    }
    if (reach == FERRY_AT_TARGET) {
        ask(target);
    }
}

static bool is_complete(completion_t *completion, ferry_target_t *target)
{
    if (target->neighbour != NULL && !ferry_neighbour_is_complete(target, completion->reach)) {
        return false;
    }
    /* Pieces that the kernel refused may have been sent again since this completion began. */
    if (FERRY_UNLIKELY(target->resent > completion->serial)) {
        if (completion->reach == FERRY_AT_TARGET) {
            ask(target);
        }
        completion->serial = target->window->serial;
    }
    return (completion->reach == FERRY_AT_ORIGIN || target->answered >= target->due) &&
           (ucs_list_is_empty(&target->pendings) ||
            ucs_list_head(&target->pendings, ferry_pending_t, in_pendings)->serial >
                completion->serial);
}

static void collect(completion_t *completion, ferry_target_t *target)
{
    if (FERRY_UNLIKELY(target->error != MPI_SUCCESS)) {
        completion->error = ferry_refuse(
            target->window, target->error,
            "%s: an earlier operation on rank %d failed, because %s.", completion->wait.call,
            ferry_target_rank(target),
            target->error == MPI_ERR_RMA_RANGE ? "it would touch memory that is not attached there"
            : target->error == MPI_ERR_WIN     ? "the window no longer exists there"
                                               : "that rank cannot be reached");
        target->error = MPI_SUCCESS;
    }
    if (!target->unconfirmed && target->answered == target->asked &&
        ucs_list_is_empty(&target->pendings) &&
        (target->neighbour == NULL || ferry_neighbour_is_idle(target))) {
        ucs_list_del(&target->in_busy);
        ucs_list_head_init(&target->in_busy);
    }
}

static bool target_is_complete(ferry_rma_wait_t *wait)
{
    completion_t *completion = ucs_container_of(wait, completion_t, wait);
    if (!is_complete(completion, wait->target)) {
        return false;
    }
    collect(completion, wait->target);
    return true;
}

static bool all_are_complete(ferry_rma_wait_t *wait)
{
    ferry_target_t *target;
    ferry_target_t *next;
    ucs_list_for_each_safe (target, next, &wait->window->busy, in_busy) {
        wait->target = target;
        if (!target_is_complete(wait)) {
            return false;
        }
    }
    return true;
}

int ferry_complete(ferry_target_t *target, ferry_reach_t reach, const char *call)
{
    ferry_window_t *window = target->window;
    completion_t completion = {{call, window, target, FERRY_AWAIT_PROGRESS, target_is_complete},
                               reach,
                               window->serial,
                               MPI_SUCCESS};
    start_completing(target, reach);
    int error = ferry_rma_await(&completion.wait);
    return ferry_first_error(completion.error, error);
}

int ferry_complete_all(ferry_window_t *window, ferry_reach_t reach, const char *call)
{
    completion_t completion = {{call, window, NULL, FERRY_AWAIT_PROGRESS, all_are_complete},
                               reach,
                               window->serial,
                               MPI_SUCCESS};
    ferry_target_t *target;
    ucs_list_for_each (target, &window->busy, in_busy) {
        start_completing(target, reach);
    }
    int error = MPI_SUCCESS;
    /* A rank that is lost must not keep the others from being completed. */
    while (ferry_rma_await(&completion.wait) != MPI_SUCCESS) {
        error = MPI_ERR_OTHER;
        ucs_list_del(&completion.wait.target->in_busy);
        ucs_list_head_init(&completion.wait.target->in_busy);
    }
    return ferry_first_error(completion.error, error);
}

static bool holds_nothing(ferry_rma_wait_t *wait)
{
    return wait->target->held == 0;
}

int ferry_complete_sends(ferry_target_t *target, const char *call)
{
    return ferry_rma_await(
        &(ferry_rma_wait_t){call, target->window, target, FERRY_AWAIT_PROGRESS, holds_nothing});
}
