/* Point-to-point messaging on a worker: its state, and what it keeps for each peer. */
#ifndef FERRY_PT2PT_PT2PT_H
#define FERRY_PT2PT_PT2PT_H

#include "core/peer.h"
#include "match/pattern.h"
#include "pt2pt/buckets.h"
#include "pt2pt/counters.h"
#include "pt2pt/unreceived.h"

typedef struct ferry_pt2pt ferry_pt2pt_t;
typedef struct ferry_comm ferry_comm_t;

typedef struct ferry_proc {
    ferry_peer_t peer;
    ferry_pt2pt_t *pt2pt;

    /* As a sender to it (pt2pt/credit.h) */
    size_t credit;          /* 0 while any send is queued, so that none can overtake */
    ucs_list_link_t queued; /* sends that wait for the pending queue to empty */
    bool is_full;           /* by its latest FERRY_AM_CREDIT */
    uint64_t steps;         /* of credit, taken on TCP */
    uint64_t pings_answered;
    uint32_t credit_received; /* the sequence number */
    uint32_t eager_rts_sent;  /* and not answered */
    uint32_t sends_awaiting;  /* its answer */
    uint32_t rgets_sent;      /* and not completed */
    ferry_sent_t sent;

    /* As a receiver from it (pt2pt/budget.h) */
    uint32_t rgets_unexpected;
    ucs_list_link_t unpaired_rgets; /* pt2pt/rget.h */
    size_t unexpected_bytes;
    ucs_list_link_t unfetched; /* its eager RTS messages for which there was no room */
    ucs_list_link_t in_stopped;
    bool is_stopped;
    uint64_t pings_read;
    uint32_t credit_sent; /* the sequence number */
    uint32_t copy_generation;

    bool failure_claimed; /* a request has told the program that this peer failed */
} ferry_proc_t;

struct ferry_pt2pt {
    ferry_worker_t *worker;
    ferry_pool_t requests;
    ferry_pool_t rgets;
    size_t sends_awaiting; /* of all peers */
    size_t receives_awaiting;
    size_t copied_bytes; /* by sends that have completed from a copy */
    bool a_peer_failed;

    /* pt2pt/comm.h */
    ferry_comm_t **comms_by_id;
    uint8_t **generations; /* by id and rank in the job; NULL until that id has been freed */
    size_t id_count;
    ucs_list_link_t comms; /* extended ones too */
    ferry_comm_t *stale;   /* stands in for all that have been freed */
    struct ferry_aliases *aliases;

    ferry_counters_t counters;

    /* The last probe. Its communicator is NULL if it found a message. */
    const ferry_comm_t *missed_probe_comm;
    ferry_pattern_t missed_probe;

    /* pt2pt/budget.h */
    size_t unexpected_bytes;
    size_t unexpected_limit; /* the budget, and what has been granted past it */
    uint64_t last_room_ms;
    ucs_list_link_t stopped;
    ferry_callback_t resume;
    bool has_reported_grant;
    /* Whether this rank has waited for a while, and got nowhere. diag sets it; NULL means never. */
    bool (*is_blocked)(ferry_worker_t *worker, bool *is_sure);

    ferry_pool_t messages;
    ferry_buckets_t buckets;
    ferry_unreceived_t unreceived;
    /* Messages on freed communicators whose senders still wait, and may yet cancel them. */
    ucs_list_link_t abandoned;
    ferry_observer_t observer;
};

/* After ferry_transports_open. False without memory; ferry_pt2pt_close follows either way. */
FERRY_INTERNAL bool ferry_pt2pt_open(ferry_pt2pt_t *pt2pt, ferry_worker_t *worker);
/* After ferry_transports_close. */
FERRY_INTERNAL void ferry_pt2pt_close(ferry_pt2pt_t *pt2pt);

static inline ferry_proc_t *ferry_proc_of(ferry_peer_t *peer)
{
    return (ferry_proc_t *)peer;
}

#endif
