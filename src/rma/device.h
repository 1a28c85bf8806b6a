/* Operations with device memory at either end, for the back ends' `access_device`.
 *
 * Only its owner touches a window in device memory. Unless a back end can move the data in place,
 * it is staged: the origin works on a host copy of its buffers, and the target updates a host copy
 * of each fragment. */
#ifndef FERRY_RMA_DEVICE_H
#define FERRY_RMA_DEVICE_H

#include "rma/operation.h"

/* ferry_update_at, for memory on a device. */
void ferry_device_update(const ferry_gpu_t *device, ferry_update_t update, ferry_cursor_t *memory,
                         const char *operand, char *old, size_t length);

/* Both run outside the worker's lock. The first calls `access` with contiguous host copies of the
 * origin's buffers. The second calls the back end's, with copies only if they are on a device. */
int ferry_access_staged(ferry_target_t *target, ferry_operation_t *operation,
                        int (*access)(ferry_target_t *, ferry_operation_t *));
int ferry_access_from_host(ferry_target_t *target, ferry_operation_t *operation);

#endif
