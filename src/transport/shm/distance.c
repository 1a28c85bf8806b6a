#include "transport/shm/distance.h"

#define SENDS_PER_TIMING 8
/* An interrupt, or a stray fetch by the processor, may spoil one timing. */
#define MOST_VOTES 3

/* In an exchange each rank makes both of the ring's copies, and none of them overlap. */
void ferry_shm_apply_distance(ferry_shm_ep_t *ep)
{
    const ferry_peer_t *peer = ep->super.peer;
    size_t limit = peer->worker->config.ring_far_eager_limit;
    bool is_far = ep->far_votes > MOST_VOTES / 2;
    if (peer->prefers_cma) {
        ep->super.single_copy_above = is_far ? limit : SIZE_MAX;
        ep->super.exchange_copy_above = is_far ? limit / 2 : limit;
    }
}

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

void ferry_shm_measure_distance(ferry_shm_ep_t *ep)
{
    uint32_t echo;
    uint32_t cached;
    int64_t fetch_ns = time_load(&ep->writer.ring->echo, &echo);
    fetch_ns -= time_load(&ep->writer.ring->echo, &cached);
    ep->until_timing = SENDS_PER_TIMING - 1;
    if (echo == ep->last_echo) {
        return;
    }
    ep->last_echo = echo;
    if (fetch_ns > ep->super.iface->worker->config.ring_far_ns) {
        ep->far_votes += ep->far_votes < MOST_VOTES;
    } else {
        ep->far_votes -= ep->far_votes > 0;
    }
    ferry_shm_apply_distance(ep);
}
