/* Put, get and the accumulate calls: their checks, and the choice of a path. */
#ifndef FERRY_RMA_ACCESS_H
#define FERRY_RMA_ACCESS_H

#include "rma/operation.h"
#include "rma/origin.h"
#include "rma/wait.h"

/* The most that the short path accumulates in one hold of the lock. */
#define FERRY_SHORT_ACCUMULATE 65536

/* The bytes that a datatype touches, from its displacement. */
typedef struct ferry_span {
    ptrdiff_t low;
    ptrdiff_t high;
} ferry_span_t;

/* operation->place is relative to the displacement until here. If operation->finish is still set
 * on return, the operation is over, and nobody has been told. */
int ferry_access(ferry_window_t *window, int rank, ptrdiff_t displacement, ferry_span_t span,
                 ferry_operation_t *operation);

static FERRY_ALWAYS_INLINE void ferry_access_directly(ferry_target_t *target, size_t offset,
                                                      ferry_update_t update, const void *operand,
                                                      void *result, size_t length)
{
    char *memory = target->memory + offset;
    if (!update.atomic) {
        void *to = result != NULL ? result : memory;
        const void *from = result != NULL ? memory : operand;
        if (length == 8) {
            memmove(to, from, 8);
        } else {
            memmove(to, from, length);
        }
        return;
    }
    /* Programs do pass one variable as both operand and result. */
    char old[FERRY_MAX_ELEMENT];
    ferry_control_t *control = target->control;
    ferry_accumulate_lock(control);
    if (result != NULL) {
        ferry_copy(old, memory, length);
    }
    ferry_update_adjacent(update, memory, operand, length);
    ferry_accumulate_unlock(control);
    if (result != NULL) {
        ferry_copy(result, old, length);
    }
}

/* The short path, for contiguous buffers. It does nothing and returns false for whatever is large,
 * wrong or unusual. `result` is NULL if nothing is fetched. */
static FERRY_ALWAYS_INLINE bool ferry_access_short(ferry_window_t *window, int rank,
                                                   ptrdiff_t displacement, ferry_update_t update,
                                                   const void *operand, void *result, size_t length)
{
    ferry_target_t *target = &window->targets[rank];
    size_t offset;
    size_t end;
    if (FERRY_UNLIKELY(!(target->permitted || ferry_window_epoch(window) >= FERRY_EPOCH_FENCE) ||
                       length == 0 || __builtin_mul_overflow(displacement, target->unit, &offset) ||
                       __builtin_add_overflow(offset, length, &end) ||
                       (update.atomic &&
                        length > (result != NULL ? FERRY_MAX_ELEMENT : FERRY_SHORT_ACCUMULATE)))) {
        return false;
    }
    if (FERRY_LIKELY(target->control != NULL && end <= target->size)) {
        ferry_access_directly(target, offset, update, operand, result, length);
        ferry_rma_serve_sometimes();
        return true;
    }
    return ferry_origin_short(target, offset, update, operand, result, length);
}

#endif
