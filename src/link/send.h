/* Sending parcels (link/frame.h). What a lane cannot take at once waits in the peer's backlog. */
#ifndef FERRY_LINK_SEND_H
#define FERRY_LINK_SEND_H

#include "datatype/buffer.h"
#include "link/peer.h"

enum {
    /* Part of a burst: on UCP it may wait for the next poll, to share a packet with others. */
    FERRY_SEND_MAY_WAIT = 1 << 0,
    /* The payload, not empty and suiting bulk, stays here until the peer fetches it (link/bulk.h).
     * Only if peer->takes_bulk. It keeps its place among other parcels only if peer->lane is not
     * the ring when it is sent. */
    FERRY_SEND_BULK = 1 << 1,
    /* For src/link alone: the parcel after which frames go to the ring, or before which they
     * stop going there. */
    FERRY_SEND_OPENS_RING = 1 << 2,
    FERRY_SEND_CLOSES_RING = 1 << 3
};

/* The parcel, its header and *payload are copied. The memory that the payload describes must last
 * until `done`, which means that the parcel has left this process. */
typedef struct ferry_parcel {
    unsigned kind;
    unsigned flags;
    const void *header;
    size_t header_size;
    const ferry_buffer_t *payload; /* may be NULL if length is 0 */
    size_t offset;
    size_t length;
    ferry_done_t *done; /* may be NULL */
} ferry_parcel_t;

/* Connects if need be. A failure goes to `done`. */
FERRY_INTERNAL void ferry_send(ferry_peer_t *peer, const ferry_parcel_t *parcel);

/* A parcel that is all header, and may pass those before it. */
FERRY_INTERNAL void ferry_send_urgent(ferry_peer_t *peer, unsigned kind, const void *header,
                                      size_t header_size);
/* `refill` is called once, from a poll. */
FERRY_INTERNAL void ferry_send_when_drained(ferry_peer_t *peer, void (*refill)(ferry_peer_t *));
/* Polls for a moment until the peer's ring has room for this payload. False if the ring stays too
 * full for it, and would take a header. Not for handlers. */
FERRY_INTERNAL bool ferry_send_await_room(ferry_peer_t *peer, size_t length);
FERRY_INTERNAL void ferry_send_push_slow(ferry_peer_t *peer);

/* Whether something for the peer would stay here until this process polls again. A network card
 * needs no poll for what it has been given, and takes a round trip to complete it. */
static inline bool ferry_has_unsent(ferry_peer_t *peer)
{
    return (!ucs_list_is_empty(&peer->backlog) && peer->held_bytes == 0) || peer->refill != NULL ||
           (peer->flight_count > 0 && (peer->shares_memory || peer->ucp_lane == FERRY_LANE_TCP));
}

/* For the end of a nonblocking send, after which the program may compute for long. If the lane was
 * full, it polls for a moment: a peer that is reading soon makes room. Not for handlers. */
static inline void ferry_send_push(ferry_peer_t *peer)
{
    if (FERRY_UNLIKELY(ferry_has_unsent(peer))) {
        ferry_send_push_slow(peer);
    }
}

/* For src/link alone, after something has left. */
static inline void ferry_send_review_pace(ferry_peer_t *peer)
{
    peer->is_slow = peer->is_slow && ferry_has_unsent(peer);
}

FERRY_INTERNAL bool ferry_am_send_now(ferry_peer_t *peer, unsigned kind, unsigned flags,
                                      const void *header, size_t header_size, const void *data,
                                      size_t length);

/* Whether a parcel sent now would be next, and take a single frame. */
static inline bool ferry_is_one_frame(ferry_peer_t *peer, size_t length)
{
    return length <= peer->fragment && ucs_list_is_empty(&peer->backlog);
}

/* Writes a parcel of one frame to the peer's ring, unless that is full. */
static FERRY_ALWAYS_INLINE bool ferry_ring_send_now(ferry_peer_t *peer, unsigned kind,
                                                    const void *header, size_t header_size,
                                                    const void *data, size_t length)
{
    char *payload = ferry_ring_reserve(&peer->outlet, header_size, length);
    if (FERRY_UNLIKELY(payload == NULL)) {
        return false;
    }
    ferry_copy(payload, data, length);
    ferry_ring_publish(&peer->outlet, kind, header, header_size, length);
    return true;
}

/* Sends a small parcel if it can leave this instant, and otherwise does nothing. */
static FERRY_ALWAYS_INLINE bool ferry_send_now(ferry_peer_t *peer, unsigned kind, unsigned flags,
                                               const void *header, size_t header_size,
                                               const void *data, size_t length)
{
    if (FERRY_UNLIKELY(!ferry_is_one_frame(peer, length))) {
        return false;
    }
    return peer->outlet.ring == NULL
               ? ferry_am_send_now(peer, kind, flags, header, header_size, data, length)
               : ferry_ring_send_now(peer, kind, header, header_size, data, length);
}

typedef enum ferry_lent {
    FERRY_NOT_SENT,
    FERRY_GONE,
    FERRY_IN_FLIGHT /* ferry_am_adopt must follow, before anything else is sent or polled */
} ferry_lent_t;

static inline bool ferry_am_can_lend(ferry_peer_t *peer, size_t length)
{
    return peer->outlet.ring == NULL && peer->status == UCS_OK && ferry_is_one_frame(peer, length);
}

/* For one contiguous frame that UCP will probably, but not surely, be done with at once. The
 * caller needs a completion only if it is not. It has written the header to
 * ferry_link.lent_header. */
FERRY_INTERNAL ferry_lent_t ferry_am_lend(ferry_peer_t *peer, unsigned kind, unsigned flags,
                                          size_t header_size, const void *data, size_t length);
FERRY_INTERNAL void ferry_am_adopt(ferry_peer_t *peer, ferry_done_t *done);

/* A parcel that is all header. */
static inline void ferry_send_header(ferry_peer_t *peer, unsigned kind, const void *header,
                                     size_t header_size, ferry_done_t *done)
{
    ferry_send(peer, &(ferry_parcel_t){
                         .kind = kind, .header = header, .header_size = header_size, .done = done});
}

#endif
