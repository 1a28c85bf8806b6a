#include "rma/pending.h"

#include "rma/wait.h"

typedef struct pending_wait {
    ferry_rma_wait_t wait;
    const ferry_pending_t *pending;
} pending_wait_t;

static void ignore_outcome(ferry_finish_t *finish, int error)
{
    (void)finish, (void)error;
}

static ferry_finish_t already_told = {ignore_outcome};

static bool has_room(ferry_rma_wait_t *wait)
{
    return ferry_target_has_room(wait->target);
}

int ferry_target_await_room(ferry_target_t *target, const char *call)
{
    if (FERRY_LIKELY(ferry_target_has_room(target))) {
        return MPI_SUCCESS;
    }
    return ferry_rma_await(
        &(ferry_rma_wait_t){call, target->window, target, FERRY_AWAIT_PROGRESS, has_room});
}

void ferry_target_fail(ferry_target_t *target, int error)
{
    target->error = ferry_first_error(target->error, error);
    ferry_target_make_busy(target);
}

/* The pendings stay, because UCP may yet call back for one of their parts. */
void ferry_target_write_off(ferry_target_t *target)
{
    ferry_pending_t *pending;
    ucs_list_for_each (pending, &target->pendings, in_pendings) {
        ferry_finish_t *finish = pending->finish;
        pending->finish = &already_told;
        pending->error = MPI_ERR_OTHER;
        if (finish != NULL) {
            finish->call(finish, MPI_ERR_OTHER);
        }
    }
}

static void on_part_done(ferry_completion_t *done, ucs_status_t status)
{
    ferry_pending_t *pending = ucs_container_of(done, ferry_pending_t, part_done);
    ferry_target_refund(pending->target, FERRY_PART_COST);
    ferry_pending_release(pending, status == UCS_OK ? MPI_SUCCESS : MPI_ERR_OTHER);
}

ferry_pending_t *ferry_pending_open(ferry_target_t *target, ferry_finish_t *finish)
{
    ferry_pending_t *pending =
        ferry_require_memory(ferry_pool_get(&ferry_rma.pendings), "a one-sided operation");
    pending->part_done.call = on_part_done;
    pending->target = target;
    pending->finish = finish;
    pending->serial = ++target->window->serial;
    pending->parts = 1;
    pending->error = MPI_SUCCESS;
    pending->staged = false;
    pending->result.typemap = NULL;
    ucs_list_add_tail(&target->pendings, &pending->in_pendings);
    ferry_target_make_busy(target);
    return pending;
}

void ferry_pending_release(ferry_pending_t *pending, int error)
{
    error = ferry_first_error(pending->error, error);
    pending->error = error;
    if (--pending->parts > 0) {
        return;
    }
    ucs_list_del(&pending->in_pendings);
    ferry_layout_free(&pending->result);
    if (pending->finish != NULL) {
        pending->finish->call(pending->finish, error);
    } else if (FERRY_UNLIKELY(error != MPI_SUCCESS)) {
        ferry_target_fail(pending->target, error);
    }
    ferry_pool_put(&ferry_rma.pendings, pending);
}

static bool has_no_other_part(ferry_rma_wait_t *wait)
{
    return ucs_container_of(wait, pending_wait_t, wait)->pending->parts == 1;
}

int ferry_pending_await(ferry_pending_t *pending, const char *call)
{
    ferry_target_t *target = pending->target;
    pending_wait_t waiter = {
        {call, target->window, target, FERRY_AWAIT_PROGRESS, has_no_other_part}, pending};
    int error = ferry_rma_await(&waiter.wait);
    error = ferry_first_error(error, pending->error);
    pending->finish = &already_told;
    ferry_pending_release(pending, error);
    return error;
}
