/* The link carries parcels: a kind, a header of up to 56 bytes, and a payload of any length.
 * Parcels from one peer arrive in the order in which they were sent, whatever their kind or lane.
 *
 * A parcel travels as one or more frames. Its kind's handler gets the first frame. If that is not
 * the whole payload, which the header must tell, the handler sets peer->sink to get the rest.
 *
 * Handlers, sinks and completions run under the link's lock. They may send, but never wait, and
 * never call into the host in a way that could come back to ferry: ferry_defer is for that. */
#ifndef FERRY_LINK_FRAME_H
#define FERRY_LINK_FRAME_H

#include <stddef.h>
#include <ucs/type/status.h>

#define FERRY_MAX_HEADER 56
#define FERRY_MAX_AM_PAYLOAD 65000 /* below the 64 KiB that UCX reads from a socket at once */

typedef struct ferry_peer ferry_peer_t;

enum {
    FERRY_FRAME_MORE,  /* more payload of the parcel before */
    FERRY_FRAME_BATCH, /* several small parcels in one active message */
    FERRY_FRAME_RING_OFFER,
    FERRY_FRAME_RING_REFUSE,
    FERRY_FRAME_RING_START,
    FERRY_FRAME_RING_RECALL,
    FERRY_FRAME_RING_STOP,
    FERRY_FRAME_GOODBYE,

    /* Each layer's own kinds start at a block. */
    FERRY_KINDS_PER_BLOCK = 16,
    FERRY_FRAMES_P2P = 16,
    FERRY_FRAMES_WATCH = 48,
    FERRY_FRAMES_RMA = 64,
    FERRY_FRAME_KINDS = 128
};

/* header and data may be unaligned, and last only for the call. For a bulk parcel, data is a
 * ticket for link/bulk.h and length is that of the whole payload. */
typedef void ferry_handler_t(ferry_peer_t *peer, const void *header, const void *data,
                             size_t length);

/* Takes a payload piece by piece, in order. A piece may end at any byte. */
typedef struct ferry_sink ferry_sink_t;
struct ferry_sink {
    void (*take)(ferry_sink_t *sink, const void *data, size_t length);
};

/* Called exactly once for each use, possibly before the call that took it returns. */
typedef struct ferry_done ferry_done_t;
struct ferry_done {
    void (*call)(ferry_done_t *done, ucs_status_t status);
};

static inline void ferry_done_call(ferry_done_t *done, ucs_status_t status)
{
    if (done != NULL) {
        done->call(done, status);
    }
}

#endif
