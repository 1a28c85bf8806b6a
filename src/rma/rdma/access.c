/* Operations by RDMA. Puts and gets return at once; an accumulate returns when it is done. */
#include <stdlib.h>

#include "rma/rdma/rdma.h"

#define CHUNK_BYTES ((size_t)256 * 1024)

/* Steps over up to *length adjacent bytes in one registration, which it returns with their offset.
 */
static ferry_rdma_handle_t *next_block(const ferry_target_t *target, ferry_cursor_t *remote,
                                       uint64_t *offset, size_t *length)
{
    ferry_rdma_target_t *context = ferry_rdma_target(target);
    if (!ferry_window_is_dynamic(target->window)) {
        *offset = ferry_cursor_next_run(remote, *length).start;
        return &context->memory;
    }
    ferry_cursor_t peek = *remote;
    uintptr_t address = ferry_cursor_next_run(&peek, 1).start;
    const ferry_region_t *region = ferry_regions_find(&context->regions, address);
    if (region == NULL) {
        return NULL;
    }
    *length = FERRY_MIN(*length, region->start + region->size - address);
    *offset = ferry_cursor_next_run(remote, *length).start - region->start;
    return region->context;
}

static void transfer(ferry_rma_request_t *request, ferry_cursor_t *remote, ferry_cursor_t *local,
                     size_t length, bool reads, const char *call)
{
    ferry_target_t *target = request->target;
    while (length > 0 && request->error == FERRY_RMA_OK) {
        int error = ferry_target_wait_room(target, call);
        size_t step = FERRY_MIN(ferry_cursor_adjacent(remote), ferry_cursor_adjacent(local));
        step = FERRY_MIN(step, length);
        uint64_t there;
        ferry_rdma_handle_t *handle = next_block(target, remote, &there, &step);
        if (error != FERRY_RMA_OK || handle == NULL) {
            request->error = ferry_first_error(error, FERRY_RMA_ERR_RANGE);
            return;
        }
        void *here = (void *)ferry_cursor_next_run(local, step).start;
        if (reads) {
            ferry_rdma_read(request, handle, there, here, step);
        } else {
            ferry_rdma_write(request, handle, there, here, step);
        }
        length -= step;
    }
}

static int put_or_get(ferry_target_t *target, ferry_operation_t *operation)
{
    ferry_rma_request_t *request = ferry_operation_defer(target, operation);
    ferry_cursor_t remote = ferry_cursor(&operation->remote);
    ferry_cursor_t local = ferry_cursor(ferry_operation_local(operation));
    transfer(request, &remote, &local, operation->length, operation->fetches, operation->call);
    target->needs_ack |= !operation->fetches;
    int error = request->error;
    ferry_rma_request_release(request, error);
    return error;
}

static int exchange(ferry_target_t *target, ferry_cursor_t *remote, char *packed, size_t length,
                    bool reads, const char *call)
{
    ferry_layout_t buffer;
    ferry_layout_init(&buffer, (uintptr_t)packed, length);
    ferry_cursor_t local = ferry_cursor(&buffer);
    ferry_rma_request_t *request = ferry_rma_request_new(target, NULL);
    transfer(request, remote, &local, length, reads, call);
    if (!reads) {
        ferry_rdma_flush(request);
    }
    return ferry_rma_request_wait(request, call);
}

/* `values` has room for a chunk, and after it for the chunk's operand. */
static int read_reduce_write(ferry_target_t *target, const ferry_operation_t *operation,
                             char *values, size_t chunk)
{
    ferry_update_t update = operation->update;
    ferry_cursor_t remote = ferry_cursor(&operation->remote);
    ferry_cursor_t operands = ferry_cursor(&operation->operand);
    ferry_cursor_t results = ferry_cursor(&operation->result);
    int error = FERRY_RMA_OK;
    for (size_t left = operation->length; left > 0 && error == FERRY_RMA_OK;) {
        size_t step = FERRY_MIN(left, chunk);
        left -= step;
        ferry_cursor_t writer = remote;
        if (operation->fetches || update.op != FERRY_OP_REPLACE) {
            error = exchange(target, &remote, values, step, true, operation->call);
        }
        if (error != FERRY_RMA_OK) {
            break;
        }
        /* Copied first, because the result may be the operand's variable. */
        char *operand = values + chunk;
        ferry_cursor_gather(&operands, operand, ferry_operand_size(update, step));
        if (operation->fetches) {
            ferry_cursor_scatter(&results, values, step);
        }
        if (update.op != FERRY_OP_NONE &&
            (update.op != FERRY_OP_COMPARE_AND_SWAP || memcmp(values, operand + step, step) == 0)) {
            ferry_update_adjacent(update, values, operand, step);
            error = exchange(target, &writer, values, step, false, operation->call);
            remote = writer;
        }
    }
    return error;
}

static int accumulate(ferry_target_t *target, ferry_operation_t *operation)
{
    bool writes = operation->update.op != FERRY_OP_NONE;
    int error = ferry_rdma_lock(target, FERRY_RDMA_ACCUMULATE_LOCK, writes, operation->call);
    if (error != FERRY_RMA_OK) {
        return error;
    }
    if (target->is_mapped) {
        error = ferry_operation_apply(target, operation);
    } else {
        size_t chunk =
            FERRY_MIN(operation->length, ferry_whole_elements(operation->update, CHUNK_BYTES));
        char *values = malloc(chunk + ferry_operand_size(operation->update, chunk));
        error = values == NULL ? FERRY_RMA_ERR_NO_MEM
                               : read_reduce_write(target, operation, values, chunk);
        free(values);
    }
    return ferry_first_error(
        error, ferry_rdma_unlock(target, FERRY_RDMA_ACCUMULATE_LOCK, writes, operation->call));
}

int ferry_rdma_access(ferry_target_t *target, ferry_operation_t *operation)
{
    if (target->is_mapped && !operation->update.atomic) {
        return ferry_operation_apply(target, operation);
    }
    ferry_worker_lock(target->window->worker);
    int error = ferry_window_is_dynamic(target->window) && !target->is_mapped
                    ? ferry_rdma_check_attached(target, operation)
                    : ferry_rdma_open(target, operation->call);
    if (error == FERRY_RMA_OK) {
        error = operation->update.atomic ? accumulate(target, operation)
                                         : put_or_get(target, operation);
    }
    ferry_worker_unlock(target->window->worker);
    return error;
}
