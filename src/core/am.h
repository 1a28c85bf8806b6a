/* Active messages: a type, a header of up to 56 bytes, and a payload of any length. Those from one
 * peer arrive in the order in which they were sent, whatever their type or transport.
 *
 * A message travels as one or more fragments. Its type's handler gets the first. If that is not the
 * whole payload, which the header must tell, the handler sets peer->sink to get the rest.
 *
 * Handlers, sinks and completions run under the worker's lock. They may send, but never wait, and
 * never call into the host in a way that could come back to ferry: ferry_worker_defer is for that.
 */
#ifndef FERRY_CORE_AM_H
#define FERRY_CORE_AM_H

#include <stdbool.h>
#include <stddef.h>
#include <ucs/type/status.h>

#define FERRY_MAX_HEADER 56
#define FERRY_SHORT_HEADER 16
/* The payload that one fragment holds is between these, whatever the transport and its settings.
 * UCX reads 64 KiB from a socket at once. */
#define FERRY_MIN_FRAGMENT 64
#define FERRY_MAX_FRAGMENT 65000

typedef struct ferry_peer ferry_peer_t;

enum {
    FERRY_AM_FRAGMENT, /* more payload of the message before */
    FERRY_AM_BATCH,
    FERRY_AM_RING_ATTACH,
    FERRY_AM_RING_REJECT,
    FERRY_AM_RING_START,
    FERRY_AM_RING_RECALL,
    FERRY_AM_RING_STOP,
    FERRY_AM_FIN,
    FERRY_AM_RING_DOORBELL,
    FERRY_AM_PIECE,

    /* Each layer's own types start at a block. */
    FERRY_AM_BLOCK = 16,
    FERRY_AM_PT2PT = 16,
    FERRY_AM_DIAG = 48,
    FERRY_AM_RMA = 64,
    FERRY_AM_TYPES = 128
};

static inline bool ferry_am_is_diagnostic(unsigned type)
{
    return type / FERRY_AM_BLOCK == FERRY_AM_DIAG / FERRY_AM_BLOCK;
}

/* header and data may be unaligned, and last only for the call. For a message that was sent with
 * FERRY_SEND_RNDV, data is a descriptor for transport/rndv.h and length is that of the payload. */
typedef void ferry_am_handler_t(ferry_peer_t *peer, const void *header, const void *data,
                                size_t length);

/* For transport/control.h. `message` is whole and aligned, and lasts for the call. */
typedef void ferry_control_handler_t(ferry_peer_t *peer, const void *message, size_t size);

/* Takes a payload fragment by fragment, in order. A fragment may end at any byte. */
typedef struct ferry_sink ferry_sink_t;
struct ferry_sink {
    void (*take)(ferry_sink_t *sink, const void *data, size_t length);
};

/* Called exactly once for each use, possibly before the call that took it returns. */
typedef struct ferry_completion ferry_completion_t;
struct ferry_completion {
    void (*call)(ferry_completion_t *completion, ucs_status_t status);
};

static inline void ferry_completion_call(ferry_completion_t *completion, ucs_status_t status)
{
    if (completion != NULL) {
        completion->call(completion, status);
    }
}

#endif
