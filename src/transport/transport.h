/* The interface behind which every transport stands, in UCT's terms: a transport opens one iface on
 * a worker, and the iface has one endpoint (ep) for each peer.
 *
 * A peer's base endpoint comes from the first transport in the host's list that reaches it: self or
 * ucp. A busy peer may then be upgraded to a faster one, shm, which moves peer->ep back and forth.
 * A transport polls through the worker's callbacks, and hands what arrives to
 * ferry_worker_dispatch, or to transport/reorder.h if it promises no order.
 *
 * To add one, write a ferry_transport_ops_t in a folder beside these, and name it in the list in
 * ompi/pml/module.c. */
#ifndef FERRY_TRANSPORT_TRANSPORT_H
#define FERRY_TRANSPORT_TRANSPORT_H

#include "core/peer.h"
#include "datatype/buffer.h"

typedef struct ferry_transport_ops ferry_transport_ops_t;
typedef struct ferry_pending_send ferry_pending_send_t;

/* A transport's own iface and endpoint start with these. */
typedef struct ferry_iface {
    const ferry_transport_ops_t *ops;
    ferry_worker_t *worker;
    ucs_list_link_t in_ifaces;
} ferry_iface_t;

/* Under which heading an endpoint's traffic is counted. */
typedef enum ferry_ep_kind {
    FERRY_EP_NETWORK,
    FERRY_EP_RING,
    FERRY_EP_SELF,
    FERRY_EP_KINDS
} ferry_ep_kind_t;

enum {
    FERRY_EP_RNDV = 1 << 0,           /* it takes FERRY_SEND_RNDV */
    FERRY_EP_RNDV_IS_SLOWER = 1 << 1, /* than fragments, for host memory */
    FERRY_EP_NEEDS_PROGRESS = 1 << 2, /* what is outstanding leaves only while this process polls */
    FERRY_EP_SOCKET = 1 << 3          /* the kernel buffers megabytes of what is sent */
};

/* The transport sets the limits and flags when it connects. */
struct ferry_ep {
    ferry_ep_kind_t kind;
    unsigned flags;
    size_t max_fragment;                /* payload */
    size_t max_fragment_after_envelope; /* the same behind a header of up to FERRY_SHORT_HEADER */
    size_t eager_limit;                 /* a larger send waits for its receive */
    size_t short_limit;                 /* a smaller payload may take send_short */
    const ferry_transport_ops_t *ops;
    ferry_iface_t *iface;
    ferry_peer_t *peer;
    uint32_t outstanding;     /* sends that it has taken and not completed, other than RNDV */
    uint32_t short_sends_due; /* so many more had better be short: a long one needs a handshake */
    size_t blocking_eager_limit; /* for a blocking send of contiguous data */
    size_t single_copy_above;    /* the receiver had better copy a larger message by itself */
    size_t exchange_copy_above;  /* the same while the sender is receiving too */
};

enum {
    /* Part of a burst: it may wait for the next poll, to share a packet with others. */
    FERRY_SEND_MAY_WAIT = 1 << 0,
    /* The payload, which is not empty, stays here until the peer fetches it (transport/rndv.h). It
     * takes the base endpoint, so it keeps its place among other messages only if they do. */
    FERRY_SEND_RNDV = 1 << 1,
    /* For send_immediate. The caller is no handler, so one may run inside the call. */
    FERRY_SEND_MAY_DELIVER = 1 << 2,
    /* For a base endpoint's send_immediate, with no payload. It must take the message. */
    FERRY_SEND_URGENT = 1 << 3,
    /* It takes the base endpoint although the peer has been upgraded. */
    FERRY_SEND_ON_BASE = 1 << 4,
    /* Its first fragments leave one in each poll, so that an urgent answer to the peer need not
     * queue behind all of it in a socket. */
    FERRY_SEND_STARTS_SLOWLY = 1 << 5
};

/* Memory that local peers can map, given its address and key. */
typedef struct ferry_shared_memory {
    void *address;
    void *handle;
    void *key; /* to be freed */
    size_t key_size;
} ferry_shared_memory_t;

/* A header that is passed in registers. An MPI message's envelope is one. */
typedef struct ferry_short_header {
    uint32_t words[3];
} ferry_short_header_t;

/* Every transport has send_immediate and send_pending. A base one has create_ep, connect and
 * describe, and the other sort has upgrade, disconnect and purge. The rest may be NULL. */
struct ferry_transport_ops {
    const char *name;
    ferry_ep_kind_t kind;
    size_t iface_size;
    size_t ep_size;

    /* The iface is zeroed. On failure *failed_step names the call, and close follows. */
    ucs_status_t (*open)(ferry_iface_t *iface, const void *config, const char **failed_step);
    void (*close)(ferry_iface_t *iface);
    /* What a peer on this node, or on another, needs to connect. To be freed; NULL on failure. */
    void *(*get_address)(ferry_iface_t *iface, bool for_local_peers, size_t *size);

    /* A base endpoint for a new peer, from ferry_ep_new; or NULL to leave it to later transports.
     */
    ferry_ep_t *(*create_ep)(ferry_iface_t *iface, ferry_peer_t *peer);
    /* Before the first send. Unless the peer is this process, it is identified. */
    ucs_status_t (*connect)(ferry_ep_t *ep);
    /* The peer has become busy. Called from a handler. */
    void (*upgrade)(ferry_iface_t *iface, ferry_peer_t *peer);
    /* Ends a connection in good order, with peer->is_closing set for as long as that takes. */
    void (*disconnect)(ferry_ep_t *ep);
    /* Completes with `status` all that is outstanding, and gives up what the endpoint holds. */
    void (*purge)(ferry_ep_t *ep, ucs_status_t status);
    /* "sysv/memory cma/memory": what carries the endpoint's traffic. To be freed; may be NULL. */
    char *(*describe)(const ferry_ep_t *ep);

    /* Sends one fragment, and returns UCS_OK; or does nothing, and returns UCS_ERR_NO_RESOURCE.
     * Given a completion, it may also return UCS_INPROGRESS, and call that from a later poll. */
    ucs_status_t (*send_immediate)(ferry_ep_t *ep, unsigned type, unsigned flags,
                                   const void *header, size_t header_size, const void *data,
                                   size_t length, ferry_completion_t *completion);
    /* The same in fewer steps, for a payload below short_limit; false if it did nothing. */
    bool (*send_short)(ferry_ep_t *ep, unsigned type, ferry_short_header_t header, const void *data,
                       size_t length);
    /* Sends the next fragment of the first pending send (transport/pending.h); false if full. */
    bool (*send_pending)(ferry_ep_t *ep, ferry_pending_send_t *send);
    /* Whether the send that has just been queued should stay until the next poll. */
    bool (*holds)(ferry_ep_t *ep, const ferry_pending_send_t *send);
    /* See ferry_send_await_room. */
    bool (*await_room)(ferry_ep_t *ep, size_t length);

    /* For FERRY_EP_RNDV; see transport/rndv.h. One of `buffer` and `sink` is NULL. */
    void (*rndv_receive)(ferry_ep_t *ep, const void *descriptor, const ferry_buffer_t *buffer,
                         ferry_sink_t *sink, size_t length, ferry_completion_t *completion);
    void (*rndv_release)(ferry_ep_t *ep, const void *descriptor);
    /* Whether such a receive may yet write to its buffer, although the peer has failed. */
    bool (*may_write)(ferry_ep_t *ep);

    /* For FERRY_CAN_SHARE_MEMORY. New memory is zeroed, and any endpoint may free it. mem_attach
     * returns the local address, or NULL. */
    bool (*mem_alloc)(ferry_ep_t *ep, size_t size, ferry_shared_memory_t *memory);
    void (*mem_free)(ferry_ep_t *ep, void *handle);
    void *(*mem_attach)(ferry_ep_t *ep, uint64_t address, const void *key, void **handle);
    void (*mem_detach)(ferry_ep_t *ep, void *handle);
};

/* An entry of the host's list, which ends with NULL ops. */
typedef struct ferry_transport_entry {
    const ferry_transport_ops_t *ops;
    const void *config;
} ferry_transport_entry_t;

/* On failure *failed_step names the call that failed. ferry_transports_close follows either way. */
FERRY_INTERNAL ucs_status_t ferry_transports_open(ferry_worker_t *worker,
                                                  const ferry_transport_entry_t *transports,
                                                  const char **failed_step);
/* For a worker that has carried traffic, transport/shutdown.h comes first. */
FERRY_INTERNAL void ferry_transports_close(ferry_worker_t *worker);
/* NULL unless that transport is open. */
FERRY_INTERNAL ferry_iface_t *ferry_iface_find(const ferry_worker_t *worker,
                                               const ferry_transport_ops_t *ops);
/* Zeroed past the common part, and freed with the peer. */
ferry_ep_t *ferry_ep_new(ferry_iface_t *iface, ferry_peer_t *peer);
/* Sets the limits of an endpoint that has only one. */
void ferry_ep_set_limits(ferry_ep_t *ep, size_t max_fragment, size_t eager_limit);

#endif
