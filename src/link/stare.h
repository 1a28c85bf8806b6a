/* A short wait for one neighbour's next frame, with an eye on nothing else. For one thread.
 *
 * A look at a slot that is still empty takes its cache line from the writer, who must then take it
 * back, so that an answer crosses between the cores three times. A rank that has just sent to the
 * peer therefore puts off its first look, by less than half of what answers have lately taken. */
#ifndef FERRY_LINK_STARE_H
#define FERRY_LINK_STARE_H

#include "link/ring_lane.h"

/* About a microsecond. */
#define FERRY_STARE_LOOKS 2048
#define FERRY_ANSWERS_PER_TRIAL 64
#define FERRY_MAX_WATCHED_PAYLOAD 512

/* Whether the link has nothing under way that such a wait would neglect. */
static inline bool ferry_link_can_stare(const ferry_peer_t *peer)
{
    return peer->inlet != NULL && peer->inlet->started && ferry_link.ucp_heat == 0 &&
           ucs_list_is_empty(&ferry_link.backlogged);
}

FERRY_INTERNAL void ferry_stare_trial(ferry_inlet_t *inlet);
FERRY_INTERNAL void ferry_stare_delay(uint32_t ns);

/* Before the first look. The delay is `divisor` times shorter than a plain answer's. */
static FERRY_ALWAYS_INLINE void ferry_stare_put_off(ferry_peer_t *peer, uint32_t divisor)
{
    ferry_inlet_t *inlet = peer->inlet;
    if (inlet->sent_at_stare != peer->outlet.next.slot) {
        inlet->sent_at_stare = peer->outlet.next.slot;
        if (FERRY_UNLIKELY(++inlet->answers % FERRY_ANSWERS_PER_TRIAL == 0)) {
            ferry_stare_trial(inlet);
        } else if (inlet->delay_ns > 0) {
            ferry_stare_delay(inlet->delay_ns / divisor);
        }
    }
}

/* The same before ordinary polls. A handler answers sooner than a program does. */
static inline void ferry_stare_await_handler(ferry_peer_t *peer)
{
    if (!ferry_link.threaded && !ferry_link.shares_cores && ferry_link_can_stare(peer)) {
        ferry_stare_put_off(peer, 2);
        peer->inlet->quiet = true;
    }
}

/* The next frame, or NULL. `length` is that of the payload, as far as the caller can guess. */
static FERRY_ALWAYS_INLINE const ferry_slot_t *ferry_stare(ferry_peer_t *peer, size_t header_size,
                                                           size_t length)
{
    ferry_inlet_t *inlet = peer->inlet;
    bool is_short = length <= FERRY_MAX_WATCHED_PAYLOAD;
    if (is_short) {
        ferry_stare_put_off(peer, 1);
    }

    /* A few lines of the data area cross beside the slot, not after it, if we ask for them. */
    size_t watched = header_size + length > FERRY_MAX_HEADER && is_short ? length : 0;
    uint32_t after;
    const char *payload = ferry_ring_place(&inlet->reader, watched, &after);
    const ferry_slot_t *slot;
    unsigned looks = 0;
    do {
        for (size_t at = 0; at < watched; at += FERRY_CACHE_LINE) {
            __builtin_prefetch(payload + at);
        }
    } while ((slot = ferry_ring_peek(&inlet->reader)) == NULL && ++looks < FERRY_STARE_LOOKS);
    return slot;
}

#endif
