/* The back end's tables, and synchronisation in a mapped control block. */
#include "rma/shm/shm.h"

#include <sys/stat.h>

#include "rma/device.h"
#include "rma/flush.h"
#include "rma/shm/cma.h"

static void open_backend(ferry_rma_t *rma)
{
    ferry_rma_shm_t *shm = ferry_rma_shm(rma);
    struct stat status;
    shm->pid_namespace = stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
    ferry_slabs_init(&shm->slabs);
    ucs_list_head_init(&shm->logs);
    rma->worker->handlers[FERRY_RMA_CMA_OP] = ferry_rma_cma_on_op;
    rma->worker->handlers[FERRY_RMA_CMA_RESUME] = ferry_rma_cma_on_resume;
    rma->worker->handlers[FERRY_RMA_CMA_REPLY] = ferry_rma_cma_on_reply;
}

static void cleanup(ferry_rma_t *rma)
{
    ferry_slabs_cleanup(&ferry_rma_shm(rma)->slabs);
}

static uint64_t window_describe(ferry_window_t *window)
{
    return ferry_rma_shm(window->rma)->pid_namespace;
}

static void window_destroy(ferry_window_t *window, bool agreed)
{
    if (!agreed) {
        atomic_store(&window->control->is_freed, true);
    }
    ferry_worker_lock(window->worker);
    ferry_target_t *target;
    ucs_list_for_each (target, &window->targets, in_targets) {
        if (target->backend == &ferry_rma_cma_backend) {
            ferry_rma_cma_close(target);
        }
    }
    ferry_worker_unlock(window->worker);
    ferry_shm_window_release(window, !agreed);
}

/* The worker's lock is enough to make it atomic, since every other access is a handler's. */
static int access_own_device(ferry_target_t *target, ferry_operation_t *operation)
{
    ferry_layout_t layout = operation->remote;
    layout.base += (uintptr_t)target->memory;
    ferry_cursor_t memory = ferry_cursor(&layout);
    ferry_worker_lock(target->window->worker);
    ferry_device_update(
        target->window->device, operation->update, &memory, (const char *)operation->operand.base,
        operation->fetches ? (char *)operation->result.base : NULL, operation->length);
    ferry_worker_unlock(target->window->worker);
    return FERRY_RMA_OK;
}

/* In a window that holds device memory, only this rank itself is mapped. */
static int access_mapped_device(ferry_target_t *target, ferry_operation_t *operation)
{
    return target->window->device != NULL
               ? ferry_access_staged(target, operation, access_own_device)
               : ferry_access_from_host(target, operation);
}

static bool is_served(ferry_rma_wait_t *wait)
{
    ferry_lock_request_t *request = wait->argument;
    ferry_control_t *control = wait->target->control;
    if (ferry_ticket_test(control, &request->ticket)) {
        return true;
    }
    if (ferry_ticket_requeue(control, &request->ticket, ferry_lock_queue_idle(request))) {
        ferry_lock_queue_wake(wait->target);
    }
    return false;
}

static int lock(ferry_lock_request_t *request)
{
    ferry_control_t *control = request->wait.target->control;
    ferry_ticket_take(control, &request->ticket, request->wait.window->rank, request->exclusive);
    request->wait.is_over = is_served;
    return ferry_ticket_test(control, &request->ticket) ? FERRY_RMA_OK
                                                        : ferry_rma_wait(&request->wait);
}

static int unlock_mapped(ferry_target_t *target, bool exclusive, const char *call)
{
    (void)call;
    ferry_ticket_release(target->control, target->window->rank, exclusive);
    ferry_lock_queue_wake(target);
    return FERRY_RMA_OK;
}

static int unlock_cma(ferry_target_t *target, bool exclusive, const char *call)
{
    int error = ferry_target_flush(target, FERRY_FLUSH_REMOTE, call);
    unlock_mapped(target, exclusive, call);
    return error;
}

static int post(ferry_target_t *target)
{
    const ferry_window_t *window = target->window;
    atomic_fetch_add(
        ferry_posts_word(window, target->control, ferry_window_self(window)->local_rank), 1);
    return FERRY_RMA_OK;
}

static int complete_mapped(ferry_target_t *target)
{
    atomic_fetch_add(&target->control->completions, 1);
    return FERRY_RMA_OK;
}

/* The count must not overtake the fragments. Where only the target can apply those, a flush would
 * wait for it, so a message follows them instead. */
static int complete_cma(ferry_target_t *target)
{
    const ferry_rma_cma_t *cma = target->context;
    int error = cma == NULL || cma->is_usable
                    ? ferry_target_flush(target, FERRY_FLUSH_REMOTE, "MPI_Win_complete")
                    : FERRY_RMA_OK;
    return ferry_first_error(error, cma == NULL || cma->is_usable ? complete_mapped(target)
                                                                  : ferry_rma_am_complete(target));
}

const ferry_backend_t ferry_rma_shm_backend = {
    .context_size = sizeof(ferry_rma_shm_t),
    .open = open_backend,
    .tick = ferry_rma_cma_tick,
    .cleanup = cleanup,
    .window_describe = window_describe,
    .window_create = ferry_shm_window_create,
    .window_destroy = window_destroy,
    .access = ferry_operation_apply,
    .access_device = access_mapped_device,
    .lock = lock,
    .unlock = unlock_mapped,
    .post = post,
    .complete = complete_mapped,
};

const ferry_backend_t ferry_rma_cma_backend = {
    .access = ferry_rma_cma_access,
    .access_device = ferry_rma_am_access_device,
    .access_short = ferry_rma_cma_access_short,
    .check_attached = ferry_rma_cma_check_attached,
    .flush_start = ferry_rma_cma_flush_start,
    .flush_test = ferry_rma_cma_flush_test,
    .is_idle = ferry_rma_cma_is_idle,
    .drain = ferry_rma_cma_drain,
    .lock = lock,
    .unlock = unlock_cma,
    .post = post,
    .complete = complete_cma,
};
