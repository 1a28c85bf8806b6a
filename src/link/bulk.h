/* Fetching the payload of a bulk parcel, by UCP's rendezvous. Each ticket goes to exactly one of
 * these calls, in its handler or later. Until then it pins up to FERRY_TICKET_BYTES. */
#ifndef FERRY_LINK_BULK_H
#define FERRY_LINK_BULK_H

#include "copy/buffer.h"
#include "link/peer.h"

#define FERRY_TICKET_BYTES 8192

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
