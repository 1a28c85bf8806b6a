/* A large put or get by UCP's rendezvous, which reads and writes device memory in place.
 *
 *   put   origin: BULK_PUT, with the data     target, once it has fetched it: BULK_REPLY
 *   get   origin: BULK_GET                    target: BULK_REPLY, with the data
 *
 * The origin waits for the end, because the data keeps no order with the notes that end an epoch.
 */
#ifndef FERRY_RMA_BULK_H
#define FERRY_RMA_BULK_H

#include "rma/operation.h"

void ferry_rma_bulk_listen(void);
/* Whatever the origin's buffer is like. It may connect. */
bool ferry_rma_bulk_suits(ferry_target_t *target, const ferry_operation_t *operation);
/* Whether a rendezvous with the peer can use our memory in place. `device` may be NULL. */
bool ferry_rma_bulk_reaches(ferry_peer_t *peer, const ferry_gpu_t *device);
/* The origin's buffer is contiguous, and can be used in place. */
int ferry_rma_bulk_access(ferry_target_t *target, const ferry_operation_t *operation,
                          const ferry_gpu_t *device);

#endif
