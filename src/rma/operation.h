/* A put, get or accumulate of any shape, on its way from the host to one of the paths. */
#ifndef FERRY_RMA_OPERATION_H
#define FERRY_RMA_OPERATION_H

#include "rma/pending.h"
#include "rma/update.h"

typedef struct ferry_operation {
    const char *call;
    ferry_update_t update;
    size_t length;
    /* From the start of the target's memory; in a dynamic window, from MPI_BOTTOM. */
    ferry_layout_t place;
    ferry_layout_t operand; /* unless the update is FERRY_OP_NONE */
    ferry_layout_t result;  /* if it fetches */
    bool fetches;
    const ferry_gpu_t *operand_device; /* both NULL for host memory */
    const ferry_gpu_t *result_device;
    /* May be NULL. A path that will call it later takes it, leaving NULL. */
    ferry_finish_t *finish;
} ferry_operation_t;

/* The part of an operation that is still to be done. */
typedef struct ferry_remainder {
    ferry_update_t update;
    bool fetches;
    size_t length;
    ferry_cursor_t place;
    ferry_cursor_t operands;
    ferry_cursor_t results;
} ferry_remainder_t;

/* The origin's buffer of a put or get. */
static inline const ferry_layout_t *ferry_operation_local_side(const ferry_operation_t *operation)
{
    return operation->fetches ? &operation->result : &operation->operand;
}

static inline ferry_pending_t *ferry_operation_defer(ferry_operation_t *operation,
                                                     ferry_target_t *target)
{
    ferry_pending_t *pending = ferry_pending_open(target, operation->finish);
    operation->finish = NULL;
    return pending;
}

/* On memory that is mapped here, with or without the link's lock. `control`, unless NULL, has the
 * accumulate lock, which is taken for a stretch at a time. */
void ferry_operation_apply(const ferry_operation_t *operation, char *memory,
                           ferry_control_t *control);

static inline ferry_remainder_t ferry_remainder(const ferry_operation_t *operation)
{
    return (ferry_remainder_t){operation->update,
                               operation->fetches,
                               operation->length,
                               ferry_cursor(&operation->place),
                               ferry_cursor(&operation->operand),
                               ferry_cursor(&operation->result)};
}

/* For bytes whose results, if any, have been stepped over already. */
void ferry_remainder_skip(ferry_remainder_t *remainder, size_t length);

/* A put or get between adjacent bytes. */
static inline bool ferry_operation_is_one_copy(const ferry_operation_t *operation)
{
    return !operation->update.atomic && ferry_layout_is_contiguous(&operation->place) &&
           ferry_layout_is_contiguous(ferry_operation_local_side(operation));
}

#endif
