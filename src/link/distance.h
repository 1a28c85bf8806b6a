/* How far a neighbour's core is, which sets the ring's eager limit.
 *
 * Between cores that share a cache, a pipeline through the ring beats cross-memory attach up to a
 * large size; between others it soon loses. hwloc cannot tell which it is for a virtual machine or
 * an unbound rank, and it changes as they move. So the reader writes a word of the ring for each
 * message that this matters to, and now and then the writer times its fetching of that word. */
#ifndef FERRY_LINK_DISTANCE_H
#define FERRY_LINK_DISTANCE_H

#include "link/ring_lane.h"

FERRY_INTERNAL void ferry_distance_measure(ferry_peer_t *peer);

/* In an exchange each rank makes both of the ring's copies, and none of them overlap. */
static inline size_t ferry_distance_exchange_limit(const ferry_peer_t *peer)
{
    return ferry_link.settings.ring_far_eager_limit / (peer->is_far ? 2 : 1);
}

static inline bool ferry_distance_matters(size_t size)
{
    return size > ferry_link.settings.ring_far_eager_limit / 2 &&
           size <= ferry_link.settings.ring_eager_limit && ferry_link.settings.ring_far_ns > 0;
}

/* On receiving a message. */
static inline void ferry_distance_echo(const ferry_peer_t *peer, size_t size)
{
    if (ferry_distance_matters(size) && peer->inlet != NULL) {
        ferry_ring_end_t *reader = &peer->inlet->reader;
        atomic_store_explicit(&reader->ring->echo, reader->next.slot, memory_order_relaxed);
    }
}

/* Before choosing how to send one. */
static inline void ferry_distance_review(ferry_peer_t *peer, size_t size)
{
    if (ferry_distance_matters(size) && peer->lane == FERRY_LANE_RING &&
        peer->outlet.ring != NULL && peer->attachable && peer->until_timing-- == 0) {
        ferry_distance_measure(peer);
    }
}

#endif
