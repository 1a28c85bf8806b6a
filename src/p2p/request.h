/* A send or a receive. It is complete when nothing holds it any more: each parcel that has not
 * left holds it, and so does the answer or the data that it waits for. */
#ifndef FERRY_P2P_REQUEST_H
#define FERRY_P2P_REQUEST_H

#include "p2p/comm.h"

typedef enum ferry_stage {
    FERRY_STAGE_IDLE,      /* free, inactive or complete */
    FERRY_STAGE_POSTED,    /* a receive with no message yet */
    FERRY_STAGE_RECEIVING, /* matched, with data still to come */
    FERRY_STAGE_QUEUED,    /* a send that waits for its lane before it takes credit */
    FERRY_STAGE_OFFERED,   /* a send that the receiver has not matched, as far as we know */
    FERRY_STAGE_SENDING,   /* it waits only for its lane, or for the receiver's copy */
    FERRY_STAGE_FINISHING  /* done but for what must happen outside the lock */
} ferry_stage_t;

typedef struct ferry_request {
    ferry_host_request_t host;
    ferry_stage_t stage;
    unsigned holds;
    bool is_send;
    bool synchronous;
    bool buffered;
    bool awaits_peer; /* one of the holds is for the peer's answer or data */
    bool is_early_offer;
    bool orphaned; /* freed by its owner while active */
    unsigned send_flags;
    /* Kept from the host until the last hold ends: after any request's error, the host frees all
     * in the same call that show one, complete or not. */
    ucs_status_t failure;
    ferry_comm_t *comm;
    ferry_partner_t *partner; /* a receive's only once matched */
    ferry_posted_t posted;    /* its pattern holds the rank and tag of a send too */
    ferry_buffer_t buffer;
    void *copy;       /* of a send's data, which `buffer` then describes */
    size_t remaining; /* bytes that a receive still waits for */
    size_t cursor;    /* where the sink puts its next byte */
    ferry_done_t done;
    ferry_done_t direct_done;
    ferry_sink_t sink;
    union {
        ucs_list_link_t in_queued;
        ferry_deferred_t deferred;
    };
    ferry_host_packer_t packer;
} ferry_request_t;

static inline uint64_t ferry_request_id(const ferry_request_t *request)
{
    return (uintptr_t)request;
}

static inline ferry_request_t *ferry_request_by_id(uint64_t id)
{
    return (ferry_request_t *)(uintptr_t)id;
}

/* Afterwards the request belongs to its owner again, who may be another thread. */
static FERRY_ALWAYS_INLINE void ferry_request_finish(ferry_request_t *request)
{
    ferry_buffer_release(&request->buffer);
    if (FERRY_UNLIKELY(request->orphaned || ferry_host_has_callback(&request->host.base))) {
        request->stage = FERRY_STAGE_FINISHING;
        ferry_defer(&request->deferred, ferry_host_request_finish_later);
    } else {
        request->stage = FERRY_STAGE_IDLE;
        ferry_host_signal(&request->host.base);
    }
}

void ferry_request_free_copy(ferry_request_t *request);

static inline void ferry_request_release(ferry_request_t *request)
{
    if (--request->holds == 0) {
        if (FERRY_UNLIKELY(request->copy != NULL)) {
            ferry_request_free_copy(request);
        }
        if (FERRY_UNLIKELY(request->failure != UCS_OK)) {
            ferry_host_set_error(&request->host, request->failure);
            request->failure = UCS_OK;
        }
        ferry_request_finish(request);
    }
}

/* A hold that lasts until the parcel which is given this completion has left. */
static inline ferry_done_t *ferry_request_hold(ferry_request_t *request)
{
    request->holds++;
    return &request->done;
}

static inline void ferry_request_await_peer(ferry_request_t *request)
{
    request->awaits_peer = true;
    request->holds++;
    request->partner->sends_awaiting += request->is_send;
    ferry_p2p.sends_awaiting += request->is_send;
}

static inline void ferry_request_stop_awaiting(ferry_request_t *request)
{
    if (request->awaits_peer) {
        request->awaits_peer = false;
        request->partner->sends_awaiting -= request->is_send;
        ferry_p2p.sends_awaiting -= request->is_send;
        request->partner->early_offers_out -= request->is_early_offer;
        request->is_early_offer = false;
        ferry_request_release(request);
    }
}

/* Drops a hold of ferry_request_hold. */
void ferry_request_on_done(ferry_done_t *done, ucs_status_t status);
/* Records the error, and gives up on the peer. */
void ferry_request_fail(ferry_request_t *request, ucs_status_t status);

#endif
