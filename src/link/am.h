/* Frames as UCP active messages. For src/link alone.
 *
 *   UCP header: | sender's rank 4 | sequence 3, kind 1 | sender's job 4 | parcel's header |
 *
 * The job is there only between different jobs, which the active message's id tells. UCP promises
 * no order, hence the sequence number. With the 12 bytes of a short MPI message's header, 8 bytes
 * of payload still fit the first cache line of UCX's shared-memory queue. */
#ifndef FERRY_LINK_AM_H
#define FERRY_LINK_AM_H

#include "link/backlog.h"

enum {
    FERRY_AM_FOREIGN = 1 << 0,
    FERRY_AM_UNORDERED = 1 << 1, /* an urgent parcel, or a bulk one that passes beside a ring */
    FERRY_AM_SWAPPED = 1 << 2,   /* UCP's header is our payload, and its payload our header */
    FERRY_AM_IDS = 8
};

#define FERRY_SEQUENCE_MASK 0xffffffU

typedef struct ferry_am_prefix {
    uint32_t rank;
    uint32_t sequence_and_kind;
} ferry_am_prefix_t;

/* A batch's payload is a run of these, each followed by its header and payload. */
typedef struct ferry_batch_record {
    uint16_t length;
    uint8_t kind;
    uint8_t header_size;
} ferry_batch_record_t;

/* Sends the next frame of the backlog, whose head is `outgoing`; false if UCP has enough to do. */
bool ferry_am_send_frame(ferry_peer_t *peer, ferry_outgoing_t *outgoing);
void ferry_am_send_unordered(ferry_peer_t *peer, unsigned kind, const void *header,
                             size_t header_size);
/* Whether the parcel just queued should wait for more to join it. */
bool ferry_am_hold(ferry_peer_t *peer, const ferry_outgoing_t *outgoing);

/* Makes ready for ferry_am_lend. */
void ferry_am_reserve_flight(void);

ucs_status_t ferry_am_listen(void);
void ferry_am_forget_early(ferry_peer_t *peer);
/* True if UCP is delivering this ticket right now. It then drops it, once the handler returns. */
bool ferry_am_drop_arriving(const void *ticket);

#endif
