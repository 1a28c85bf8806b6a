/* Starting a receive, and matching the messages that arrive. */
#ifndef FERRY_P2P_RECEIVE_H
#define FERRY_P2P_RECEIVE_H

#include "p2p/credit.h"
#include "p2p/message.h"
#include "p2p/wire.h"

void ferry_receive_listen(void);
/* Gives the request a message that is in no queue any more, and frees the message. */
void ferry_receive_message(ferry_request_t *request, ferry_message_t *message);
/* Fails the request if its source has failed. */
bool ferry_receive_refuse_failed(ferry_request_t *request);
/* The request's sink. */
void ferry_receive_take(ferry_sink_t *sink, const void *data, size_t length);

/* A message is wanted. If UCP may be what brings it, UCP has work under way. */
static FERRY_ALWAYS_INLINE void ferry_receive_expect(const ferry_comm_t *comm, int source)
{
    const ferry_partner_t *partner = source == FERRY_ANY_SOURCE ? NULL : comm->partners[source];
    if (source == FERRY_ANY_SOURCE ? ferry_link.endpoint_count > ferry_link.ring_count
                                   : partner == NULL || partner->peer.inlet == NULL) {
        ferry_link_expect_ucp();
    }
}

/* The request's buffer is described. */
static FERRY_ALWAYS_INLINE void ferry_receive_start(ferry_request_t *request)
{
    ferry_comm_t *comm = request->comm;
    ferry_message_t *message = ferry_message_find(comm, request->posted.pattern);
    if (message != NULL) {
        ferry_message_unqueue(comm, message);
        ferry_receive_message(request, message);
    } else if (FERRY_LIKELY(!ferry_p2p.a_peer_failed) || !ferry_receive_refuse_failed(request)) {
        request->stage = FERRY_STAGE_POSTED;
        ferry_receive_expect(comm, request->posted.pattern.source);
        ferry_posted_append(&comm->posted, &request->posted);
        ferry_gauge_raise(&ferry_counters.posted);
    }
}

static inline void ferry_receive_unpost(ferry_request_t *request)
{
    ferry_posted_remove(&request->comm->posted, &request->posted);
    ferry_counters.posted.depth--;
}

/* So many more bytes are in the buffer. */
static inline void ferry_receive_advance(ferry_request_t *request, size_t length)
{
    request->remaining -= length;
    if (request->remaining == 0) {
        ferry_request_stop_awaiting(request);
    }
}

#endif
