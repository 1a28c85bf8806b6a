/* The parcels of one-sided communication.
 *
 * The origin cuts an operation into pieces. Each is complete in itself and sized for one frame, so
 * the target applies it straight from the lane and keeps no state for it, and a datatype of any
 * size costs it no memory.
 *
 *   PIECE  | ferry_piece_header_t | runs, if the header cannot describe the memory | operand |
 *   NOTE   | ferry_note_t |
 *   REPLY  | ferry_reply_t | fetched bytes |
 *
 * A cookie is an address in the origin, which the target hands back. */
#ifndef FERRY_RMA_WIRE_H
#define FERRY_RMA_WIRE_H

#include "rma/update.h"
#include "rma/window.h"
#include "transport/shm/shm.h"

enum {
    FERRY_FRAME_PIECE = FERRY_AM_RMA,
    FERRY_FRAME_NOTE,
    FERRY_FRAME_REPLY,
    FERRY_FRAME_BULK_PUT, /* these three have ferry_rma_bulk_header_t (rma/bulk.h) */
    FERRY_FRAME_BULK_GET,
    FERRY_FRAME_BULK_REPLY
};

#define FERRY_MAX_PIECE_RUNS 256

enum {
    FERRY_PIECE_FETCHES = 1 << 0,  /* the cookie is a pending, not a target */
    FERRY_PIECE_ASKS = 1 << 1,     /* for an answer, once it has been applied */
    FERRY_PIECE_STRIDED = 1 << 2,  /* the header goes on to `block` and `stride` */
    FERRY_PIECE_REVOCABLE = 1 << 3 /* rma/neighbour.h; the cookie is always a target */
};

typedef struct ferry_piece_header {
    uint32_t window;
    ferry_update_t update;
    uint64_t cookie;
    uint64_t offset;
    uint32_t length; /* 0 only asks whether the runs are attached */
    uint32_t run_count : 9;
    uint32_t flags : 4;
    uint32_t neighbour : 19; /* the origin's index on its node, if the piece is revocable */

    uint64_t block;
    int64_t stride;
} ferry_piece_header_t;

#define FERRY_SHORT_PIECE_HEADER offsetof(ferry_piece_header_t, block)

/* The place of a piece that has no runs. */
static inline void ferry_piece_place(const ferry_piece_header_t *piece, ferry_layout_t *place)
{
    if (piece->flags & FERRY_PIECE_STRIDED) {
        ferry_layout_init_run(
            place, piece->offset,
            (ferry_run_t){0, piece->block, piece->length / piece->block, piece->stride});
    } else {
        ferry_layout_init(place, piece->offset, piece->length);
    }
}

typedef enum ferry_note_kind {
    FERRY_NOTE_ASK,
    FERRY_NOTE_LOCK,   /* gets FERRY_REPLY_GRANT */
    FERRY_NOTE_UNLOCK, /* is a question too */
    FERRY_NOTE_NUDGE,  /* the owner should look at the tickets that it holds for others */
    FERRY_NOTE_POST,
    FERRY_NOTE_COMPLETE,
    FERRY_NOTE_RESUME /* gets FERRY_REPLY_RESUMED (rma/neighbour.h) */
} ferry_note_kind_t;

typedef struct ferry_note {
    uint64_t cookie;
    uint32_t window;
    int32_t rank;
    uint8_t kind;
    bool exclusive;
} ferry_note_t;

typedef enum ferry_reply_kind {
    FERRY_REPLY_ANSWER,
    FERRY_REPLY_FETCHED, /* is an answer too */
    FERRY_REPLY_REFUSAL, /* of a piece that asked nothing */
    FERRY_REPLY_GRANT,
    FERRY_REPLY_LOCKERS, /* a ferry_lockers_t follows, for a rank that still waits for its grant */
    FERRY_REPLY_FETCHED_REVOCABLE,
    FERRY_REPLY_RESUMED
} ferry_reply_kind_t;

typedef struct ferry_reply {
    uint64_t cookie;
    uint32_t length; /* as asked for; no bytes follow an error */
    uint16_t kind;
    uint16_t error;
} ferry_reply_t;

typedef struct ferry_rma_bulk_header {
    uint64_t cookie; /* a pending */
    uint64_t offset;
    uint64_t length;
    uint32_t window;
    int32_t error;
} ferry_rma_bulk_header_t;

/* A payload of our own, freed when it has left. */
typedef struct ferry_payload {
    ferry_completion_t done;
    ferry_target_t *payer; /* or NULL */
    size_t size;
    char bytes[];
} ferry_payload_t;

ferry_payload_t *ferry_payload_new(ferry_target_t *payer, size_t size);
void ferry_payload_send(ferry_peer_t *peer, unsigned kind, unsigned flags, const void *header,
                        size_t header_size, ferry_payload_t *payload);

/* The data must last until `done`. */
void ferry_wire_lend(ferry_peer_t *peer, unsigned kind, unsigned flags, const void *header,
                     size_t header_size, const void *data, size_t length, ferry_completion_t *done);

/* The data may be reused at once. */
static FERRY_ALWAYS_INLINE void ferry_wire_send(ferry_peer_t *peer, ferry_target_t *payer,
                                                unsigned kind, unsigned flags, const void *header,
                                                size_t header_size, const void *data, size_t length)
{
    if (ferry_send_immediate(peer, kind, flags, header, header_size, data, length, NULL) !=
        UCS_OK) {
        ferry_payload_t *payload = ferry_payload_new(payer, length);
        ferry_copy(payload->bytes, data, length);
        ferry_payload_send(peer, kind, flags, header, header_size, payload);
    }
}

/* To a connected target. */
void ferry_wire_note(ferry_target_t *target, ferry_note_kind_t kind, bool exclusive);
void ferry_wire_reply(ferry_peer_t *peer, uint64_t cookie, ferry_reply_kind_t kind, int error);

/* A parcel that was sized for one lane may come in several frames of another. This collects the
 * rest of it, then calls the handler again with all `total` bytes. */
void ferry_wire_assemble(ferry_peer_t *peer, ferry_am_handler_t *handler, const void *header,
                         size_t header_size, const void *data, size_t length, size_t total);
/* Drops the half-arrived parcel of a peer; of every peer, for NULL. */
void ferry_wire_forget(const ferry_peer_t *peer);

#endif
