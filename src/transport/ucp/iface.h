/* The state that the files of this folder share. Each fragment is one UCP active message:
 *
 *   UCP's header: | sender's rank 4 | sequence 3, type 1 | sender's job 4 | message's header |
 *
 * The job is there only between different jobs, which the active message's id tells. UCP promises
 * no order, hence the sequence number. With the 12 bytes of a short MPI message's header, 8 bytes
 * of payload still fit the first cache line of UCX's shared-memory queue.
 *
 * send_short puts all of it in UCP's payload, which UCX then gathers in fewer steps:
 *
 *   | sender's rank 4 | sequence 3, type 1 | message's header 12 | payload | */
#ifndef FERRY_TRANSPORT_UCP_IFACE_H
#define FERRY_TRANSPORT_UCP_IFACE_H

#include "transport/pending.h"
#include "transport/reorder.h"
#include "transport/ucp/ucp.h"

enum {
    FERRY_UCP_ID_SAME_JOB,
    FERRY_UCP_ID_FOREIGN,
    FERRY_UCP_ID_SHORT,
    FERRY_UCP_ID_HANDSHAKE, /* empty, and with no prefix (transport/ucp/handshake.h) */
    FERRY_UCP_IDS
};

typedef struct ferry_ucp_prefix {
    uint32_t rank;
    uint32_t sequence_and_type;
    uint32_t job;
} ferry_ucp_prefix_t;

typedef struct ferry_ucp_short {
    uint32_t rank;
    uint32_t sequence_and_type;
    ferry_short_header_t header;
    char payload[FERRY_MIN_FRAGMENT];
} ferry_ucp_short_t;

static inline size_t ferry_ucp_prefix_size(unsigned id)
{
    return id == FERRY_UCP_ID_FOREIGN ? sizeof(ferry_ucp_prefix_t)
                                      : offsetof(ferry_ucp_prefix_t, job);
}

typedef struct ferry_ucp_iface {
    ferry_iface_t super;
    ucp_context_h context;
    ucp_worker_h handle;
    ferry_callback_t progress;
    ferry_observer_t observer;
    uint32_t operation_count;
    size_t max_am_header;            /* what one fragment holds on all of UCX's transports */
    char *settings;                  /* as UCP prints them */
    ucs_list_link_t known_lanes;     /* transport/ucp/limits.c */
    const void *arriving_descriptor; /* of the rendezvous whose UCP callback is running */
    struct ferry_ucp_operation
        *spare; /* for the next send, should UCP not be done with it at once */
    ucp_request_param_t spare_params;
    ucp_datatype_t sink_datatype;
    ucp_datatype_t source_datatype;
    ferry_pool_t operations;
    ferry_pool_t bounce_buffers;
} ferry_ucp_iface_t;

typedef struct ferry_ucp_ep {
    ferry_ep_t super;
    ucp_ep_h handle;
    unsigned id;
    uint32_t next_sequence;
    uint32_t max_outstanding;
    uint32_t fast_completion; /* the flag for a blocking send, or 0 */
    size_t plain_limit;       /* of header and payload; a larger fragment takes a second look */
    const struct ferry_ucp_limits *limits;
    ferry_reorder_t reorder;
    ucs_list_link_t operations;

    /* transport/ucp/handshake.h */
    bool needs_handshake; /* and has not finished it */
    bool has_started_handshake;
    bool has_answer;
    ucp_ep_h interim;
    ferry_completion_t handshake_done;
    ferry_callback_t close_interim;
    size_t sent_in_pieces; /* of the first pending send's next fragment */
    size_t received_in_pieces;
    char *pieces;

    /* Coalescing */
    uint32_t burst_poll; /* the poll after which the current burst of sends began */
    uint32_t burst_length;
    uint32_t last_burst_length;
    bool burst_was_left; /* to the helper thread */
    uint64_t burst_at;   /* its latest send, in ferry_cycles */
    size_t held_bytes;
} ferry_ucp_ep_t;

static inline ferry_ucp_iface_t *ferry_ucp_iface_of(const ferry_ucp_ep_t *ep)
{
    return (ferry_ucp_iface_t *)ep->super.iface;
}

/* ucp.c. A further one to the same peer, if it has one already. */
ucs_status_t ferry_ucp_create_handle(ferry_ucp_ep_t *ep, ucp_ep_h *handle);

/* send.c */
ucs_status_t ferry_ucp_send_init(ferry_ucp_iface_t *iface);
void ferry_ucp_reserve_spare(ferry_ucp_iface_t *iface);
/* The next fragment, on that UCP endpoint, if it is short and can leave at once. */
bool ferry_ucp_send_on(ferry_ucp_ep_t *ep, ucp_ep_h handle, unsigned type, const void *header,
                       size_t header_size, const void *data, size_t length);
bool ferry_ucp_send_short(ferry_ep_t *super, unsigned type, ferry_short_header_t header,
                          const void *data, size_t length);
ucs_status_t ferry_ucp_send_immediate(ferry_ep_t *super, unsigned type, unsigned flags,
                                      const void *header, size_t header_size, const void *data,
                                      size_t length, ferry_completion_t *completion);
bool ferry_ucp_send_pending(ferry_ep_t *super, ferry_pending_send_t *send);

/* rndv.c */
ucs_status_t ferry_ucp_rndv_init(ferry_ucp_iface_t *iface);
void ferry_ucp_rndv_receive(ferry_ep_t *ep, const void *descriptor, const ferry_buffer_t *buffer,
                            ferry_sink_t *sink, size_t length, ferry_completion_t *completion);
void ferry_ucp_rndv_release(ferry_ep_t *ep, const void *descriptor);

/* wakeup.c */
void ferry_ucp_wakeup_init(ferry_ucp_iface_t *iface);

/* memory.c */
bool ferry_ucp_mem_alloc(ferry_ep_t *ep, size_t size, ferry_shared_memory_t *memory);
void ferry_ucp_mem_free(ferry_ep_t *ep, void *handle);
void *ferry_ucp_mem_attach(ferry_ep_t *ep, uint64_t address, const void *key, void **handle);
void ferry_ucp_mem_detach(ferry_ep_t *ep, void *handle);

#endif
