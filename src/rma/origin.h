/* The origin's side of operations by message (rma/wire.h). */
#ifndef FERRY_RMA_ORIGIN_H
#define FERRY_RMA_ORIGIN_H

#include "rma/operation.h"
#include "rma/wire.h"

/* For ferry_access_short, and like it. It takes the link's lock. */
bool ferry_origin_short(ferry_target_t *target, size_t offset, ferry_update_t update,
                        const void *operand, void *result, size_t length);
int ferry_origin_access(ferry_target_t *target, ferry_operation_t *operation);
/* Sends a piece that was revoked again, as an ordinary one. It never waits. */
void ferry_origin_resend(ferry_target_t *target, const ferry_piece_header_t *revoked,
                         const void *operand, void *result);

ferry_am_handler_t ferry_origin_on_reply;
/* Whether all of the operation's memory is attached to a connected target's dynamic window. */
int ferry_origin_probe(ferry_target_t *target, const ferry_operation_t *operation);

#endif
