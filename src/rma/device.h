/* Operations with device memory at either end (datatype/device/device.h).
 *
 * Only its owner touches a window in device memory, so such a window is in message mode. A large
 * put or get goes by UCP's rendezvous (rma/bulk.h). Anything else is staged: the origin works on a
 * host copy of its buffers, and the target updates a host copy of each piece. */
#ifndef FERRY_RMA_DEVICE_H
#define FERRY_RMA_DEVICE_H

#include "rma/operation.h"

/* ferry_update_at, for memory on a device. */
void ferry_device_update(const ferry_gpu_t *device, ferry_update_t update, ferry_cursor_t *memory,
                         const char *operand, char *old, size_t length);

/* Outside the link's lock. `perform` takes an operation between host buffers to its target. */
int ferry_device_access(ferry_target_t *target, ferry_operation_t *operation,
                        int (*perform)(ferry_target_t *, ferry_operation_t *));

#endif
