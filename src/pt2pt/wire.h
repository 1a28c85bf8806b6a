/* The active messages of the point-to-point protocols. S sends the MPI message, R receives it.
 *
 *   eager          S: EAGER_SHORT or EAGER
 *   synchronous    S: EAGER_SYNC             R: ATS
 *   rendezvous     S: RTS                    R: CTS                 S: DATA or RNDV_DATA
 *   eager RTS      S: RTS                    R: the same, or a copy and ATS, before any receive
 *   get            S: RGET                   R fetches it by the transport's own rendezvous
 *   get by a ring  S: RGET_DESCRIPTOR, then RGET_ENVELOPE           the same
 *   shared copy    S: RTS                    R: RTR, then ATS       S: ATP
 *
 * The names are ob1's and UCP's: ready to send, clear to send, ready to receive, acknowledge to
 * sender, acknowledge to put. A request's id is its address: the ranks of a job trust each other.
 */
#ifndef FERRY_PT2PT_WIRE_H
#define FERRY_PT2PT_WIRE_H

#include <stdint.h>

#include "core/am.h"

enum {
    FERRY_AM_EAGER_SHORT = FERRY_AM_PT2PT, /* ferry_envelope_t; always a single fragment */
    FERRY_AM_EAGER,                        /* ferry_eager_header_t */
    FERRY_AM_EAGER_SYNC,                   /* ferry_sync_header_t */
    FERRY_AM_RTS,                          /* ferry_rts_header_t */
    FERRY_AM_RGET,                         /* ferry_match_header_t */
    FERRY_AM_RGET_DESCRIPTOR,              /* no header */
    FERRY_AM_RGET_ENVELOPE,                /* ferry_match_header_t */
    FERRY_AM_CTS,                          /* ferry_cts_header_t */
    FERRY_AM_DATA,                         /* ferry_data_header_t */
    FERRY_AM_RNDV_DATA,                    /* ferry_data_header_t */
    FERRY_AM_ATS,                          /* | send id 8 | */
    FERRY_AM_RTR,                          /* ferry_rtr_header_t */
    FERRY_AM_ATP,                          /* ferry_data_header_t */
    FERRY_AM_CANCEL,                       /* ferry_cancel_header_t */
    FERRY_AM_CANCEL_ACK,                   /* ferry_cancel_header_t */
    FERRY_AM_ALIAS,                        /* ferry_alias_header_t */
    FERRY_AM_CREDIT_PING,                  /* no header */
    FERRY_AM_CREDIT,                       /* ferry_credit_header_t */

    /* In diag's block, where they do not pass for the program's progress */
    FERRY_AM_CREDIT_REQUEST = FERRY_AM_DIAG + FERRY_AM_BLOCK - 2, /* no header */
    FERRY_AM_OVER_BUDGET                                          /* to rank 0: | budget 8 | */
};

/* | context 4 | source 4 | tag 4 | */
typedef struct ferry_envelope {
    uint32_t context; /* the communicator (pt2pt/comm.h) */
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

/* | envelope 12 | size 4 | */
typedef struct ferry_eager_header {
    ferry_envelope_t envelope;
    uint32_t size;
} ferry_eager_header_t;

/* | eager header 16 | send id 8 | */
typedef struct ferry_sync_header {
    ferry_eager_header_t eager;
    uint64_t send_id;
} ferry_sync_header_t;

/* | envelope 12 | is eager RTS 4 | size 8 | send id 8 | */
typedef struct ferry_match_header {
    ferry_envelope_t envelope;
    uint32_t is_eager_rts; /* the send may complete before its receive is posted */
    uint64_t size;
    uint64_t send_id;
} ferry_match_header_t;

/* | match header 32 | address 8 | */
typedef struct ferry_rts_header {
    ferry_match_header_t match;
    uint64_t address; /* of contiguous host memory; otherwise 0 */
} ferry_rts_header_t;

/* Marks the id of an unexpected message, in place of a receive's. */
#define FERRY_ID_OF_MESSAGE UINT64_C(1)

/* | receive id 8 | offset 8 | length 8 | */
typedef struct ferry_data_header {
    uint64_t receive_id;
    uint64_t offset;
    uint64_t length;
} ferry_data_header_t;

/* | data header 24 | send id 8 | wants rndv 4 | is last 4 | */
typedef struct ferry_cts_header {
    ferry_data_header_t part;
    uint64_t send_id;
    uint32_t wants_rndv;
    uint32_t is_last; /* it stands for ATS too */
} ferry_cts_header_t;

/* | send id 8 | receive id 8 | address 8 | length 8 | chunk 8 | generation 8 | */
typedef struct ferry_rtr_header {
    uint64_t send_id;
    uint64_t receive_id;
    uint64_t address;
    uint64_t length;
    uint64_t chunk;
    uint64_t generation;
} ferry_rtr_header_t;

/* | send id 8 | context 4 | cancelled 4 | */
typedef struct ferry_cancel_header {
    uint64_t send_id;
    uint32_t context;
    uint32_t cancelled;
} ferry_cancel_header_t;

/* | extended id 16 | alias 4 | unused 4 | */
typedef struct ferry_alias_header {
    uint64_t name[2];
    uint32_t alias;
    uint32_t unused;
} ferry_alias_header_t;

/* | sequence 4 | is full 4 | pings 8 | */
typedef struct ferry_credit_header {
    uint32_t sequence; /* these may pass each other */
    uint32_t is_full;
    uint64_t pings; /* that have been read, in all */
} ferry_credit_header_t;

#endif
