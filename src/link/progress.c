#include "link/backlog.h"
#include "link/pool.h"
#include "link/ring_lane.h"
#include "link/shutdown.h"
#include "link/warming.h"

/* One busy neighbour may not keep the others, or the caller, waiting. */
#define FRAMES_PER_POLL 32
/* An idle poll of UCP can cost a system call, during which a ring goes unread. */
#define POLLS_PER_QUIET_UCP_POLL 256
#define CALLS_OF_A_BUSY_TICK 1024
#define MOST_GLANCES 15
#define TICK_MS 100
#define TICKS_PER_TRIM 10

static void do_chores(ferry_peer_t *peer)
{
    unsigned chores = peer->chores;
    peer->chores = 0;
    if (chores & FERRY_CHORE_PART) {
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
    if (now_ms - last_tick_ms < TICK_MS) {
        return;
    }
    last_tick_ms = now_ms;
    ferry_ring_lane_tick();
    if (++ticks % TICKS_PER_TRIM == 0) {
        ferry_pools_trim();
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
    return events;
}

static FERRY_ALWAYS_INLINE bool ucp_is_due(uint32_t poll)
{
    return ferry_link.ucp_heat > 0 || ferry_link.ring_count == 0 || ferry_link.shares_cores ||
           poll % POLLS_PER_QUIET_UCP_POLL == 0;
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
    if (ucp_is_due(ferry_link.polls)) {
        events += poll_ucp();
    }
    if (FERRY_UNLIKELY(ferry_link.warming.left > 0) && events == 0) {
        ferry_warming_step();
    }
    return events;
}

unsigned ferry_link_poll(void)
{
    return poll_lanes(true);
}

static FERRY_NOINLINE unsigned progress_fully(void)
{
    static unsigned calls_this_tick;
    unsigned events = poll_lanes(false);
    /* A program that tests only now and then between long computations still hears from UCP. */
    uint64_t now_ms = ferry_coarse_ms();
    if (FERRY_UNLIKELY(now_ms != ferry_link.now_ms)) {
        calls_this_tick = 0;
        events += poll_ucp();
        keep_time(now_ms);
    }
    ferry_link.glances = ++calls_this_tick > CALLS_OF_A_BUSY_TICK ? MOST_GLANCES : 0;
    return events;
}

static FERRY_ALWAYS_INLINE bool has_nothing_to_do(void)
{
    ferry_inlet_t *inlet;
    ucs_list_for_each (inlet, &ferry_link.inlets, in_inlets) {
        if (ferry_ring_peek(&inlet->reader) != NULL) {
            return false;
        }
    }
    return ucs_list_is_empty(&ferry_link.backlogged) && !ucp_is_due(ferry_link.polls + 1);
}

/* For a program that tests in a tight loop, most calls are a glance at the rings, with no clock. */
unsigned ferry_link_progress(void)
{
    if (ferry_link.glances == 0 || !has_nothing_to_do()) {
        return progress_fully();
    }
    ferry_link.glances--;
    ferry_link.polls++;
    return 0;
}
