/* A request is an operation that is not complete at the origin: its buffer is still being read, or
 * its result has not arrived. It counts its unfinished parts, one of which its issuer holds.
 *
 * Each part reserves bytes of its target, and an issuer waits for room before adding one. That
 * bounds the memory, here and at the target, of a program that never flushes. */
#ifndef FERRY_RMA_REQUEST_H
#define FERRY_RMA_REQUEST_H

#include "rma/wait.h"

/* About what the worker or UCP keeps for one send. */
#define FERRY_PART_BYTES 256
/* Every target may hold this much, so that a slow one does not stop operations on the others. */
#define FERRY_TARGET_BYTES 65536

/* Called once, under the worker's lock, when an operation is complete at the origin. */
typedef struct ferry_rma_callback ferry_rma_callback_t;
struct ferry_rma_callback {
    void (*call)(ferry_rma_callback_t *callback, int error);
};

typedef struct ferry_rma_request {
    ferry_completion_t part_completion; /* for a part of FERRY_PART_BYTES */
    ucs_list_link_t in_requests;
    ferry_target_t *target;
    ferry_rma_callback_t *callback; /* if NULL, an error waits for the next synchronisation */
    uint64_t serial;
    size_t parts;
    int error;
    bool is_reported; /* its outcome is known already */
    bool is_staged;   /* the target copies each reply, so a part reserves its length too */
    ferry_layout_t result;
    ferry_cursor_t cursor;
    const ferry_gpu_t *result_device; /* of a get by rendezvous */
    uint64_t words[2]; /* the operand of a UCP atomic, and a result that nobody wants */
} ferry_rma_request_t;

static inline void ferry_target_reserve(ferry_target_t *target, size_t bytes)
{
    target->pending_bytes += bytes;
    target->window->rma->pending_bytes += bytes;
}

static inline void ferry_target_unreserve(ferry_target_t *target, size_t bytes)
{
    target->pending_bytes -= bytes;
    target->window->rma->pending_bytes -= bytes;
}

static inline bool ferry_target_has_room(const ferry_target_t *target)
{
    const ferry_rma_t *rma = target->window->rma;
    return target->pending_bytes < FERRY_TARGET_BYTES ||
           rma->pending_bytes < rma->settings.backlog_bytes;
}

int ferry_target_wait_room(ferry_target_t *target, const char *call);
/* Keeps the error for the next synchronisation. */
void ferry_target_fail(ferry_target_t *target, int error);
/* For a target whose peer will never answer. */
void ferry_target_fail_requests(ferry_target_t *target);

ferry_rma_request_t *ferry_rma_request_new(ferry_target_t *target, ferry_rma_callback_t *callback);
/* Ends a part, or the issuer's hold. */
void ferry_rma_request_release(ferry_rma_request_t *request, int error);
/* For an issuer that blocks: waits for the other parts, ends its hold and returns the outcome. */
int ferry_rma_request_wait(ferry_rma_request_t *request, const char *call);

static inline void ferry_rma_request_add_part(ferry_rma_request_t *request, size_t bytes)
{
    request->parts++;
    ferry_target_reserve(request->target, bytes);
}

#endif
