/* Operations by RDMA. Puts and gets return at once; an accumulate returns when it is done. */
#include <stdlib.h>

#include "rma/nic_state.h"

#define STRETCH_BYTES ((size_t)256 * 1024)

/* The registration that holds the place's next byte; *length is cut to its end. */
static ferry_remote_t *find_remote(const ferry_target_t *target, const ferry_cursor_t *place,
                                   size_t *length)
{
    ferry_nic_target_t *state = ferry_nic_target(target);
    if (!ferry_window_is_dynamic(target->window)) {
        return &state->memory;
    }
    ferry_cursor_t peek = *place;
    uintptr_t address = ferry_cursor_next_run(&peek, 1).start;
    const ferry_region_t *region = ferry_regions_find(&state->regions, address);
    if (region == NULL) {
        return NULL;
    }
    *length = FERRY_MIN(*length, region->start + region->size - address);
    return region->note;
}

static void transfer(ferry_pending_t *pending, ferry_cursor_t *place, ferry_cursor_t *local,
                     size_t length, bool reads, const char *call)
{
    ferry_target_t *target = pending->target;
    while (length > 0 && pending->error == MPI_SUCCESS) {
        int error = ferry_target_await_room(target, call);
        size_t step = FERRY_MIN(ferry_cursor_adjacent(place), ferry_cursor_adjacent(local));
        step = FERRY_MIN(step, length);
        ferry_remote_t *remote = find_remote(target, place, &step);
        if (error != MPI_SUCCESS || remote == NULL) {
            pending->error = ferry_first_error(error, MPI_ERR_RMA_RANGE);
            return;
        }
        uint64_t there = ferry_nic_target(target)->memory.grant.address +
                         ferry_cursor_next_run(place, step).start;
        void *here = (void *)ferry_cursor_next_run(local, step).start;
        if (reads) {
            ferry_rdma_read(pending, remote, there, here, step);
        } else {
            ferry_rdma_write(pending, remote, there, here, step);
        }
        length -= step;
    }
}

static int put_or_get(ferry_target_t *target, ferry_operation_t *operation)
{
    ferry_pending_t *pending = ferry_operation_defer(operation, target);
    ferry_cursor_t place = ferry_cursor(&operation->place);
    ferry_cursor_t local =
        ferry_cursor(operation->fetches ? &operation->result : &operation->operand);
    transfer(pending, &place, &local, operation->length, operation->fetches, operation->call);
    target->unconfirmed |= !operation->fetches;
    int error = pending->error;
    ferry_pending_release(pending, error);
    return error;
}

static int exchange(ferry_target_t *target, ferry_cursor_t *place, char *packed, size_t length,
                    bool reads, const char *call)
{
    ferry_layout_t buffer;
    ferry_layout_init(&buffer, (uintptr_t)packed, length);
    ferry_cursor_t local = ferry_cursor(&buffer);
    ferry_pending_t *pending = ferry_pending_open(target, NULL);
    transfer(pending, place, &local, length, reads, call);
    if (!reads) {
        ferry_rdma_flush(pending);
    }
    return ferry_pending_await(pending, call);
}

/* `values` has room for a stretch, and after it for the stretch's operand. */
static int read_reduce_write(ferry_target_t *target, const ferry_operation_t *operation,
                             char *values, size_t stretch)
{
    ferry_update_t update = operation->update;
    ferry_cursor_t place = ferry_cursor(&operation->place);
    ferry_cursor_t operands = ferry_cursor(&operation->operand);
    ferry_cursor_t results = ferry_cursor(&operation->result);
    int error = MPI_SUCCESS;
    for (size_t left = operation->length; left > 0 && error == MPI_SUCCESS;) {
        size_t step = FERRY_MIN(left, stretch);
        left -= step;
        ferry_cursor_t writer = place;
        if (operation->fetches || update.op != FERRY_OP_REPLACE) {
            error = exchange(target, &place, values, step, true, operation->call);
        }
        if (error != MPI_SUCCESS) {
            break;
        }
        /* Copied first, because the result may be the operand's variable. */
        char *operand = values + stretch;
        ferry_cursor_gather(&operands, operand, ferry_operand_size(update, step));
        if (operation->fetches) {
            ferry_cursor_scatter(&results, values, step);
        }
        if (update.op != FERRY_OP_NONE &&
            (update.op != FERRY_OP_COMPARE_AND_SWAP || memcmp(values, operand + step, step) == 0)) {
            ferry_update_adjacent(update, values, operand, step);
            error = exchange(target, &writer, values, step, false, operation->call);
            place = writer;
        }
    }
    return error;
}

static int accumulate(ferry_target_t *target, const ferry_operation_t *operation)
{
    bool writes = operation->update.op != FERRY_OP_NONE;
    int error = ferry_nic_lock(target, FERRY_NIC_ACCUMULATE_LOCK, writes, operation->call);
    if (error != MPI_SUCCESS) {
        return error;
    }
    if (target->mapped) {
        ferry_operation_apply(operation, target->memory, NULL);
    } else {
        size_t stretch =
            FERRY_MIN(operation->length, ferry_whole_elements(operation->update, STRETCH_BYTES));
        char *values = malloc(stretch + ferry_operand_size(operation->update, stretch));
        error =
            values == NULL ? MPI_ERR_NO_MEM : read_reduce_write(target, operation, values, stretch);
        free(values);
    }
    return ferry_first_error(
        error, ferry_nic_unlock(target, FERRY_NIC_ACCUMULATE_LOCK, writes, operation->call));
}

int ferry_nic_probe(ferry_target_t *target, const ferry_operation_t *operation)
{
    int error = ferry_modex_refresh(target, operation->call);
    return error != MPI_SUCCESS ||
                   ferry_regions_cover(&ferry_nic_target(target)->regions, &operation->place)
               ? error
               : MPI_ERR_RMA_RANGE;
}

int ferry_nic_access(ferry_target_t *target, ferry_operation_t *operation)
{
    if (ferry_window_is_dynamic(target->window) && !target->mapped) {
        int error = ferry_nic_probe(target, operation);
        if (error != MPI_SUCCESS) {
            return error;
        }
    }
    return operation->update.atomic ? accumulate(target, operation) : put_or_get(target, operation);
}
