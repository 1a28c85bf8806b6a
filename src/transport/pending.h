/* A send that has not left yet, in its peer's queue. For the transports. */
#ifndef FERRY_TRANSPORT_PENDING_H
#define FERRY_TRANSPORT_PENDING_H

#include "transport/transport.h"

struct ferry_pending_send {
    ucs_list_link_t in_pending;
    ferry_ep_t *ep; /* as of when it was queued, so that an upgrade keeps the order */
    ferry_pending_send_t *next_in_batch;
    ferry_completion_t *completion;
    ucs_status_t status;
    unsigned refcount; /* one for the queue, and one for each fragment that is outstanding */
    unsigned flags;
    uint8_t type; /* of the next fragment */
    uint8_t header_size;
    size_t offset;
    size_t remaining;
    ferry_buffer_t payload;
    char header[FERRY_MAX_HEADER];
};

/* Steps past a fragment. The caller gets a reference, and releases it once the fragment's payload
 * is no longer needed. After the last, the send is out of the queue. */
static inline void ferry_pending_send_advance(ferry_pending_send_t *send, size_t length)
{
    send->type = FERRY_AM_FRAGMENT;
    send->header_size = 0;
    send->offset += length;
    send->remaining -= length;
    if (send->remaining > 0) {
        send->refcount++;
    } else {
        ucs_list_del(&send->in_pending);
    }
}

void ferry_pending_send_release(ferry_pending_send_t *send, ucs_status_t status);
/* peer->flush */
unsigned ferry_pending_progress(ferry_callback_t *callback);
void ferry_pending_purge(ferry_peer_t *peer, ucs_status_t status);

#endif
