#define FERRY_REDUCERS ferry_portable_reducers
#define FERRY_KERNEL_TARGET
#include "datatype/reduce_kernels.h"

#define PAIR_STAGE_BYTES 4096

/* Padding can put the two halves of a pair in different blocks. */
static void reduce_pairs(ferry_cursor_t *cursor, ferry_reducer_t *reducer, size_t element_size,
                         const char *operand, size_t length)
{
    char stage[PAIR_STAGE_BYTES];
    for (size_t done = 0; done < length;) {
        size_t count = FERRY_MIN(length - done, sizeof(stage)) / element_size;
        ferry_cursor_t reader = *cursor;
        ferry_cursor_gather(&reader, stage, count * element_size);
        reducer(stage, (ptrdiff_t)element_size, operand + done, count);
        ferry_cursor_scatter(cursor, stage, count * element_size);
        done += count * element_size;
    }
}

void ferry_cursor_reduce(ferry_cursor_t *cursor, ferry_op_t op, ferry_element_t element,
                         size_t element_size, const char *operand, size_t length)
{
    ferry_reducer_t *reducer = ferry_reducer(element, op);
    if (ferry_element_is_pair(element)) {
        reduce_pairs(cursor, reducer, element_size, operand, length);
        return;
    }
    for (size_t done = 0; done < length;) {
        ferry_run_t run = ferry_cursor_next_run(cursor, length - done);
        if (run.block == element_size) {
            reducer((char *)run.start, run.stride, operand + done, run.count);
        } else {
            size_t elements = run.block / element_size;
            for (size_t i = 0; i < run.count; i++) {
                reducer((char *)ferry_run_block(&run, i), (ptrdiff_t)element_size,
                        operand + done + i * run.block, elements);
            }
        }
        done += ferry_run_size(&run);
    }
}
