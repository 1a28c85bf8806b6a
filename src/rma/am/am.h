/* The am back end: the origin sends active messages, and the target applies them from inside any
 * MPI call.
 *
 * The origin cuts an operation into fragments. Each is complete in itself and sized for the
 * transport, so the target applies it straight from the receive buffer and keeps no state for it,
 * and a datatype of any size costs it no memory. A cookie is an address in the origin, which the
 * target hands back. */
#ifndef FERRY_RMA_AM_AM_H
#define FERRY_RMA_AM_AM_H

#include "rma/lock.h"
#include "rma/operation.h"
#include "transport/shm/shm.h"

extern const ferry_backend_t ferry_rma_am_backend;

enum {
    FERRY_RMA_AM_OP = FERRY_AM_RMA,
    FERRY_RMA_AM_CONTROL,
    FERRY_RMA_AM_REPLY,
    FERRY_RMA_AM_RNDV_PUT, /* rndv.c */
    FERRY_RMA_AM_RNDV_GET,
    FERRY_RMA_AM_RNDV_REPLY,
    FERRY_RMA_AM_END /* another back end's types may start here */
};

/* An operand this small is copied if it cannot leave at once; a larger one is read in place. */
#define FERRY_RMA_AM_BCOPY_BYTES 1024
#define FERRY_RMA_AM_MAX_RUNS 256

enum {
    FERRY_RMA_AM_FETCH = 1 << 0,     /* the cookie is a request, and not a target */
    FERRY_RMA_AM_WANTS_ACK = 1 << 1, /* once it has been applied */
    FERRY_RMA_AM_STRIDED = 1 << 2
};

/* A fragment of an operation. Sizes are in bytes.
 *
 *   | window 4 | update 4 | cookie 8 | offset 8 | length 4 | run_count, flags, local_rank 4 |
 *   | block 8 | stride 8 |    only with FERRY_RMA_AM_STRIDED
 *
 * The payload is `run_count` runs, if the header cannot describe the memory, and the operand. */
typedef struct ferry_op_header {
    uint32_t window;
    ferry_update_t update;
    uint64_t cookie;
    uint64_t offset;
    uint32_t length; /* 0 only asks whether the runs are attached */
    uint32_t run_count : 9;
    uint32_t flags : 3;
    uint32_t local_rank : 20; /* the origin's, for rma/shm/cma.h */

    uint64_t block;
    int64_t stride;
} ferry_op_header_t;

typedef enum ferry_control_kind {
    FERRY_CONTROL_FLUSH,  /* gets FERRY_REPLY_ACK */
    FERRY_CONTROL_LOCK,   /* gets FERRY_REPLY_GRANT */
    FERRY_CONTROL_UNLOCK, /* gets FERRY_REPLY_ACK */
    FERRY_CONTROL_WAKEUP, /* the owner should look at its lock queue */
    FERRY_CONTROL_POST,
    FERRY_CONTROL_COMPLETE
} ferry_control_kind_t;

/*   | cookie 8 | window 4 | rank 4 | kind 4 | exclusive 4 |    and no payload */
typedef struct ferry_control_header {
    uint64_t cookie; /* a target */
    uint32_t window;
    int32_t rank; /* the origin's */
    uint32_t kind;
    uint32_t exclusive;
} ferry_control_header_t;

typedef enum ferry_reply_kind {
    FERRY_REPLY_ACK,
    FERRY_REPLY_DATA,  /* counts as an acknowledgement too; its cookie alone is a request */
    FERRY_REPLY_ERROR, /* of a fragment that wanted no reply */
    FERRY_REPLY_GRANT,
    FERRY_REPLY_LOCK_USERS /* a ferry_lock_users_t, for a rank that still waits for its grant */
} ferry_reply_kind_t;

/*   | cookie 8 | length 4 | kind 2 | error 2 |    then `length` bytes, unless it has an error */
typedef struct ferry_reply_header {
    uint64_t cookie;
    uint32_t length;
    uint16_t kind;
    uint16_t error;
} ferry_reply_header_t;

static inline size_t ferry_op_header_size(const ferry_op_header_t *header)
{
    return header->flags & FERRY_RMA_AM_STRIDED ? sizeof(*header)
                                                : offsetof(ferry_op_header_t, block);
}

/* The target's memory, for a fragment that has no runs. */
static inline void ferry_op_header_layout(const ferry_op_header_t *header, ferry_layout_t *layout)
{
    if (header->flags & FERRY_RMA_AM_STRIDED) {
        ferry_layout_init_run(
            layout, header->offset,
            (ferry_run_t){0, header->block, header->length / header->block, header->stride});
    } else {
        ferry_layout_init(layout, header->offset, header->length);
    }
}

/* am.c: sending and reassembly */

/* A payload of our own, freed when it has left. */
typedef struct ferry_bounce {
    ferry_completion_t completion;
    ferry_target_t *target; /* whose bytes it reserves, or NULL */
    size_t size;
    char bytes[];
} ferry_bounce_t;

ferry_bounce_t *ferry_bounce_new(ferry_target_t *target, size_t size);
/* The data must last until `completion`, which may be NULL. */
void ferry_rma_am_send_zcopy(ferry_peer_t *peer, unsigned type, unsigned flags, const void *header,
                             size_t header_size, const void *data, size_t length,
                             ferry_completion_t *completion);

/* The data may be reused at once. `target` is for ferry_bounce_new. */
static FERRY_ALWAYS_INLINE void ferry_rma_am_send(ferry_peer_t *peer, ferry_target_t *target,
                                                  unsigned type, unsigned flags, const void *header,
                                                  size_t header_size, const void *data,
                                                  size_t length)
{
    if (ferry_send_immediate(peer, type, flags, header, header_size, data, length, NULL) !=
        UCS_OK) {
        ferry_bounce_t *bounce = ferry_bounce_new(target, length);
        ferry_copy(bounce->bytes, data, length);
        ferry_rma_am_send_zcopy(peer, type, flags, header, header_size, bounce->bytes, length,
                                &bounce->completion);
    }
}

/* To a connected target. */
void ferry_rma_am_send_control(ferry_target_t *target, ferry_control_kind_t kind, bool exclusive);
/* The same for any target, and it does not wait for a later poll to leave. */
int ferry_rma_am_notify(ferry_target_t *target, ferry_control_kind_t kind);
void ferry_rma_am_reply(ferry_peer_t *peer, uint64_t cookie, ferry_reply_kind_t kind, int error);

/* A message that was sized for one transport may come in several fragments of another. This
 * collects the rest of it, then calls the handler again with all `total` bytes. */
void ferry_rma_am_reassemble(ferry_peer_t *peer, ferry_am_handler_t *handler, const void *header,
                             size_t header_size, const void *data, size_t length, size_t total);

/* For a handler, with its arguments. False if the reply is to be dropped, or is not whole yet. */
static inline bool ferry_reply_read(ferry_reply_header_t *reply, ferry_am_handler_t *handler,
                                    ferry_peer_t *peer, const void *wire, const void *data,
                                    size_t length)
{
    memcpy(reply, wire, sizeof(*reply));
    if (FERRY_UNLIKELY(length < reply->length && reply->error == FERRY_RMA_OK)) {
        ferry_rma_am_reassemble(peer, handler, wire, sizeof(*reply), data, length, reply->length);
        return false;
    }
    return !peer->worker->rma->is_closed;
}

typedef struct ferry_rma_am {
    ucs_list_link_t reassemblies;
    ucs_list_link_t lock_queues; /* those that are not empty */
    ferry_callback_t progress_queues;
} ferry_rma_am_t;

static inline ferry_rma_am_t *ferry_rma_am(const ferry_rma_t *rma)
{
    return rma->contexts[ferry_backend_index(rma, &ferry_rma_am_backend)];
}

/* Entries of the table, which other back ends fall back on. */
int ferry_rma_am_access(ferry_target_t *target, ferry_operation_t *operation);
int ferry_rma_am_access_device(ferry_target_t *target, ferry_operation_t *operation);
bool ferry_rma_am_access_short(ferry_target_t *target, size_t offset, ferry_update_t update,
                               const void *operand, void *result, size_t length);
int ferry_rma_am_check_attached(ferry_target_t *target, const ferry_operation_t *operation);
void ferry_rma_am_flush_start(ferry_target_t *target, ferry_flush_scope_t scope);
int ferry_rma_am_lock(ferry_lock_request_t *request);
int ferry_rma_am_unlock(ferry_target_t *target, bool exclusive, const char *call);
int ferry_rma_am_post(ferry_target_t *target);
int ferry_rma_am_complete(ferry_target_t *target);

/* origin.c. Both are for a connected target. The second sends a fragment that has no runs, and
 * never waits. */
int ferry_rma_am_send_remainder(ferry_target_t *target, ferry_operation_t *operation,
                                ferry_remainder_t *remainder);
void ferry_rma_am_send_short(ferry_target_t *target, ferry_op_header_t *header, const void *operand,
                             void *result);
ferry_am_handler_t ferry_rma_am_on_reply;

/* target.c */
ferry_am_handler_t ferry_rma_am_on_op;
ferry_am_handler_t ferry_rma_am_on_control;

/* rndv.c */
ferry_am_handler_t ferry_rma_am_on_rndv_put;
ferry_am_handler_t ferry_rma_am_on_rndv_get;
ferry_am_handler_t ferry_rma_am_on_rndv_reply;

/* lock.c: the owner of an epoch lock queues for the ranks that cannot map its control block. */
void ferry_lock_queue_create(ferry_window_t *window);
void ferry_lock_queue_destroy(ferry_window_t *window);
void ferry_lock_queue_add(ferry_window_t *window, ferry_peer_t *peer,
                          const ferry_control_header_t *header);
/* Grants the lock to the ranks whose turn has come; after a failure, refuses the others. */
void ferry_lock_queue_progress(ferry_window_t *window);
/* Does that for every queue, and tells the ranks in one that stands still who is in their way. */
void ferry_lock_queues_tick(ferry_rma_t *rma);
/* While there is a queue, the first schedules the second, which the helper's timer then runs. */
void ferry_lock_queues_arm(ferry_rma_t *rma);
unsigned ferry_lock_queues_progress(ferry_callback_t *callback);
/* At an origin: has the owner look at its queue. */
void ferry_lock_queue_wake(ferry_target_t *target);
/* ferry_lock_request_idle, for a lock that may have such a queue. */
int64_t ferry_lock_queue_idle(ferry_lock_request_t *request);

#endif
