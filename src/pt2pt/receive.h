/* Starting a receive, probing, and matching the messages that arrive. */
#ifndef FERRY_PT2PT_RECEIVE_H
#define FERRY_PT2PT_RECEIVE_H

#include "pt2pt/message.h"
#include "transport/shm/shm.h"

void ferry_receive_init(ferry_worker_t *worker);
/* Starts the request with a message that is in no queue any more, and frees the message. */
FERRY_INTERNAL void ferry_recv_request_match(ferry_request_t *request, ferry_message_t *message);
/* Fails the request if its source has failed. */
FERRY_INTERNAL bool ferry_recv_request_refuse(ferry_request_t *request);
/* The oldest unexpected message that matches. If there is none, *status says whether one can come.
 */
FERRY_INTERNAL ferry_message_t *ferry_probe(ferry_comm_t *comm, ferry_pattern_t pattern,
                                            ucs_status_t *status);

/* A message is wanted. If the network may be what brings it, that has work under way. */
static FERRY_ALWAYS_INLINE void ferry_receive_expect(const ferry_comm_t *comm, int source)
{
    ferry_worker_t *worker = comm->pt2pt->worker;
    if (source == FERRY_ANY_SOURCE
            ? worker->endpoint_count > worker->ring_count
            : comm->procs[source] == NULL || comm->procs[source]->peer.receive_ring == NULL) {
        ferry_worker_expect_network(worker);
    }
}

/* The request's buffer is described. */
static FERRY_ALWAYS_INLINE void ferry_recv_request_start(ferry_request_t *request)
{
    ferry_comm_t *comm = request->comm;
    ferry_pt2pt_t *pt2pt = comm->pt2pt;
    ferry_message_t *message = ferry_message_find(comm, request->posted.pattern);
    if (message != NULL) {
        ferry_message_unqueue(comm, message);
        ferry_recv_request_match(request, message);
    } else if (FERRY_LIKELY(!pt2pt->a_peer_failed) || !ferry_recv_request_refuse(request)) {
        request->state = FERRY_REQUEST_POSTED;
        ferry_receive_expect(comm, request->posted.pattern.source);
        ferry_posted_append(&comm->posted, &request->posted);
        ferry_gauge_raise(&pt2pt->counters.posted);
    }
}

/* The short cut of a blocking receive that has just been started: if nothing else is under way, it
 * watches its source's ring alone for a moment. */
static FERRY_ALWAYS_INLINE void ferry_recv_request_spin(const ferry_request_t *request)
{
    const ferry_comm_t *comm = request->comm;
    ferry_pt2pt_t *pt2pt = comm->pt2pt;
    int source = request->posted.pattern.source;
    if (request->state == FERRY_REQUEST_POSTED && source != FERRY_ANY_SOURCE &&
        comm->procs[source] != NULL && pt2pt->counters.posted.depth == 1 &&
        pt2pt->sends_awaiting == 0) {
        ferry_shm_spin(pt2pt->worker, &comm->procs[source]->peer, sizeof(ferry_envelope_t),
                       request->buffer.size);
    }
}

/* It has no status of its own yet, so it gets the empty one. */
void ferry_recv_request_unpost(ferry_request_t *request);

#endif
