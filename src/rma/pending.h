/* An operation that is not complete at the origin: its buffer is still being read, or its result
 * has not arrived. It counts its unfinished parts, one of which its issuer holds.
 *
 * Each part is charged to its target, and an issuer waits for room before adding one. That bounds
 * the memory, here and at the target, of a program that never flushes. */
#ifndef FERRY_RMA_PENDING_H
#define FERRY_RMA_PENDING_H

#include "core/log.h"
#include "datatype/layout.h"
#include "rma/window.h"

/* About what the link or UCP keeps for one send. */
#define FERRY_PART_COST 256
/* Every target may hold this much, so that a slow one does not stop operations on the others. */
#define FERRY_TARGET_ALLOWANCE 65536

/* Hears, once and under the link's lock, that an operation is complete at the origin. */
typedef struct ferry_finish ferry_finish_t;
struct ferry_finish {
    void (*call)(ferry_finish_t *finish, int error);
};

typedef struct ferry_pending {
    ferry_completion_t part_done; /* for a part that cost FERRY_PART_COST */
    ucs_list_link_t in_pendings;
    ferry_target_t *target;
    ferry_finish_t *finish; /* if NULL, an error waits for the next synchronisation */
    uint64_t serial;
    size_t parts;
    int error;
    bool staged; /* the target copies each reply, so a part is charged its length too */
    ferry_layout_t result;
    ferry_cursor_t cursor;
    const ferry_gpu_t *result_device; /* of a get by rma/bulk.h */
} ferry_pending_t;

static inline void ferry_target_charge(ferry_target_t *target, size_t cost)
{
    target->held += cost;
    ferry_rma.held += cost;
}

static inline void ferry_target_refund(ferry_target_t *target, size_t cost)
{
    target->held -= cost;
    ferry_rma.held -= cost;
}

static inline bool ferry_target_has_room(const ferry_target_t *target)
{
    return target->held < FERRY_TARGET_ALLOWANCE ||
           ferry_rma.held < ferry_rma.settings.backlog_bytes;
}

int ferry_target_await_room(ferry_target_t *target, const char *call);
/* Keeps the error for the next synchronisation. */
void ferry_target_fail(ferry_target_t *target, int error);
/* Fails the requests on a target whose peer will never answer. */
void ferry_target_write_off(ferry_target_t *target);

ferry_pending_t *ferry_pending_open(ferry_target_t *target, ferry_finish_t *finish);
/* Ends a part, or the issuer's hold. */
void ferry_pending_release(ferry_pending_t *pending, int error);
/* For an issuer that blocks: waits for the other parts, ends its hold and returns the outcome. */
int ferry_pending_await(ferry_pending_t *pending, const char *call);

static inline void ferry_pending_add_part(ferry_pending_t *pending, size_t cost)
{
    pending->parts++;
    ferry_target_charge(pending->target, cost);
}

static inline void ferry_pending_set_result(ferry_pending_t *pending, ferry_layout_t *result)
{
    ferry_layout_dup(&pending->result, result);
    pending->cursor = ferry_cursor(&pending->result);
}

#endif
