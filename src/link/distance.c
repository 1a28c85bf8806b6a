#include "link/distance.h"

#define SENDS_PER_TIMING 8
/* An interrupt, or a stray fetch by the processor, may spoil one timing. */
#define MOST_VOTES 3

/* The fences keep the stores before, and the clock after, out of the load's time. */
static int64_t time_load(const _Atomic uint32_t *word, uint32_t *value)
{
    atomic_thread_fence(memory_order_seq_cst);
    int64_t start = ferry_fine_ns();
    atomic_thread_fence(memory_order_seq_cst);
    *value = atomic_load(word);
    atomic_thread_fence(memory_order_seq_cst);
    return ferry_fine_ns() - start;
}

void ferry_distance_measure(ferry_peer_t *peer)
{
    const ferry_link_settings_t *settings = &ferry_link.settings;
    uint32_t echo;
    uint32_t cached;
    int64_t fetch_ns = time_load(&peer->outlet.ring->echo, &echo);
    fetch_ns -= time_load(&peer->outlet.ring->echo, &cached);
    peer->until_timing = SENDS_PER_TIMING - 1;
    if (echo == peer->echo_seen) {
        return;
    }
    peer->echo_seen = echo;
    if (fetch_ns > settings->ring_far_ns) {
        peer->far_votes += peer->far_votes < MOST_VOTES;
    } else {
        peer->far_votes -= peer->far_votes > 0;
    }
    peer->is_far = peer->far_votes > MOST_VOTES / 2;
    peer->eager_limit = FERRY_MIN(settings->ring_eager_limit,
                                  peer->is_far ? settings->ring_far_eager_limit : SIZE_MAX);
}
