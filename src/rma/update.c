#include "rma/update.h"

const char *ferry_update_operand(ferry_update_t update, ferry_cursor_t *cursor, char *stage,
                                 size_t length)
{
    size_t size = ferry_operand_size(update, length);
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

void ferry_update_at(ferry_update_t update, ferry_cursor_t *memory, const char *operand, char *old,
                     size_t length)
{
    if (old != NULL) {
        ferry_cursor_t reader = *memory;
        ferry_cursor_gather(update.op == FERRY_OP_NONE ? memory : &reader, old, length);
    }
    if (update.op == FERRY_OP_REPLACE) {
        ferry_cursor_scatter(memory, operand, length);
    } else if (update.op == FERRY_OP_COMPARE_AND_SWAP) {
        ferry_update_adjacent(update, (char *)ferry_cursor_next_run(memory, length).start, operand,
                              length);
    } else if (update.op < FERRY_REDUCTIONS) {
        ferry_cursor_reduce(memory, update.op, update.element, update.grain, operand, length);
    }
}
