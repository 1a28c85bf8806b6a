/* The origin's side of operations by message (rma/wire.h). */
#ifndef FERRY_RMA_ORIGIN_H
#define FERRY_RMA_ORIGIN_H

#include "rma/operation.h"

/* For ferry_access_short, and like it. It takes the link's lock. */
bool ferry_origin_short(ferry_target_t *target, size_t offset, ferry_update_t update,
                        const void *operand, void *result, size_t length);
int ferry_origin_access(ferry_target_t *target, ferry_operation_t *operation);

ferry_handler_t ferry_origin_on_reply;
/* Asks the connected owner of a dynamic window whether all of the operation's memory is attached.
 */
int ferry_origin_probe(ferry_target_t *target, const ferry_operation_t *operation);

#endif
