#include "rma/operation.h"

#define CHUNK_BYTES 16384

static int accumulate(ferry_target_t *target, const ferry_operation_t *operation,
                      const ferry_layout_t *memory)
{
    ferry_update_t update = operation->update;
    ferry_remainder_t rest = ferry_remainder(operation);
    rest.remote = ferry_cursor(memory);
    char stage[CHUNK_BYTES];
    char old[CHUNK_BYTES];
    size_t chunk = ferry_whole_elements(update, CHUNK_BYTES);
    while (rest.length > 0) {
        size_t step = FERRY_MIN(rest.length, chunk);
        const char *operand = ferry_update_operand(update, &rest.operands, stage, step);
        if (target->direct != NULL &&
            !ferry_accumulate_lock(target->window, target->direct, true)) {
            return ferry_accumulate_lock_error(target, operation->call);
        }
        ferry_update_at(update, &rest.remote, operand, rest.fetches ? old : NULL, step);
        if (target->direct != NULL) {
            ferry_accumulate_unlock(target->direct);
        }
        if (rest.fetches) {
            ferry_cursor_scatter(&rest.results, old, step);
        }
        rest.length -= step;
    }
    return FERRY_RMA_OK;
}

int ferry_operation_apply(ferry_target_t *target, ferry_operation_t *operation)
{
    ferry_layout_t memory = operation->remote;
    memory.base += (uintptr_t)target->memory;
    if (operation->update.atomic) {
        return accumulate(target, operation, &memory);
    }
    if (operation->fetches) {
        ferry_layout_copy(&operation->result, &memory, operation->length);
    } else {
        ferry_layout_copy(&memory, &operation->operand, operation->length);
    }
    return FERRY_RMA_OK;
}
