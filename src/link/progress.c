#include "link/backlog.h"
#include "link/pool.h"
#include "link/ring_lane.h"
#include "link/shutdown.h"
#include "link/warming.h"

/* One busy neighbour may not keep the others, or the caller, waiting. */
#define FRAMES_PER_POLL 32
/* While rings bring work, a UCP with nothing under way waits this many times longer. */
#define BUSY_RING_FACTOR 10
#define TICK_MS 100
#define TICKS_PER_POOL_REVIEW 10

static void do_chores(ferry_peer_t *peer)
{
    unsigned chores = peer->chores;
    peer->chores = 0;
    if (peer->is_failing && !ferry_peer_finish_failing(peer)) {
        ferry_peer_add_chore(peer, chores);
    } else if (chores & FERRY_CHORE_PART) {
        ferry_shutdown_part(peer);
    } else if (chores & FERRY_CHORE_FAIL) {
        ferry_peer_settle_failure(peer);
    } else if (!ferry_link.finalizing && !UCS_STATUS_IS_ERR(peer->status)) {
        if (chores & FERRY_CHORE_JOIN_RING) {
            ferry_ring_lane_join(peer);
        }
        if (chores & FERRY_CHORE_OFFER_RING) {
            ferry_ring_lane_offer(peer);
        }
    }
}

/* A peer of another job may have ended since it sent what we have just read. Its chores wait until
 * UCP has nothing more, by when we have seen its goodbye. */
static FERRY_NOINLINE void run_chores(bool ucp_is_drained)
{
    UCS_LIST_HEAD(due);
    ucs_list_splice_tail(&due, &ferry_link.chores);
    ucs_list_head_init(&ferry_link.chores);
    while (!ucs_list_is_empty(&due)) {
        ferry_peer_t *peer = ucs_list_head(&due, ferry_peer_t, in_chores);
        ucs_list_del(&peer->in_chores);
        if (ucp_is_drained || !ferry_peer_is_foreign(peer)) {
            do_chores(peer);
        } else {
            ucs_list_add_tail(&ferry_link.chores, &peer->in_chores);
        }
    }
}

static FERRY_NOINLINE void keep_time(uint64_t now_ms)
{
    static uint64_t last_tick_ms;
    static unsigned ticks;
    ferry_link.now_ms = now_ms;
    ferry_pools_trim();
    if (now_ms - last_tick_ms < TICK_MS) {
        return;
    }
    last_tick_ms = now_ms;
    ferry_ring_lane_tick();
    if (++ticks % TICKS_PER_POOL_REVIEW == 0) {
        ferry_pools_review();
    }
    ferry_observer_t *observer;
    ucs_list_for_each (observer, &ferry_link.observers, in_observers) {
        if (observer->tick != NULL) {
            observer->tick();
        }
    }
}

static unsigned poll_ucp(void)
{
    unsigned events = ucp_worker_progress(ferry_link.worker);
    if (events > 0) {
        ferry_link_expect_ucp();
    } else if (ferry_link.ucp_heat > 0 && ferry_link.flight_count == 0) {
        ferry_link.ucp_heat--;
    }
    if (FERRY_UNLIKELY(!ucs_list_is_empty(&ferry_link.chores))) {
        run_chores(events == 0);
    }
    void (*unfinished)(void) = ferry_link.unfinished;
    if (FERRY_UNLIKELY(unfinished != NULL)) {
        ferry_link.unfinished = NULL;
        unfinished();
    }
    return events;
}

static FERRY_ALWAYS_INLINE bool ucp_is_busy(void)
{
    return ferry_link.ucp_heat > 0 || ferry_link.ring_count == 0 || ferry_link.shares_cores;
}

static FERRY_ALWAYS_INLINE unsigned poll_lanes(bool spinning)
{
    unsigned events = 0;
    ferry_link.polls++;
    if (FERRY_UNLIKELY(!ucs_list_is_empty(&ferry_link.backlogged))) {
        events += ferry_backlog_progress();
    }
    ferry_inlet_t *inlet;
    ucs_list_for_each (inlet, &ferry_link.inlets, in_inlets) {
        /* After a quiet spell one frame is probably all. Looking at the next slot would fetch it
         * from the writer's cache while our caller waits to answer. */
        unsigned frames = ferry_inlet_poll(inlet, spinning && inlet->quiet ? 1 : FRAMES_PER_POLL);
        inlet->quiet = frames == 0;
        events += frames;
    }
    if (ucp_is_busy()) {
        events += poll_ucp();
    }
    /* The lines of a full ring are still the reader's. */
    if (FERRY_UNLIKELY(ferry_link.warming.left > 0) && events == 0 &&
        ucs_list_is_empty(&ferry_link.backlogged)) {
        ferry_warming_step();
    }
    return events;
}

unsigned ferry_link_poll(void)
{
    return poll_lanes(true);
}

unsigned ferry_link_progress(void)
{
    bool polls_ucp = ucp_is_busy();
    unsigned events = poll_lanes(false);
    uint64_t now = ferry_cycles();
    if (FERRY_LIKELY(
            !ferry_link_has_passed(ferry_link.ucp_polled_at, now,
                                   (events > 0 ? BUSY_RING_FACTOR : 1) * FERRY_IDLE_SOURCE_US))) {
        return events;
    }
    ferry_link.ucp_polled_at = now;
    if (!polls_ucp) {
        events += poll_ucp();
    }
    uint64_t now_ms = ferry_coarse_ms();
    if (now_ms != ferry_link.now_ms) {
        keep_time(now_ms);
    }
    return events;
}
