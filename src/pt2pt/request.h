/* A send or a receive. It is complete when its last reference goes: each active message that has
 * not left holds one, and so does the answer or the data that it waits for. */
#ifndef FERRY_PT2PT_REQUEST_H
#define FERRY_PT2PT_REQUEST_H

#include "pt2pt/comm.h"

typedef enum ferry_request_state {
    FERRY_REQUEST_IDLE,       /* free, inactive or complete */
    FERRY_REQUEST_COMPLETING, /* complete, but for what the host has deferred */
    FERRY_REQUEST_POSTED,     /* a receive with no message yet */
    FERRY_REQUEST_RECEIVING,  /* matched, with data still to come */
    FERRY_REQUEST_QUEUED,     /* a send that waits for its transport before it takes credit */
    FERRY_REQUEST_UNMATCHED,  /* a send that waits for its receive, as far as we know */
    FERRY_REQUEST_SENDING     /* it waits only for its transport, or for the receiver's copy */
} ferry_request_state_t;

/* MPI_Status */
typedef struct ferry_status {
    ferry_pattern_t envelope;
    size_t size;
    ucs_status_t error;
    bool cancelled;
} ferry_status_t;

typedef struct ferry_request ferry_request_t;
struct ferry_request {
    ferry_posted_t posted; /* its pattern holds the rank and tag of a send too */
    ferry_comm_t *comm;
    /* The host's. It runs under the lock, after which the request is its owner's again. */
    void (*complete)(ferry_request_t *request);
    ferry_request_state_t state;
    bool is_send;
    bool free_called; /* it has no owner, so `complete` must free it */
    bool is_persistent;
    bool is_synchronous;
    ferry_status_t status;
    ferry_buffer_t buffer;

    ferry_proc_t *proc; /* a receive's only once matched */
    unsigned refcount;
    unsigned send_flags; /* FERRY_SEND_MAY_WAIT, unless its caller blocks */
    bool awaits_peer;    /* one of the references is for the peer's answer or data */
    bool is_eager_rts;
    void *copy;       /* of a send's data, which `buffer` then describes */
    size_t remaining; /* bytes that a receive still waits for */
    size_t offset;    /* where the sink puts its next byte */
    ferry_completion_t completion;
    ferry_completion_t rget_completion;
    ferry_sink_t sink;
    ucs_list_link_t in_queued;
};

/* For the host's construct_request. */
FERRY_INTERNAL void ferry_request_construct(ferry_request_t *request,
                                            void (*complete)(ferry_request_t *));

/* An idle receive, until it is told otherwise; or NULL when out of memory. */
static FERRY_ALWAYS_INLINE ferry_request_t *ferry_request_get(ferry_comm_t *comm, int rank, int tag)
{
    ferry_request_t *request = ferry_pool_get(&comm->pt2pt->requests);
    if (FERRY_LIKELY(request != NULL)) {
        /* As one store, since it is loaded as one: a load that spans two earlier stores stalls. */
        ferry_pattern_t pattern = {rank, tag};
        uint64_t word;
        memcpy(&word, &pattern, sizeof(word));
        __asm__("" : "+r"(word));
        memcpy(&request->posted.pattern, &word, sizeof(word));
        request->comm = comm;
        request->is_send = false;
        request->free_called = false;
        request->is_persistent = false;
        request->is_synchronous = false;
    }
    return request;
}

/* The one that ferry_request_get will return next, or NULL. */
static inline ferry_request_t *ferry_request_peek(const ferry_pt2pt_t *pt2pt)
{
    return ferry_pool_peek(&pt2pt->requests);
}

static inline void ferry_request_put(ferry_pt2pt_t *pt2pt, ferry_request_t *request)
{
    ferry_pool_put(&pt2pt->requests, request);
}

/* The request after this one (NULL for the first), active or not; NULL at the end. */
static inline ferry_request_t *ferry_request_next(ferry_pt2pt_t *pt2pt, ferry_request_t *request)
{
    return ferry_pool_next(&pt2pt->requests, request);
}

static inline bool ferry_request_is_active(const ferry_request_t *request)
{
    return request->state > FERRY_REQUEST_COMPLETING;
}

/* The rest is for src/pt2pt. */

static inline uint64_t ferry_request_id(const ferry_request_t *request)
{
    return (uintptr_t)request;
}

static inline ferry_request_t *ferry_request_by_id(uint64_t id)
{
    return (ferry_request_t *)(uintptr_t)id;
}

/* Its buffer has been released. */
static FERRY_ALWAYS_INLINE void ferry_request_complete(ferry_request_t *request)
{
    request->state = FERRY_REQUEST_IDLE;
    request->complete(request);
}

void ferry_request_release(ferry_request_t *request);

/* A reference that lasts until the active message which is given this completion has left. */
static inline ferry_completion_t *ferry_request_hold(ferry_request_t *request)
{
    request->refcount++;
    return &request->completion;
}

void ferry_request_await_peer(ferry_request_t *request);
void ferry_request_stop_awaiting(ferry_request_t *request);
/* Records the error, and gives up on the peer. */
void ferry_request_fail(ferry_request_t *request, ucs_status_t status);
/* So many more bytes are in a receive's buffer. */
void ferry_request_advance(ferry_request_t *request, size_t length);
/* What a receive's sink does. */
void ferry_request_unpack(ferry_request_t *request, const void *data, size_t length);

#endif
