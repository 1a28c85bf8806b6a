#include "rma/operation.h"

#define STRETCH_BYTES 16384

const char *ferry_operation_operand(const ferry_operation_t *operation, ferry_cursor_t *cursor,
                                    char *stage, size_t length)
{
    size_t size = ferry_operand_size(operation->update, length);
    uintptr_t address;
    if (size == 0) {
        return NULL;
    }
    if (ferry_cursor_take_adjacent(cursor, size, &address)) {
        return (const char *)address;
    }
    ferry_cursor_gather(cursor, stage, size);
    return stage;
}

static void accumulate(const ferry_operation_t *operation, const ferry_layout_t *place,
                       ferry_control_t *control)
{
    ferry_cursor_t memory = ferry_cursor(place);
    ferry_cursor_t operands = ferry_cursor(&operation->operand);
    ferry_cursor_t results = ferry_cursor(&operation->result);
    char stage[STRETCH_BYTES];
    char old[STRETCH_BYTES];
    size_t stretch = ferry_whole_elements(operation->update, STRETCH_BYTES);
    for (size_t left = operation->length; left > 0;) {
        size_t step = FERRY_MIN(left, stretch);
        const char *operand = ferry_operation_operand(operation, &operands, stage, step);
        if (control != NULL) {
            ferry_accumulate_lock(control);
        }
        ferry_update_at(operation->update, &memory, operand, operation->fetches ? old : NULL, step);
        if (control != NULL) {
            ferry_accumulate_unlock(control);
        }
        if (operation->fetches) {
            ferry_cursor_scatter(&results, old, step);
        }
        left -= step;
    }
}

void ferry_operation_apply(const ferry_operation_t *operation, char *memory,
                           ferry_control_t *control)
{
    ferry_layout_t place = operation->place;
    place.base += (uintptr_t)memory;
    if (operation->update.atomic) {
        accumulate(operation, &place, control);
    } else if (operation->fetches) {
        ferry_layout_copy(&operation->result, &place, operation->length);
    } else {
        ferry_layout_copy(&place, &operation->operand, operation->length);
    }
}
