/* Fetching the payload of a bulk parcel, by UCP's rendezvous. Each ticket goes to exactly one of
 * these calls, in its handler or later. Until then it pins up to FERRY_TICKET_BYTES. */
#ifndef FERRY_LINK_BULK_H
#define FERRY_LINK_BULK_H

#include "datatype/buffer.h"
#include "link/peer.h"

#define FERRY_TICKET_BYTES 8192

/* UCP's rendezvous hangs if only one end's UCX serves the memory's type. It may connect. */
FERRY_INTERNAL bool ferry_bulk_peer_serves(ferry_peer_t *peer, int memory_type);

/* Whether a rendezvous with this peer can read or write the buffer in place. */
static inline bool ferry_bulk_suits_buffer(ferry_peer_t *peer, const ferry_buffer_t *buffer)
{
    return ferry_buffer_is_contiguous(buffer) ||
           (buffer->shape == FERRY_SHAPE_DEVICE &&
            ferry_bulk_peer_serves(peer, buffer->memory_type));
}

/* Whether it is also the best way. */
static inline bool ferry_bulk_pays(ferry_peer_t *peer, const ferry_buffer_t *buffer)
{
    return peer->takes_bulk && !(peer->bulk_is_slower && ferry_buffer_is_contiguous(buffer)) &&
           ferry_bulk_suits_buffer(peer, buffer);
}

/* `length` is the one that the handler was given. The buffer suits bulk. */
FERRY_INTERNAL void ferry_bulk_fetch(ferry_peer_t *peer, const void *ticket,
                                     const ferry_buffer_t *buffer, size_t length,
                                     ferry_done_t *done);
/* Slower, as it takes a copy, but the destination may have any layout or size. */
FERRY_INTERNAL void ferry_bulk_fetch_to_sink(ferry_peer_t *peer, const void *ticket,
                                             ferry_sink_t *sink, size_t length, ferry_done_t *done);
/* The sender's parcel completes as if it had been fetched. */
FERRY_INTERNAL void ferry_bulk_drop(const void *ticket);

/* For src/link alone. */
ucs_status_t ferry_bulk_init(void);
void ferry_bulk_cleanup(void);

#endif
