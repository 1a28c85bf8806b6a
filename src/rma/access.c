#include "rma/access.h"

#include "rma/epoch.h"

/* A type this large may have more blocks than memory can list, and hides a round trip. */
#define HUGE_SIZE ((size_t)16 * 1024 * 1024)

static int check_epoch(ferry_window_t *window, const ferry_target_t *target, const char *call)
{
    if (ferry_window_epoch(window) == FERRY_EPOCH_AFTER_FENCE) {
        ferry_window_set_epoch(window, FERRY_EPOCH_FENCE);
    } else if (!ferry_may_access(window, target) &&
               ferry_window_epoch(window) != FERRY_EPOCH_LOCK_ALL) {
        return ferry_window_error(window, FERRY_RMA_ERR_SYNC,
                                  "%s has no open epoch for rank %d. Call MPI_Win_lock, "
                                  "MPI_Win_lock_all, MPI_Win_fence or MPI_Win_start first.",
                                  call, ferry_target_rank(target));
    }
    return FERRY_RMA_OK;
}

static int check_range(const ferry_target_t *target, ptrdiff_t displacement, ferry_span_t span,
                       ferry_operation_t *operation)
{
    ptrdiff_t offset;
    ptrdiff_t low;
    ptrdiff_t high;
    if (__builtin_mul_overflow(displacement, target->disp_unit, &offset) ||
        __builtin_add_overflow(offset, span.low, &low) ||
        __builtin_add_overflow(offset, span.high, &high)) {
        return ferry_window_error(
            target->window, FERRY_RMA_ERR_RANGE,
            "%s: displacement %td, in units of %u bytes, is beyond any memory.", operation->call,
            displacement, target->disp_unit);
    }
    if (low < 0 || (size_t)high > target->size) {
        return ferry_window_error(target->window, FERRY_RMA_ERR_RANGE,
                                  "%s would touch bytes %td to %td of rank %d, which has %zu bytes "
                                  "(displacement %td, in units of %u bytes).",
                                  operation->call, low, high - 1, ferry_target_rank(target),
                                  target->size, displacement, target->disp_unit);
    }
    operation->remote.base += (uintptr_t)offset;
    return FERRY_RMA_OK;
}

static int check_attached(ferry_target_t *target, const ferry_operation_t *operation)
{
    ferry_window_t *window = target->window;
    int error;
    ferry_worker_lock(window->worker);
    if (target == ferry_window_self(window)) {
        error = ferry_window_holds(window, &operation->remote) ? FERRY_RMA_OK : FERRY_RMA_ERR_RANGE;
    } else {
        error = ferry_target_connect(target);
        error = error != FERRY_RMA_OK ? error : target->backend->check_attached(target, operation);
    }
    ferry_worker_unlock(window->worker);
    return error;
}

static int explain_range(const ferry_target_t *target, int error, ptrdiff_t displacement,
                         const char *call)
{
    if (error != FERRY_RMA_ERR_RANGE) {
        return error;
    }
    return ferry_window_error(target->window, error,
                              "%s at address %#tx would touch memory that rank %d has not "
                              "attached.",
                              call, displacement, ferry_target_rank(target));
}

int ferry_access_check(ferry_window_t *window, int rank, ptrdiff_t displacement, ferry_span_t span,
                       ferry_operation_t *operation)
{
    ferry_target_t *target = ferry_window_target_unlocked(window, rank);
    int error = check_epoch(window, target, operation->call);
    if (error != FERRY_RMA_OK || operation->length == 0) {
        return error;
    }
    bool is_dynamic = ferry_window_is_dynamic(window);
    error = is_dynamic ? FERRY_RMA_OK : check_range(target, displacement, span, operation);
    if (error == FERRY_RMA_OK && !ferry_may_access(window, target)) {
        error = ferry_target_join_lock_all(target, operation->call);
    }
    if (error != FERRY_RMA_OK || !is_dynamic) {
        return error;
    }
    operation->remote.base += (uintptr_t)displacement;
    if (operation->remote.size < HUGE_SIZE) {
        return FERRY_RMA_OK;
    }
    /* Its lowest and its highest byte */
    ferry_operation_t ends = {.call = operation->call, .update = FERRY_GET, .length = 2};
    ferry_layout_init_run(&ends.remote, operation->remote.base,
                          (ferry_run_t){(uintptr_t)span.low, 1, 2,
                                        (ptrdiff_t)((size_t)span.high - (size_t)span.low - 1)});
    return explain_range(target, check_attached(target, &ends), displacement, operation->call);
}

int ferry_access(ferry_window_t *window, int rank, ptrdiff_t displacement,
                 ferry_operation_t *operation)
{
    ferry_target_t *target = ferry_window_target_unlocked(window, rank);
    int error = ferry_window_is_dynamic(window) && rank == window->rank
                    ? check_attached(target, operation)
                    : FERRY_RMA_OK;
    if (error == FERRY_RMA_OK && FERRY_LIKELY(!target->on_device) &&
        operation->operand_device == NULL && operation->result_device == NULL) {
        error = target->backend->access(target, operation);
    } else if (error == FERRY_RMA_OK) {
        error = ferry_device_is_refused(operation->operand_device) ||
                        ferry_device_is_refused(operation->result_device)
                    ? FERRY_RMA_ERR_BUFFER
                    : target->backend->access_device(target, operation);
    }
    ferry_window_progress_periodically(window);
    return explain_range(target, error, displacement, operation->call);
}

FERRY_NOINLINE bool ferry_access_short_remote(ferry_target_t *target, size_t offset,
                                              ferry_update_t update, const void *operand,
                                              void *result, size_t length)
{
    ferry_window_t *window = target->window;
    if (target->backend->access_short == NULL ||
        (offset + length > target->size && !ferry_window_is_dynamic(window))) {
        return false;
    }
    ferry_worker_lock(window->worker);
    bool started = ferry_target_is_connected(target) &&
                   target->backend->access_short(target, offset, update, operand, result, length);
    ferry_worker_unlock(window->worker);
    ferry_window_progress_periodically(window);
    return started;
}
