/* Another process, or this one. A peer exists from the first time that a parcel is sent to it or
 * comes from it, gets its endpoint on the first send, and lasts until the link closes. */
#ifndef FERRY_LINK_PEER_H
#define FERRY_LINK_PEER_H

#include <sys/types.h>

#include "link/link.h"
#include "link/ring.h"

/* The lane that the next parcel will take. TCP is UCP too, but wants other sizes. */
typedef enum ferry_lane {
    FERRY_LANE_UCP,
    FERRY_LANE_TCP,
    FERRY_LANE_RING,
    FERRY_LANE_SELF,
    FERRY_LANES
} ferry_lane_t;

enum {
    FERRY_CHORE_FAIL = 1 << 0,
    FERRY_CHORE_OFFER_RING = 1 << 1,
    FERRY_CHORE_JOIN_RING = 1 << 2,
    FERRY_CHORE_PART = 1 << 3
};

struct ferry_peer {
    ferry_ring_end_t outlet; /* outlet.ring is NULL while parcels go through UCP */
    ucs_list_link_t backlog;
    /* Sends more, from a poll that has emptied the backlog (ferry_send_when_drained). */
    void (*refill)(ferry_peer_t *peer);
    size_t fragment;    /* the largest payload of one frame */
    size_t eager_limit; /* above this, a payload is better sent when the peer asks for it */
    ferry_lane_t lane;
    ucs_status_t status; /* UCS_INPROGRESS until connected */
    ferry_sink_t *sink;  /* for the rest of the parcel that is arriving; NULL drops it */

    /* Active messages */
    ucp_ep_h ep;
    uint32_t sent_sequence;
    uint32_t received_sequence;
    uint32_t short_frames; /* so many of the first had better be short (ferry_send_would_connect) */
    uint32_t flight_count;
    uint32_t burst_poll; /* the poll after which the current burst of sends began */
    uint32_t burst_length;
    uint32_t burst_ms; /* when a send was last considered for holding */
    size_t held_bytes;
    ucs_list_link_t flights; /* sends and bulk receives that UCP has not completed */
    ucs_list_link_t early;   /* frames that overtook another */

    /* Rings */
    uint32_t ring_countdown; /* active messages until the peer is offered a ring; 0 for never */
    uint32_t gave_up_at;     /* 1 + the reader's slot when ferry_send_await_room last failed */
    uint32_t echo_seen;      /* link/distance.h */
    uint8_t until_timing;
    uint8_t far_votes;
    bool is_far;
    struct ferry_inlet *inlet; /* the ring that it writes and we read */
    struct ferry_berth *berth; /* our mapping of the ring that it offered us */

    ferry_name_t name;
    struct ferry_card *card; /* NULL until identified */
    ferry_lane_t ucp_lane;   /* the lane when there is no ring */
    bool shares_memory;      /* on this node, and UCX_TLS allows shared memory on both sides */
    bool attachable;         /* link/attach.h works */
    bool takes_bulk;         /* link/bulk.h works */
    bool bulk_is_slower;     /* than frames, for host memory */
    bool far_neighbour;      /* shares memory, but perhaps no cache */
    bool flushing;
    bool is_slow;     /* ferry_send_push gave up, and the lane has not been emptied since */
    bool has_pushed;  /* ferry_send_push has been patient once */
    bool is_failing;  /* its status is an error that nobody has been told of yet */
    bool written_off; /* the observers know of its failure, so its frames are dropped */
    bool failure_reported;
    bool said_goodbye;
    bool heard_goodbye;
    bool must_hear_goodbye; /* MPI still counts us as connected to this peer of another job */
    bool awaits_goodbye;    /* it says the same of us */
    bool closing;
    uint64_t failed_ms;
    unsigned chores;
    ucs_list_link_t in_peers;
    ucs_list_link_t in_backlogged;
    ucs_list_link_t in_chores;
};

/* Finds or makes a peer, without connecting. */
FERRY_INTERNAL ferry_peer_t *ferry_peer_get(ferry_name_t name);
FERRY_INTERNAL ferry_peer_t *ferry_peer_find(ferry_name_t name);
/* Fetches its card, without connecting. On failure the user has been told why. */
FERRY_INTERNAL bool ferry_peer_identify(ferry_peer_t *peer);
FERRY_INTERNAL ucs_status_t ferry_peer_connect_slow(ferry_peer_t *peer);
/* "sysv/memory cma/memory": the transports that UCX chose for the endpoint. Slow. */
FERRY_INTERNAL ferry_label_t ferry_peer_transports(const ferry_peer_t *peer);
FERRY_INTERNAL const char *ferry_lane_name(ferry_lane_t lane);
/* Tells the user, once, why the peer cannot be used. */
FERRY_INTERNAL void ferry_peer_report_failure(ferry_peer_t *peer);
/* Takes the peer out of use. Its parcels and observers are failed from a later poll, and until then
 * new parcels wait in its backlog. */
FERRY_INTERNAL void ferry_peer_fail(ferry_peer_t *peer, ucs_status_t status);

/* On failure the user has been told why. A peer that is_failing passes, and may have no endpoint.
 */
static inline ucs_status_t ferry_peer_connect(ferry_peer_t *peer)
{
    return FERRY_LIKELY(peer->status == UCS_OK) ? UCS_OK : ferry_peer_connect_slow(peer);
}

/* A sender that has nothing else to do gains from a pipeline of frames, which needs no round trip
 * and no registered memory. Between far cores one copy by the kernel is faster still. */
static inline size_t ferry_peer_blocking_eager_limit(const ferry_peer_t *peer)
{
    return peer->lane == FERRY_LANE_UCP && !peer->far_neighbour
               ? FERRY_MAX(peer->eager_limit, ferry_link.settings.ucp_blocking_eager_limit)
               : peer->eager_limit;
}

static inline bool ferry_peer_has_failed(const ferry_peer_t *peer)
{
    return UCS_STATUS_IS_ERR(peer->status) && !peer->heard_goodbye;
}

/* From a spawned or connected job, which may end long before this one. */
static inline bool ferry_peer_is_foreign(const ferry_peer_t *peer)
{
    return peer->name.job != ferry_link.name.job;
}

static inline bool ferry_peer_is_self(const ferry_peer_t *peer)
{
    return peer->name.rank == ferry_link.name.rank && !ferry_peer_is_foreign(peer);
}

/* For src/link alone. */
ucs_status_t ferry_peers_init(void);
void ferry_peers_cleanup(void);
void ferry_peer_set_lane(ferry_peer_t *peer, ferry_lane_t lane);
void ferry_peer_add_chore(ferry_peer_t *peer, unsigned chore);
/* False while the failure must wait. */
bool ferry_peer_finish_failing(ferry_peer_t *peer);
void ferry_peer_settle_failure(ferry_peer_t *peer);

#endif
