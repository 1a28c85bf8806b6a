/* Operations on a neighbour's created or dynamic window, whose memory cannot be mapped.
 *
 * A target that is inside MPI applies a piece (rma/wire.h) sooner than the kernel could. One that
 * computes never does. So the origin sends pieces, but keeps what it needs to do them itself. If
 * the target does not move for about as long as that would take, the origin revokes them and uses
 * cross-memory attach (rma/cma.h).
 *
 * One word of the target's control words decides who does a piece:
 *
 *   | bytes of this origin's pieces that the target has applied 63 | revoked 1 |
 *
 * Under its accumulate lock, the target applies and counts a piece, unless the word is revoked. The
 * origin revokes under that lock too, and so learns exactly where to go on. The target revokes the
 * word itself at a piece that it cannot finish at once. A waiting origin polls a copy of the word,
 * so that the word itself stays in the target's cache.
 *
 * The origin then sends FERRY_NOTE_RESUME. The target reads it after all the revoked pieces, clears
 * the word and replies. Until then the origin sends nothing, and waits for nothing.
 *
 * An operation of one piece is kept in a log, and returns at once. Any other returns when it is
 * complete at the target. */
#ifndef FERRY_RMA_NEIGHBOUR_H
#define FERRY_RMA_NEIGHBOUR_H

#include "rma/complete.h"
#include "rma/operation.h"

#define FERRY_APPLIED_REVOKED 1
#define FERRY_APPLIED_SHIFT 1

/* For a target that has just been connected. Sets target->neighbour, or clears may_attach. */
void ferry_neighbour_open(ferry_target_t *target);
/* Before the window is freed: waits until nothing of ours is left at the target. */
int ferry_neighbour_drain(ferry_target_t *target, const char *call);
/* Frees target->neighbour, unless a reply may still name it; returns whether it did. */
bool ferry_neighbour_close(ferry_target_t *target);

/* Like ferry_origin_short, but under the link's lock. */
bool ferry_neighbour_short(ferry_target_t *target, size_t offset, ferry_update_t update,
                           const void *operand, void *result, size_t length);
/* Likewise, for a put or get of any size that is known to go by the kernel. */
bool ferry_neighbour_copy(ferry_target_t *target, size_t offset, const void *operand, void *result,
                          size_t length);
/* If the kernel refuses, these clear may_attach, and leave what remains to the caller. */
int ferry_neighbour_access(ferry_target_t *target, const ferry_operation_t *operation,
                           ferry_remainder_t *remainder);
int ferry_neighbour_probe(ferry_target_t *target, const ferry_operation_t *operation);

/* The first notes which operations the second is about. The second is for a wait's condition. */
void ferry_neighbour_start_completing(ferry_target_t *target, ferry_reach_t reach);
bool ferry_neighbour_is_complete(ferry_target_t *target, ferry_reach_t reach);
bool ferry_neighbour_awaits_reply(const ferry_target_t *target);
bool ferry_neighbour_is_idle(const ferry_target_t *target);

void ferry_neighbour_on_fetched(ferry_target_t *target, const void *data, size_t length);
void ferry_neighbour_on_resumed(ferry_target_t *target);
/* Finishes the operations that no flush has followed. */
void ferry_neighbours_tick(void);

#endif
