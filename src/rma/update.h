/* What an operation does to the target's memory, once that memory is at hand. Every MPI call is an
 * update: a put is a plain FERRY_OP_REPLACE, and a get is a plain FERRY_OP_NONE that fetches. The
 * caller holds the accumulate lock for an atomic one. */
#ifndef FERRY_RMA_UPDATE_H
#define FERRY_RMA_UPDATE_H

#include "datatype/buffer.h"
#include "datatype/layout.h"
#include "datatype/reduce.h"
#include "hints.h"

typedef struct ferry_update {
    uint8_t op;      /* ferry_op_t */
    uint8_t element; /* ferry_element_t */
    uint8_t grain; /* the packed size of an element, which no fragment of an operation may split */
    bool atomic;
} ferry_update_t;

#define FERRY_PUT ((ferry_update_t){.op = FERRY_OP_REPLACE, .grain = 1})
#define FERRY_GET ((ferry_update_t){.op = FERRY_OP_NONE, .grain = 1})

/* The operand of a compare-and-swap is the new value, then the expected one. */
static inline size_t ferry_operand_size(ferry_update_t update, size_t length)
{
    return update.op == FERRY_OP_NONE               ? 0
           : update.op == FERRY_OP_COMPARE_AND_SWAP ? 2 * length
                                                    : length;
}

/* The most whole elements that fit in `room`, in bytes. */
static inline size_t ferry_whole_elements(ferry_update_t update, size_t room)
{
    return room - room % update.grain;
}

static FERRY_ALWAYS_INLINE void ferry_update_adjacent(ferry_update_t update, char *memory,
                                                      const char *operand, size_t length)
{
    if (update.op < FERRY_REDUCTIONS) {
        ferry_reducer(update.element, update.op)(
            memory, update.grain, operand, length == update.grain ? 1 : length / update.grain);
    } else if (update.op == FERRY_OP_REPLACE || (update.op == FERRY_OP_COMPARE_AND_SWAP &&
                                                 memcmp(memory, operand + length, length) == 0)) {
        ferry_copy(memory, operand, length);
    }
}

/* The operand for the next `length` bytes: in place if it is adjacent, else copied to `stage`. */
const char *ferry_update_operand(ferry_update_t update, ferry_cursor_t *cursor, char *stage,
                                 size_t length);

/* Steps over `length` bytes, a whole number of elements. `old`, unless NULL, gets what was there.
 */
void ferry_update_at(ferry_update_t update, ferry_cursor_t *memory, const char *operand, char *old,
                     size_t length);

#endif
