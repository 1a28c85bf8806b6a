/* Operations by RDMA. Puts and gets return at once; so do most single UCP atomics. Any other
 * accumulate returns when it is done. */
#include <stdlib.h>

#include "rma/flush.h"
#include "rma/rdma/rdma.h"

#define CHUNK_BYTES ((size_t)256 * 1024)

ferry_rdma_handle_t *ferry_rdma_next_block(const ferry_target_t *target, ferry_cursor_t *remote,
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
        ferry_rdma_handle_t *handle = ferry_rdma_next_block(target, remote, &there, &step);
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
static int read_reduce_write(ferry_target_t *target, ferry_remainder_t *rest, char *values,
                             size_t chunk, const char *call)
{
    ferry_update_t update = rest->update;
    ferry_cursor_t writer = rest->remote;
    int error = FERRY_RMA_OK;
    rest->length -= chunk;
    if (rest->fetches || update.op != FERRY_OP_REPLACE) {
        error = exchange(target, &rest->remote, values, chunk, true, call);
    }
    if (error != FERRY_RMA_OK) {
        return error;
    }
    /* Copied first, because the result may be the operand's variable. */
    char *operand = values + chunk;
    ferry_cursor_gather(&rest->operands, operand, ferry_operand_size(update, chunk));
    if (rest->fetches) {
        ferry_cursor_scatter(&rest->results, values, chunk);
    }
    if (update.op != FERRY_OP_NONE &&
        (update.op != FERRY_OP_COMPARE_AND_SWAP || memcmp(values, operand + chunk, chunk) == 0)) {
        ferry_update_adjacent(update, values, operand, chunk);
        error = exchange(target, &writer, values, chunk, false, call);
        rest->remote = writer;
    }
    return error;
}

static int update_by_rdma(ferry_target_t *target, ferry_remainder_t *rest, size_t length,
                          const char *call)
{
    /* It saves a round trip. */
    if (ferry_rdma_window(target->window)->has_atomics && ferry_rdma_is_one_atomic(target, rest)) {
        return ferry_rdma_apply_atomics(target, rest, call);
    }
    size_t chunk = FERRY_MIN(length, ferry_whole_elements(rest->update, CHUNK_BYTES));
    char *values = malloc(chunk + ferry_operand_size(rest->update, chunk));
    int error = values == NULL ? FERRY_RMA_ERR_NO_MEM : FERRY_RMA_OK;
    for (; length > 0 && error == FERRY_RMA_OK; length -= chunk) {
        chunk = FERRY_MIN(chunk, length);
        error = read_reduce_write(target, rest, values, chunk, call);
    }
    free(values);
    return error;
}

/* One that MPI_MODE_NOCHECK has only asserted does not count, as with Open MPI's own components. */
static bool is_ours_alone(const ferry_target_t *target)
{
    return target->lock == FERRY_LOCK_EXCLUSIVE && target->holds_lock;
}

static int lock(ferry_target_t *target, ferry_update_t update, const char *call)
{
    return is_ours_alone(target) ? FERRY_RMA_OK
                                 : ferry_rdma_lock(target, FERRY_RDMA_ACCUMULATE_LOCK,
                                                   update.op != FERRY_OP_NONE, call);
}

static int unlock(ferry_target_t *target, ferry_update_t update, int error, const char *call)
{
    return is_ours_alone(target)
               ? error
               : ferry_first_error(error, ferry_rdma_unlock(target, FERRY_RDMA_ACCUMULATE_LOCK,
                                                            update.op != FERRY_OP_NONE, call));
}

int ferry_rdma_accumulate_locked(ferry_target_t *target, ferry_remainder_t *rest, size_t length,
                                 const char *call)
{
    int error = lock(target, rest->update, call);
    return error != FERRY_RMA_OK
               ? error
               : unlock(target, rest->update, update_by_rdma(target, rest, length, call), call);
}

static int accumulate(ferry_target_t *target, ferry_operation_t *operation)
{
    ferry_update_t update = operation->update;
    const char *call = operation->call;
    ferry_remainder_t rest = ferry_remainder(operation);
    int error = FERRY_RMA_OK;
    if (ferry_rdma_uses_atomics(target, update)) {
        if (!is_ours_alone(target) || rest.length == update.grain) {
            return ferry_rdma_accumulate_by_atomics(target, &rest, call);
        }
        /* Only our own earlier atomics could meet a read and a write. */
        error = ferry_target_flush(target, FERRY_FLUSH_LOCAL, call);
    }
    if (error != FERRY_RMA_OK) {
        return error;
    }
    if (!target->is_mapped) {
        return ferry_rdma_accumulate_locked(target, &rest, rest.length, call);
    }
    error = lock(target, update, call);
    return error != FERRY_RMA_OK
               ? error
               : unlock(target, update, ferry_operation_apply(target, operation), call);
}

/* No other way is ordered with an atomic that has returned at once, whatever their types. */
static int claim_in_order(ferry_target_t *target, const char *call)
{
    int error = ferry_rdma_claim(target, call);
    if (error != FERRY_RMA_OK) {
        return error;
    }
    error = ferry_rdma_finish_atomics(target, call);
    if (error != FERRY_RMA_OK) {
        ferry_rdma_unclaim(target);
    }
    return error;
}

/* The owner checks its regions itself, so a message needs no copy of them. */
static int try_message(ferry_target_t *target, const ferry_operation_t *operation, bool *is_done)
{
    if (!operation->update.atomic || ferry_rdma_uses_atomics(target, operation->update) ||
        !ferry_rdma_suits_message(target, operation)) {
        return FERRY_RMA_OK;
    }
    int error = claim_in_order(target, operation->call);
    if (error == FERRY_RMA_OK) {
        error = ferry_rdma_try_message(target, operation, is_done);
        ferry_rdma_unclaim(target);
    }
    return error;
}

static int access_by_rdma(ferry_target_t *target, ferry_operation_t *operation)
{
    int error = ferry_window_is_dynamic(target->window) &&
                        (!target->is_mapped || ferry_rdma_uses_atomics(target, operation->update))
                    ? ferry_rdma_check_attached(target, operation)
                    : ferry_rdma_open(target, operation->call);
    if (error != FERRY_RMA_OK || !operation->update.atomic) {
        return error != FERRY_RMA_OK ? error : put_or_get(target, operation);
    }
    error = claim_in_order(target, operation->call);
    if (error == FERRY_RMA_OK) {
        error = accumulate(target, operation);
        ferry_rdma_unclaim(target);
    }
    return error;
}

int ferry_rdma_access(ferry_target_t *target, ferry_operation_t *operation)
{
    if (target->is_mapped && !operation->update.atomic) {
        return ferry_operation_apply(target, operation);
    }
    bool is_done = false;
    ferry_worker_lock(target->window->worker);
    int error = try_message(target, operation, &is_done);
    if (error == FERRY_RMA_OK && !is_done) {
        error = access_by_rdma(target, operation);
    }
    ferry_worker_unlock(target->window->worker);
    return error;
}

bool ferry_rdma_access_short(ferry_target_t *target, size_t offset, ferry_update_t update,
                             const void *operand, void *result, size_t length)
{
    ferry_rdma_target_t *context = ferry_rdma_target(target);
    if (context == NULL || ferry_window_is_dynamic(target->window) ||
        !ferry_target_has_room(target)) {
        return false;
    }
    if (update.atomic || target->is_mapped) {
        return update.atomic &&
               ferry_rdma_atomic_short(target, offset, update, operand, result, length);
    }
    ferry_rma_request_t *request = ferry_rma_request_new(target, NULL);
    if (result != NULL) {
        ferry_rdma_read(request, &context->memory, offset, result, length);
    } else {
        ferry_rdma_write(request, &context->memory, offset, operand, length);
        target->needs_ack = true;
    }
    ferry_rma_request_release(request, FERRY_RMA_OK);
    return true;
}
