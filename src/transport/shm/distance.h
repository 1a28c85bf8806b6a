/* How far a local peer's core is, which decides from what size it copies a message by itself.
 *
 * Between cores that share a cache, a pipeline through the ring beats cross-memory attach up to a
 * large size; between others it soon loses, by several times. hwloc cannot tell which it is for a
 * virtual machine or an unbound rank, and it changes as they move. So the reader writes a word of
 * the ring for each message that this matters to, and now and then the writer times its load of
 * that word.
 */
#ifndef FERRY_TRANSPORT_SHM_DISTANCE_H
#define FERRY_TRANSPORT_SHM_DISTANCE_H

#include "transport/shm/shm.h"

/* Sets the endpoint's two limits of the single copy. */
void ferry_shm_apply_distance(ferry_shm_ep_t *ep);
void ferry_shm_measure_distance(ferry_shm_ep_t *ep);

static inline bool ferry_shm_distance_matters(const ferry_peer_t *peer, size_t size)
{
    const ferry_config_t *config = &peer->worker->config;
    return size > config->ring_far_eager_limit / 2 && size <= config->ring_eager_limit &&
           config->ring_far_ns > 0;
}

/* On receiving an MPI message of this size. */
static inline void ferry_shm_echo(const ferry_peer_t *peer, size_t size)
{
    const ferry_ring_end_t *reader = peer->receive_ring;
    if (reader != NULL && ferry_shm_distance_matters(peer, size)) {
        atomic_store_explicit(&reader->ring->echo, reader->next.slot, memory_order_relaxed);
    }
}

/* Before choosing how to send one. */
static inline void ferry_shm_review_distance(ferry_peer_t *peer, size_t size)
{
    ferry_shm_ep_t *ep = (ferry_shm_ep_t *)peer->ep;
    if (peer->ep->kind == FERRY_EP_RING && peer->prefers_cma &&
        ferry_shm_distance_matters(peer, size) && ep->until_timing-- == 0) {
        ferry_shm_measure_distance(ep);
    }
}

#endif
