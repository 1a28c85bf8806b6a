/* Another process, or this one. A peer exists from the first message to or from it, connects on the
 * first send (transport/connect.h), and lasts as long as the worker. */
#ifndef FERRY_CORE_PEER_H
#define FERRY_CORE_PEER_H

#include "core/worker.h"

typedef struct ferry_ep ferry_ep_t;

struct ferry_peer {
    ferry_ep_t *ep;          /* for the next send: `base` or `upgrade` */
    ucs_list_link_t pending; /* sends that have not left, in order */
    ferry_worker_t *worker;
    ferry_sink_t *sink; /* for the rest of the message that is arriving; NULL drops it */
    struct ferry_ring_end *receive_ring; /* that it writes and we poll, or NULL */
    ferry_name_t name;
    ucs_status_t status; /* UCS_INPROGRESS until connected */

    /* Endpoints */
    uint32_t upgrade_countdown; /* messages until the peer counts as busy; 0 for never */
    ferry_ep_t *base;           /* of the first transport that reaches it */
    ferry_ep_t *upgrade;        /* of a faster one that a busy peer gets, or NULL */

    /* The pending queue */
    void (*refill)(ferry_peer_t *peer); /* see ferry_send_when_drained */
    ferry_callback_t flush;
    bool is_flushing;
    bool is_holding; /* the transport keeps the queue until the next poll, on purpose */
    bool is_slow;    /* ferry_send_push gave up, and the queue has not been emptied since */
    bool has_pushed; /* ferry_send_push has been patient once */

    /* Known once identified */
    bool shares_memory; /* on this node, and UCX_TLS allows shared memory on both sides */
    bool is_far;        /* shares memory, but by its binding perhaps no cache */
    bool allows_cma;    /* transport/cma.h works */
    bool prefers_cma;   /* and is the best way to copy a large message */
    struct ferry_address *address;

    /* The connection's life */
    bool is_connected; /* `base` is, or was until it failed */
    bool has_been_heard;
    bool has_received[FERRY_AM_TYPES / FERRY_AM_BLOCK]; /* from it, by block of types */
    bool is_needed;  /* the program sends to it, or accesses its windows */
    bool is_failing; /* its status is an error that nobody has been told of yet */
    bool is_dead;    /* the observers know of its failure, so its messages are dropped */
    bool failure_reported;
    bool fin_sent;
    bool fin_received;
    bool needs_fin;  /* MPI still counts us as connected to this peer of another job */
    bool awaits_fin; /* it says the same of us */
    bool is_closing;
    uint64_t failed_ms;
    uint64_t told_free_ms; /* diag/query.h: in our last reply to it; 0 once that is outdated */
    ferry_callback_t disconnect;
    ucs_list_link_t in_peers;
};

bool ferry_peers_init(ferry_worker_t *worker);
void ferry_peers_cleanup(ferry_worker_t *worker);
/* NULL if there has been no message to or from it. */
FERRY_INTERNAL ferry_peer_t *ferry_peer_find(const ferry_worker_t *worker, ferry_name_t name);
/* Finds or makes it, without connecting. */
FERRY_INTERNAL ferry_peer_t *ferry_peer_get(ferry_worker_t *worker, ferry_name_t name);

static inline void ferry_worker_dispatch(ferry_worker_t *worker, ferry_peer_t *peer, unsigned type,
                                         const void *header, const void *data, size_t length)
{
    worker->fragments_received[type / FERRY_AM_BLOCK]++;
    peer->has_received[type / FERRY_AM_BLOCK] = true;
    worker->handlers[type](peer, header, data, length);
}

/* Whether the program has needed it. If only diag/ has, its failure loses nothing, and is no news.
 */
static inline bool ferry_peer_is_used(const ferry_peer_t *peer)
{
    bool is_used = peer->is_needed;
    for (unsigned type = FERRY_AM_PT2PT; type < FERRY_AM_TYPES; type += FERRY_AM_BLOCK) {
        is_used |= !ferry_am_is_diagnostic(type) && peer->has_received[type / FERRY_AM_BLOCK];
    }
    return is_used;
}

static inline bool ferry_peer_has_failed(const ferry_peer_t *peer)
{
    return UCS_STATUS_IS_ERR(peer->status) && !peer->fin_received;
}

/* From a spawned or connected job, which may end long before this one. */
static inline bool ferry_peer_is_foreign(const ferry_peer_t *peer)
{
    return peer->name.job != peer->worker->name.job;
}

static inline bool ferry_peer_is_self(const ferry_peer_t *peer)
{
    return ferry_same_name(peer->name, peer->worker->name);
}

static inline ferry_label_t ferry_peer_label(const ferry_peer_t *peer)
{
    return ferry_worker_label(peer->worker, peer->name);
}

#endif
