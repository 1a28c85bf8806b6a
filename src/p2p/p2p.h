/* Point-to-point messaging: its start, its end, and what it keeps for each peer. Everything in
 * src/p2p runs under the link's lock. */
#ifndef FERRY_P2P_P2P_H
#define FERRY_P2P_P2P_H

#include "link/peer.h"
#include "link/pool.h"

typedef struct ferry_partner {
    ferry_peer_t peer;

    /* As a sender to it (p2p/credit.h) */
    size_t credit;          /* 0 while any send is queued, so that none can overtake */
    ucs_list_link_t queued; /* sends that wait for the lane to empty */
    bool is_full;           /* by its latest notice */
    uint64_t steps;         /* of credit, taken on TCP */
    uint64_t pings_answered;
    uint32_t notices_heard;
    uint32_t early_offers_out;
    uint32_t sends_awaiting; /* its answer */
    uint32_t tickets_out;    /* direct rendezvous sends that have not completed */

    /* As a receiver from it (p2p/budget.h) */
    uint32_t tickets_held; /* its direct rendezvous sends that no receive has taken */
    size_t held;
    ucs_list_link_t early_offers; /* for which there was no room */
    ucs_list_link_t in_stopped;
    bool is_stopped;
    uint64_t pings_read;
    uint32_t notices_sent;
    uint32_t copy_generation;

    bool failure_claimed; /* a request has told the program that this peer failed */
} ferry_partner_t;

/* docs/parameters.md describes each. */
typedef struct ferry_p2p_settings {
    size_t credit_allowance;
    size_t credit_budget;
    size_t copy_chunk;
} ferry_p2p_settings_t;

typedef struct ferry_p2p {
    ferry_pool_t requests;
    size_t sends_awaiting; /* of all partners */
    size_t copied_bytes;
    bool a_peer_failed;
    ferry_p2p_settings_t settings;
    /* Called when a connection broke that may have lost messages, and no request could say so. */
    void (*unclaimed_failure)(void);
    /* Whether this rank has waited for a while, and got nowhere. */
    bool (*is_blocked)(bool *is_sure);
} ferry_p2p_t;

extern ferry_p2p_t ferry_p2p;

/* After ferry_link_open. */
void ferry_p2p_open(void (*unclaimed_failure)(void), bool (*is_blocked)(bool *is_sure));
/* After ferry_link_close. */
void ferry_p2p_close(void);
void ferry_partner_init(ferry_peer_t *peer);

static inline ferry_partner_t *ferry_partner_of(ferry_peer_t *peer)
{
    return (ferry_partner_t *)peer;
}

#endif
