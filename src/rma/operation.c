#include "rma/operation.h"

#define STRETCH_BYTES 16384

void ferry_remainder_skip(ferry_remainder_t *remainder, size_t length)
{
    ferry_cursor_skip(&remainder->place, length);
    ferry_cursor_skip(&remainder->operands, ferry_operand_size(remainder->update, length));
    remainder->length -= length;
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
        const char *operand = ferry_update_operand(operation->update, &operands, stage, step);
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
