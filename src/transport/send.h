/* Sending active messages (core/am.h). What a transport cannot take at once waits in the peer's
 * pending queue, and leaves from later polls. */
#ifndef FERRY_TRANSPORT_SEND_H
#define FERRY_TRANSPORT_SEND_H

#include "transport/connect.h"

/* This struct, the header and *payload are copied. The memory that the payload describes must last
 * until the completion, which means that the message has left this process. */
typedef struct ferry_am {
    unsigned type;
    unsigned flags; /* FERRY_SEND_MAY_WAIT, FERRY_SEND_RNDV or FERRY_SEND_ON_BASE */
    const void *header;
    size_t header_size;
    const ferry_buffer_t *payload; /* may be NULL if length is 0 */
    size_t offset;
    size_t length;
    ferry_completion_t *completion; /* may be NULL */
} ferry_am_t;

/* Connects if need be. A failure goes to the completion. */
FERRY_INTERNAL void ferry_send(ferry_peer_t *peer, const ferry_am_t *am);
/* A message that is all header, and may pass those before it. */
FERRY_INTERNAL void ferry_send_urgent(ferry_peer_t *peer, unsigned type, const void *header,
                                      size_t header_size);
/* `refill` is called once, from a poll that has emptied the pending queue. */
FERRY_INTERNAL void ferry_send_when_drained(ferry_peer_t *peer, void (*refill)(ferry_peer_t *));
FERRY_INTERNAL void ferry_send_push_slow(ferry_peer_t *peer);
/* One turn of a wait for the peer to make room, which began at `start` in ferry_cycles. False,
 * having done nothing, once that has taken long enough. */
bool ferry_send_poll_briefly(ferry_peer_t *peer, uint64_t start);

/* A message that is all header. */
static inline void ferry_send_header(ferry_peer_t *peer, unsigned type, const void *header,
                                     size_t header_size, ferry_completion_t *completion)
{
    ferry_send(peer, &(ferry_am_t){.type = type,
                                   .header = header,
                                   .header_size = header_size,
                                   .completion = completion});
}

/* Whether a message sent now would be next, and take a single fragment. */
static inline bool ferry_is_one_fragment(ferry_peer_t *peer, size_t header_size, size_t length)
{
    const ferry_ep_t *ep = peer->ep;
    return length <= (header_size <= FERRY_SHORT_HEADER ? ep->max_fragment_after_envelope
                                                        : ep->max_fragment) &&
           ucs_list_is_empty(&peer->pending);
}

/* Whether something for the peer would stay here until this process polls again. */
static inline bool ferry_has_unsent(ferry_peer_t *peer)
{
    return (!ucs_list_is_empty(&peer->pending) && !peer->is_holding) || peer->refill != NULL ||
           (peer->base->outstanding > 0 && (peer->base->flags & FERRY_EP_NEEDS_PROGRESS));
}

/* For the end of a nonblocking send, after which the program may compute for long. If the transport
 * was full, it polls for a moment: a peer that is reading soon makes room. Not for handlers. */
static inline void ferry_send_push(ferry_peer_t *peer)
{
    if (FERRY_UNLIKELY(ferry_has_unsent(peer))) {
        ferry_send_push_slow(peer);
    }
}

/* Polls for a moment until the transport has room for this payload. False if it stays too full for
 * that, and would take a header. Not for handlers. */
static inline bool ferry_send_await_room(ferry_peer_t *peer, size_t length)
{
    return peer->ep->ops->await_room == NULL || peer->ep->ops->await_room(peer->ep, length);
}

/* For the transports, after something has left. */
static inline void ferry_send_review_pace(ferry_peer_t *peer)
{
    peer->is_slow = peer->is_slow && ferry_has_unsent(peer);
}

#endif
