/* A whole blocking receive with no request, if a short message is about to come for it. Otherwise
 * it does nothing. For contiguous buffers and one thread. */
#ifndef FERRY_P2P_RECEIVE_AT_ONCE_H
#define FERRY_P2P_RECEIVE_AT_ONCE_H

#include "link/stare.h"
#include "p2p/receive.h"

/* A few microseconds, or a round trip over a fast network. */
#define FERRY_WAITER_POLLS 256
/* A longer message would come as several frames, and be copied twice for want of a request. */
#define FERRY_WAITER_MAX_SIZE 4096

/* Once served, `pattern` and `size` are the message's. */
typedef struct ferry_waiter {
    ferry_comm_t *comm;
    ferry_pattern_t pattern;
    void *data;
    size_t size;
} ferry_waiter_t;

/* The receive that polls right now. Its comm is NULL if there is none, or once it is served. */
extern ferry_waiter_t ferry_waiter;

/* For a short message that no posted receive wants. Behind an unexpected one it must queue. */
static FERRY_ALWAYS_INLINE bool ferry_waiter_take(ferry_waiter_t *waiter, ferry_pattern_t envelope,
                                                  const void *data, size_t size)
{
    if (size > waiter->size || !ferry_pattern_matches(waiter->pattern, envelope) ||
        !ucs_list_is_empty(&waiter->comm->unexpected.order)) {
        return false;
    }
    waiter->comm = NULL;
    waiter->pattern = envelope;
    waiter->size = size;
    ferry_copy(waiter->data, data, size);
    return true;
}

/* Watches one ring and nothing else. */
static FERRY_ALWAYS_INLINE bool ferry_waiter_stare(ferry_waiter_t *waiter, ferry_partner_t *partner)
{
    ferry_ring_end_t *reader = &partner->peer.inlet->reader;
    const ferry_slot_t *slot = ferry_stare(&partner->peer, sizeof(ferry_envelope_t), waiter->size);
    if (slot == NULL) {
        return false;
    }
    ferry_envelope_t wire = ferry_envelope_read(slot->body);
    ferry_ring_end_t after = *reader;
    if (slot->kind != FERRY_P2P_SHORT ||
        ferry_comm_of_known_sender(&partner->peer, wire) != waiter->comm ||
        !ferry_waiter_take(waiter, (ferry_pattern_t){wire.source, wire.tag},
                           ferry_ring_payload(&after, slot), slot->length)) {
        return false;
    }
    reader->next.byte = after.next.byte;
    ferry_ring_consume(reader);
    ferry_link.frames_heard[FERRY_P2P_SHORT / FERRY_KINDS_PER_BLOCK]++;
    return true;
}

static FERRY_ALWAYS_INLINE bool ferry_waiter_poll(ferry_waiter_t *waiter)
{
    ferry_comm_t *comm = waiter->comm;
    ferry_waiter = *waiter;
    for (unsigned polls = 0; polls < FERRY_WAITER_POLLS; polls++) {
        ferry_link_poll();
        if (ferry_waiter.comm == NULL) {
            *waiter = ferry_waiter;
            return true;
        }
        if (!ucs_list_is_empty(&comm->unexpected.order) ||
            !ucs_list_is_empty(&ferry_link.deferred) || ferry_link_host_is_due()) {
            break;
        }
    }
    ferry_waiter.comm = NULL;
    return false;
}

static FERRY_ALWAYS_INLINE bool ferry_receive_at_once(ferry_waiter_t *waiter)
{
    ferry_comm_t *comm = waiter->comm;
    if (ferry_link.threaded || ferry_link_host_is_due() ||
        !ucs_list_is_empty(&comm->unexpected.order)) {
        return false;
    }
    int32_t source = waiter->pattern.source;
    ferry_partner_t *partner = source == FERRY_ANY_SOURCE ? NULL : comm->partners[source];
    if (partner != NULL && ferry_counters.posted.depth == 0 && ferry_p2p.sends_awaiting == 0 &&
        ferry_link_can_stare(&partner->peer)) {
        return ferry_waiter_stare(waiter, partner);
    }
    ferry_receive_expect(comm, source);
    return waiter->size <= FERRY_WAITER_MAX_SIZE && ferry_waiter_poll(waiter);
}

#endif
