/* Put, get and the accumulate calls: their checks, and the way to the target's back end. */
#ifndef FERRY_RMA_ACCESS_H
#define FERRY_RMA_ACCESS_H

#include "rma/operation.h"

/* The bytes that a datatype touches, from its displacement. */
typedef struct ferry_span {
    ptrdiff_t low;
    ptrdiff_t high;
} ferry_span_t;

/* The checks that need no runs. operation->remote is relative to the displacement until here. */
int ferry_access_check(ferry_window_t *window, int rank, ptrdiff_t displacement, ferry_span_t span,
                       ferry_operation_t *operation);
/* For a checked operation that is not empty. If operation->callback is still set on return, the
 * operation is over, and it has not been called. */
int ferry_access(ferry_window_t *window, int rank, ptrdiff_t displacement,
                 ferry_operation_t *operation);
/* The back end's `access_short`, for an operation in an epoch. False if it has done nothing. */
bool ferry_access_short_remote(ferry_target_t *target, size_t offset, ferry_update_t update,
                               const void *operand, void *result, size_t length);

static inline bool ferry_may_access(const ferry_window_t *window, const ferry_target_t *target)
{
    return ferry_window_epoch(window) == FERRY_EPOCH_FENCE ||
           atomic_load_explicit(&target->in_epoch, memory_order_acquire);
}

#endif
