/* The parcels of the point-to-point protocols. S sends the message, R receives it.
 *
 *   eager          S: SHORT, or LONG          R: DONE if the send is synchronous
 *   rendezvous     S: OFFER                   R: ACCEPT          S: DATA or BULK_DATA
 *   early offer    S: OFFER                   R: the same, or a copy, before any receive
 *   direct         S: BULK_OFFER              R fetches it through UCP
 *   shared copy    S: OFFER                   R: HELP, DONE      S: HELPED
 *
 * A request's id is its address: the ranks of a job trust each other. */
#ifndef FERRY_P2P_WIRE_H
#define FERRY_P2P_WIRE_H

#include <stdint.h>

#include "link/frame.h"

enum {
    FERRY_P2P_SHORT = FERRY_FRAMES_P2P, /* ferry_envelope_t; always a single frame */
    FERRY_P2P_LONG,                     /* ferry_eager_header_t */
    FERRY_P2P_OFFER,                    /* ferry_offer_header_t */
    FERRY_P2P_BULK_OFFER,               /* ferry_eager_header_t */
    FERRY_P2P_ACCEPT,                   /* ferry_accept_header_t */
    FERRY_P2P_DATA,                     /* ferry_part_header_t */
    FERRY_P2P_BULK_DATA,                /* ferry_part_header_t */
    FERRY_P2P_DONE,                     /* the send's id */
    FERRY_P2P_HELP,                     /* ferry_help_header_t */
    FERRY_P2P_HELPED,                   /* ferry_part_header_t */
    FERRY_P2P_CANCEL,                   /* ferry_cancel_header_t */
    FERRY_P2P_CANCEL_ANSWER,            /* ferry_cancel_header_t */
    FERRY_P2P_ALIAS,                    /* ferry_alias_header_t */
    FERRY_P2P_CREDIT_PING,              /* nothing */
    FERRY_P2P_CREDIT,                   /* ferry_credit_header_t */

    /* In the watch's block, where they do not pass for the program's progress */
    FERRY_P2P_CREDIT_ASK = FERRY_FRAMES_WATCH + FERRY_KINDS_PER_BLOCK - 2, /* nothing */
    FERRY_P2P_OVER_BUDGET /* to rank 0: the sender's budget */
};

/* Every lane carries this much in one frame, whatever the settings. */
#define FERRY_MIN_FRAGMENT 64

typedef struct ferry_envelope {
    uint32_t context; /* the communicator (p2p/comm.h) */
    int32_t source;
    int32_t tag;
} ferry_envelope_t;

/* Field by field, since a load that spans two earlier stores stalls. The header may be unaligned.
 */
static inline ferry_envelope_t ferry_envelope_read(const void *header)
{
    const struct __attribute__((packed, may_alias)) {
        ferry_envelope_t fields;
    } *wire = header;
    return (ferry_envelope_t){wire->fields.context, wire->fields.source, wire->fields.tag};
}

typedef struct ferry_eager_header {
    ferry_envelope_t envelope;
    uint32_t is_early; /* of an offer: the send may complete before its receive is posted */
    uint64_t size;
    uint64_t send_id; /* 0 if the sender wants no answer */
} ferry_eager_header_t;

typedef struct ferry_offer_header {
    ferry_eager_header_t message;
    uint64_t address; /* of contiguous host memory; otherwise 0 */
} ferry_offer_header_t;

/* Marks the id of an unexpected message, in place of a receive's. */
#define FERRY_ID_OF_MESSAGE UINT64_C(1)

typedef struct ferry_part_header {
    uint64_t receive_id;
    uint64_t offset;
    uint64_t length;
} ferry_part_header_t;

typedef struct ferry_accept_header {
    ferry_part_header_t part;
    uint64_t send_id;
    uint32_t as_bulk;
    uint32_t is_last; /* it stands for DONE too */
} ferry_accept_header_t;

typedef struct ferry_help_header {
    uint64_t send_id;
    uint64_t receive_id;
    uint64_t address;
    uint64_t length;
    uint64_t chunk;
    uint64_t generation;
} ferry_help_header_t;

typedef struct ferry_cancel_header {
    uint64_t send_id;
    uint32_t context;
    uint32_t cancelled;
} ferry_cancel_header_t;

typedef struct ferry_alias_header {
    uint64_t name[2];
    uint32_t alias;
    uint32_t unused;
} ferry_alias_header_t;

typedef struct ferry_credit_header {
    uint32_t number; /* notices may pass each other */
    uint32_t is_full;
    uint64_t pings; /* that have been read, in all */
} ferry_credit_header_t;

#endif
