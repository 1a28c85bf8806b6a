/* The transport between busy peers on one node: a ring (transport/shm/ring.h) in each direction.
 * It is the common one, so its send and its poll are inline here. */
#ifndef FERRY_TRANSPORT_SHM_SHM_H
#define FERRY_TRANSPORT_SHM_SHM_H

#include "transport/send.h"
#include "transport/shm/ring.h"

/* About a microsecond. */
#define FERRY_SHM_SPINS 2048
#define FERRY_SHM_MAX_SPIN_PAYLOAD 512

typedef struct ferry_shm_ep {
    ferry_ep_t super;

    /* The peer's ring, which we write */
    ferry_ring_end_t writer;
    uint32_t gave_up_at; /* 1 + the reader's slot when await_room last failed */
    uint32_t last_echo;  /* transport/shm/distance.h */
    uint8_t until_timing;
    uint8_t far_votes;
    bool must_detach;
    struct ferry_ring_key *key; /* from FERRY_AM_RING_ATTACH until that is done */
    void *attachment;

    /* Our ring, which it writes */
    ferry_ring_end_t reader;
    ucs_list_link_t in_polled;
    bool was_empty; /* at the last poll */
    bool must_allocate;
    bool is_recalled;
    unsigned idle_ticks;
    uint32_t slot_at_tick;
    struct ferry_ring_segment *segment;

    ferry_callback_t setup;
} ferry_shm_ep_t;

typedef struct ferry_shm_iface {
    ferry_iface_t super;
    ucs_list_link_t polled; /* endpoints whose peer has started to write */
    ferry_callback_t progress;
    ferry_observer_t observer;
    ucs_list_link_t segments;
    size_t allocated; /* of ring_budget */
    bool has_warned;
} ferry_shm_iface_t;

extern FERRY_INTERNAL const ferry_transport_ops_t ferry_shm_transport;

/* NULL unless sends to the peer take its ring. */
static inline ferry_ring_end_t *ferry_shm_send_ring(const ferry_peer_t *peer)
{
    return peer->ep->kind == FERRY_EP_RING ? &((ferry_shm_ep_t *)peer->ep)->writer : NULL;
}

/* doorbell.c. The first follows ferry_shm_setup_init. */
void ferry_shm_doorbell_init(ferry_shm_iface_t *iface);
FERRY_INTERNAL void ferry_shm_ring_doorbell(ferry_ep_t *ep);

/* After each fragment. */
static FERRY_ALWAYS_INLINE void ferry_shm_wake_reader(ferry_ep_t *ep)
{
    const ferry_ring_t *ring = ((ferry_shm_ep_t *)ep)->writer.ring;
    atomic_signal_fence(memory_order_seq_cst);
    if (FERRY_UNLIKELY(atomic_load_explicit(&ring->is_armed, memory_order_relaxed))) {
        ferry_shm_ring_doorbell(ep);
    }
}

static FERRY_ALWAYS_INLINE ucs_status_t ferry_shm_send(ferry_ep_t *ep, unsigned type,
                                                       const void *header, size_t header_size,
                                                       const void *data, size_t length)
{
    ferry_ring_end_t *writer = &((ferry_shm_ep_t *)ep)->writer;
    char *payload = ferry_ring_reserve(writer, header_size, length);
    if (FERRY_UNLIKELY(payload == NULL)) {
        return UCS_ERR_NO_RESOURCE;
    }
    ferry_copy(payload, data, length);
    ferry_ring_publish(writer, type, header, header_size, length);
    ferry_shm_wake_reader(ep);
    return UCS_OK;
}

/* The send_immediate of the peer's transport, whichever that is, if the message is next and fits.
 */
static FERRY_ALWAYS_INLINE ucs_status_t ferry_send_immediate(ferry_peer_t *peer, unsigned type,
                                                             unsigned flags, const void *header,
                                                             size_t header_size, const void *data,
                                                             size_t length,
                                                             ferry_completion_t *completion)
{
    ferry_ep_t *ep = peer->ep;
    if (FERRY_UNLIKELY(!ferry_is_one_fragment(peer, header_size, length))) {
        return UCS_ERR_NO_RESOURCE;
    }
    if (FERRY_LIKELY(ep->kind == FERRY_EP_RING)) {
        return ferry_shm_send(ep, type, header, header_size, data, length);
    }
    if (FERRY_UNLIKELY(peer->status != UCS_OK)) {
        return UCS_ERR_NO_RESOURCE;
    }
    if (header_size == sizeof(ferry_short_header_t) && length < ep->short_limit) {
        ferry_short_header_t words;
        memcpy(&words, header, sizeof(words));
        return ep->ops->send_short(ep, type, words, data, length) ? UCS_OK : UCS_ERR_NO_RESOURCE;
    }
    return ep->ops->send_immediate(ep, type, flags, header, header_size, data, length, completion);
}

/* Dispatches up to `limit` fragments from the peer's receive_ring. */
static FERRY_ALWAYS_INLINE unsigned ferry_shm_poll(ferry_worker_t *worker, ferry_peer_t *peer,
                                                   ferry_ring_end_t *reader, unsigned limit)
{
    unsigned fragments = 0;
    const ferry_slot_t *slot;
    while (fragments < limit && (slot = ferry_ring_peek(reader)) != NULL) {
        ferry_worker_dispatch(worker, peer, slot->type, slot->body,
                              ferry_ring_payload(reader, slot), slot->length);
        ferry_ring_consume(reader);
        fragments++;
    }
    return fragments;
}

/* Waits a moment for the peer's next fragment, and dispatches it, if the worker has nothing under
 * way that this would neglect. `length` is that of the payload, as far as the caller can guess. */
static FERRY_ALWAYS_INLINE void ferry_shm_spin(ferry_worker_t *worker, ferry_peer_t *peer,
                                               size_t header_size, size_t length)
{
    ferry_ring_end_t *reader = peer->receive_ring;
    if (reader == NULL || length > FERRY_SHM_MAX_SPIN_PAYLOAD || worker->threaded ||
        worker->network_polls_due > 0 || !ucs_list_is_empty(&worker->scheduled) ||
        ferry_worker_host_is_due(worker)) {
        return;
    }
    /* A few lines of the data area cross between the cores beside the slot, not after it, if we ask
     * for them. */
    size_t prefetched = header_size + length > FERRY_MAX_HEADER ? length : 0;
    uint32_t after;
    const char *payload = ferry_ring_place(reader, prefetched, &after);
    unsigned spins = 0;
    do {
        for (size_t at = 0; at < prefetched; at += FERRY_CACHE_LINE) {
            __builtin_prefetch(payload + at);
        }
    } while (ferry_shm_poll(worker, peer, reader, 1) == 0 && ++spins < FERRY_SHM_SPINS);
}

#endif
