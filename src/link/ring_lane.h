/* Who gets a ring, and how frames move onto it and off again without losing their order.
 *
 *   reader                                writer
 *   allocates it       -- RING_OFFER  ->  maps it, or answers RING_REFUSE
 *   starts to poll it  <- RING_START  --  its last active message
 *   wants it back      -- RING_RECALL ->
 *   drains, frees it   <- RING_STOP   --  its first active message again
 */
#ifndef FERRY_LINK_RING_LANE_H
#define FERRY_LINK_RING_LANE_H

#include "link/peer.h"

/* A ring that this process reads. */
typedef struct ferry_inlet {
    ucs_list_link_t in_inlets; /* once the writer has started */
    ferry_ring_end_t reader;
    ferry_peer_t *peer;
    ucp_mem_h memory; /* NULL for the private ring to ourselves */
    bool quiet;       /* at the last poll */
    bool started;
    bool recalled;
    unsigned idle_ticks;
    uint32_t slot_at_tick;

    /* link/stare.h */
    uint32_t sent_at_stare;
    uint32_t answers;
    uint32_t delay_ns;
    uint32_t tried_ns; /* the delay that the last trial spoke for */
} ferry_inlet_t;

/* Delivers up to `limit` frames. */
static FERRY_ALWAYS_INLINE unsigned ferry_inlet_poll(ferry_inlet_t *inlet, unsigned limit)
{
    unsigned frames = 0;
    const ferry_slot_t *slot;
    while (frames < limit && (slot = ferry_ring_peek(&inlet->reader)) != NULL) {
        ferry_link_dispatch(inlet->peer, slot->kind, slot->body,
                            ferry_ring_payload(&inlet->reader, slot), slot->length);
        ferry_ring_consume(&inlet->reader);
        frames++;
    }
    return frames;
}

/* For src/link alone. */
void ferry_ring_lane_init(void);
void ferry_ring_lane_tick(void);
void ferry_ring_lane_connect_self(ferry_peer_t *peer);
void ferry_ring_lane_offer(ferry_peer_t *peer);
void ferry_ring_lane_join(ferry_peer_t *peer);
/* From here on, frames to the peer go to its ring, or through UCP. */
void ferry_ring_lane_enter(ferry_peer_t *peer);
void ferry_ring_lane_leave(ferry_peer_t *peer);
/* Gives up both directions' rings without a word to the peer. */
void ferry_ring_lane_release(ferry_peer_t *peer);

#endif
