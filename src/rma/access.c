#include "rma/access.h"

#include "rma/device.h"
#include "rma/nic.h"

/* A type this large may have more blocks than memory can list, and moves enough to hide a round
 * trip.
 */
#define VAST_SIZE ((size_t)16 * 1024 * 1024)

static int check_epoch(ferry_window_t *window, const ferry_target_t *target, const char *call)
{
    ferry_epoch_t epoch = ferry_window_epoch(window);
    if (epoch == FERRY_EPOCH_AFTER_FENCE) {
        ferry_window_set_epoch(window, FERRY_EPOCH_FENCE);
    } else if (epoch < FERRY_EPOCH_FENCE && !target->permitted) {
        return ferry_refuse(window, MPI_ERR_RMA_SYNC,
                            "%s has no open epoch for rank %d. Call MPI_Win_lock, "
                            "MPI_Win_lock_all, MPI_Win_fence or MPI_Win_start first.",
                            call, ferry_target_rank(target));
    }
    return MPI_SUCCESS;
}

static int locate(const ferry_target_t *target, ptrdiff_t displacement, ferry_span_t span,
                  ferry_operation_t *operation)
{
    const ferry_window_t *window = target->window;
    ptrdiff_t offset;
    ptrdiff_t low;
    ptrdiff_t high;
    if (ferry_window_is_dynamic(window)) {
        operation->place.base += (uintptr_t)displacement;
        return MPI_SUCCESS;
    }
    if (__builtin_mul_overflow(displacement, target->unit, &offset) ||
        __builtin_add_overflow(offset, span.low, &low) ||
        __builtin_add_overflow(offset, span.high, &high)) {
        return ferry_refuse(window, MPI_ERR_RMA_RANGE,
                            "%s: displacement %td, in units of %u bytes, is beyond any memory.",
                            operation->call, displacement, target->unit);
    }
    if (low < 0 || (size_t)high > target->size) {
        return ferry_refuse(window, MPI_ERR_RMA_RANGE,
                            "%s would touch bytes %td to %td of rank %d, which has %zu bytes "
                            "(displacement %td, in units of %u bytes).",
                            operation->call, low, high - 1, ferry_target_rank(target), target->size,
                            displacement, target->unit);
    }
    operation->place.base += (uintptr_t)offset;
    return MPI_SUCCESS;
}

static bool is_attached_here(const ferry_window_t *window, const ferry_operation_t *operation)
{
    ferry_worker_lock(&ferry_ompi_worker);
    bool covered = ferry_regions_cover(&window->regions, &operation->place);
    ferry_worker_unlock(&ferry_ompi_worker);
    return covered;
}

static int perform(ferry_target_t *target, ferry_operation_t *operation)
{
    ferry_window_t *window = target->window;
    if (target->mapped && ferry_window_is_dynamic(window) && !is_attached_here(window, operation)) {
        return MPI_ERR_RMA_RANGE;
    }
    if (target->control != NULL || (target->mapped && !operation->update.atomic)) {
        ferry_operation_apply(operation, target->memory, target->control);
        return MPI_SUCCESS;
    }
    ferry_worker_lock(&ferry_ompi_worker);
    int error = window->nic != NULL ? ferry_nic_access(target, operation)
                                    : ferry_origin_access(target, operation);
    ferry_worker_unlock(&ferry_ompi_worker);
    return error;
}

static int explain_range(const ferry_window_t *window, int error, int rank, ptrdiff_t displacement,
                         const char *call)
{
    return error != MPI_ERR_RMA_RANGE
               ? error
               : ferry_refuse(
                     window, error,
                     "%s at address %#tx would touch memory that rank %d has not attached.", call,
                     displacement, rank);
}

/* Whether the lowest and the highest byte are attached to a dynamic window. */
static int check_ends(ferry_target_t *target, ferry_span_t span, const ferry_operation_t *operation)
{
    ferry_operation_t ends = {.call = operation->call, .update = FERRY_GET, .length = 2};
    ferry_layout_init_run(&ends.place, operation->place.base,
                          (ferry_run_t){(uintptr_t)span.low, 1, 2,
                                        (ptrdiff_t)((size_t)span.high - (size_t)span.low - 1)});
    if (target->mapped) {
        return is_attached_here(target->window, &ends) ? MPI_SUCCESS : MPI_ERR_RMA_RANGE;
    }
    ferry_worker_lock(&ferry_ompi_worker);
    int error = ferry_target_connect(target);
    if (error == MPI_SUCCESS) {
        error = target->window->nic != NULL ? ferry_nic_probe(target, &ends)
                                            : ferry_origin_probe(target, &ends);
    }
    ferry_worker_unlock(&ferry_ompi_worker);
    return error;
}

int ferry_access_check(ferry_window_t *window, int rank, ptrdiff_t displacement, ferry_span_t span,
                       ferry_operation_t *operation)
{
    ferry_target_t *target = &window->targets[rank];
    int error = check_epoch(window, target, operation->call);
    if (error != MPI_SUCCESS || operation->length == 0) {
        return error;
    }
    error = locate(target, displacement, span, operation);
    if (ferry_window_is_dynamic(window) && operation->place.size >= VAST_SIZE) {
        error = explain_range(window, check_ends(target, span, operation), rank, displacement,
                              operation->call);
    }
    return error;
}

int ferry_access(ferry_window_t *window, int rank, ptrdiff_t displacement,
                 ferry_operation_t *operation)
{
    ferry_target_t *target = &window->targets[rank];
    int error = FERRY_UNLIKELY(target->on_device | (operation->operand_device != NULL) |
                               (operation->result_device != NULL))
                    ? ferry_device_access(target, operation, perform)
                    : perform(target, operation);
    ferry_rma_serve_sometimes();
    return explain_range(window, error, rank, displacement, operation->call);
}
