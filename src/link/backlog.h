/* Parcels that have not yet left, in order for each peer. For src/link alone. */
#ifndef FERRY_LINK_BACKLOG_H
#define FERRY_LINK_BACKLOG_H

#include "link/send.h"

typedef struct ferry_outgoing {
    ucs_list_link_t in_backlog;
    struct ferry_outgoing *next_in_batch;
    ferry_done_t *done;
    ucs_status_t status;
    unsigned holds; /* one for the backlog, and one for each flight */
    unsigned flags;
    uint8_t kind; /* of the next frame */
    uint8_t header_size;
    size_t offset;
    size_t remaining;
    ferry_buffer_t payload;
    char header[FERRY_MAX_HEADER];
} ferry_outgoing_t;

void ferry_backlog_init(void);
void ferry_backlog_cleanup(void);
/* Sends what the lanes will take, for every peer. Returns the number of frames. */
unsigned ferry_backlog_progress(void);
void ferry_backlog_fail(ferry_peer_t *peer, ucs_status_t status);
void ferry_outgoing_release(ferry_outgoing_t *outgoing, ucs_status_t status);

/* Steps past a frame that has been sent. After the last, the parcel is out of the backlog and the
 * caller releases the backlog's hold. */
static inline bool ferry_outgoing_advance(ferry_outgoing_t *outgoing, size_t length)
{
    outgoing->kind = FERRY_FRAME_MORE;
    outgoing->header_size = 0;
    outgoing->offset += length;
    outgoing->remaining -= length;
    if (outgoing->remaining > 0) {
        return false;
    }
    ucs_list_del(&outgoing->in_backlog);
    return true;
}

#endif
