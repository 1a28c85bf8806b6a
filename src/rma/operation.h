/* A put, get or accumulate of any shape, on its way from the host to a back end. */
#ifndef FERRY_RMA_OPERATION_H
#define FERRY_RMA_OPERATION_H

#include "rma/request.h"

struct ferry_operation {
    const char *call;
    ferry_update_t update;
    size_t length;
    /* From the start of the target's memory; in a dynamic window, from MPI_BOTTOM. */
    ferry_layout_t remote;
    ferry_layout_t operand; /* unless the update is FERRY_OP_NONE */
    ferry_layout_t result;  /* if it fetches */
    bool fetches;
    const ferry_gpu_t *operand_device; /* both NULL for host memory */
    const ferry_gpu_t *result_device;
    /* May be NULL. A back end that will call it later takes it, leaving NULL. */
    ferry_rma_callback_t *callback;
};

/* The part of an operation that is still to be done. */
typedef struct ferry_remainder {
    ferry_update_t update;
    bool fetches;
    size_t length;
    ferry_cursor_t remote;
    ferry_cursor_t operands;
    ferry_cursor_t results;
} ferry_remainder_t;

/* On a mapped target, with or without the worker's lock. The accumulate lock of one that is
 * `direct` is taken here, for a chunk at a time. */
int ferry_operation_apply(ferry_target_t *target, ferry_operation_t *operation);

/* The origin's buffer of a put or get. */
static inline const ferry_layout_t *ferry_operation_local(const ferry_operation_t *operation)
{
    return operation->fetches ? &operation->result : &operation->operand;
}

/* A put or get between adjacent bytes. */
static inline bool ferry_operation_is_one_copy(const ferry_operation_t *operation)
{
    return !operation->update.atomic && ferry_layout_is_contiguous(&operation->remote) &&
           ferry_layout_is_contiguous(ferry_operation_local(operation));
}

/* For an operation that will complete after its call. */
static inline ferry_rma_request_t *ferry_operation_defer(ferry_target_t *target,
                                                         ferry_operation_t *operation)
{
    ferry_rma_request_t *request = ferry_rma_request_new(target, operation->callback);
    operation->callback = NULL;
    return request;
}

static inline ferry_remainder_t ferry_remainder(const ferry_operation_t *operation)
{
    return (ferry_remainder_t){operation->update,
                               operation->fetches,
                               operation->length,
                               ferry_cursor(&operation->remote),
                               ferry_cursor(&operation->operand),
                               ferry_cursor(&operation->result)};
}

#endif
