#include "rma/update.h"

#define PAIR_STAGE_BYTES 4096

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

/* Padding can put the two halves of a pair in different blocks. */
static void reduce_pairs(ferry_update_t update, ferry_cursor_t *memory, const char *operand,
                         size_t length)
{
    char stage[PAIR_STAGE_BYTES];
    for (size_t done = 0; done < length;) {
        size_t step = FERRY_MIN(length - done, ferry_whole_elements(update, sizeof(stage)));
        ferry_cursor_t reader = *memory;
        ferry_cursor_gather(&reader, stage, step);
        ferry_update_adjacent(update, stage, operand + done, step);
        ferry_cursor_scatter(memory, stage, step);
        done += step;
    }
}

static void reduce(ferry_update_t update, ferry_cursor_t *memory, const char *operand,
                   size_t length)
{
    ferry_reducer_t *reducer = ferry_reducer(update.element, update.op);
    for (size_t done = 0; done < length;) {
        ferry_run_t run = ferry_cursor_next_run(memory, length - done);
        if (run.block == update.grain) {
            reducer((char *)run.start, run.stride, operand + done, run.count);
        } else {
            size_t elements = run.block / update.grain;
            for (size_t i = 0; i < run.count; i++) {
                reducer((char *)ferry_run_block(&run, i), update.grain,
                        operand + done + i * run.block, elements);
            }
        }
        done += ferry_run_size(&run);
    }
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
        (ferry_element_is_pair(update.element) ? reduce_pairs : reduce)(update, memory, operand,
                                                                        length);
    }
}
