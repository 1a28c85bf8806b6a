/* Cutting an operation into pieces (rma/wire.h). */
#ifndef FERRY_RMA_PIECE_H
#define FERRY_RMA_PIECE_H

#include "rma/wire.h"

typedef struct ferry_piece {
    size_t length;
    size_t run_count;
    ferry_run_t runs[FERRY_MAX_PIECE_RUNS];
} ferry_piece_t;

static inline void ferry_piece_add_run(ferry_piece_t *piece, ferry_cursor_t *place, size_t limit)
{
    ferry_run_t *run = &piece->runs[piece->run_count++];
    *run = ferry_cursor_next_run(place, limit);
    piece->length += ferry_run_size(run);
}

/* The next piece of the `left` bytes that remain, sized for one frame to the peer. */
void ferry_piece_cut(ferry_piece_t *piece, const ferry_peer_t *peer, ferry_update_t update,
                     ferry_cursor_t *place, size_t left);
/* Puts the piece's place into the header, and returns the header's size. */
size_t ferry_piece_describe(ferry_piece_header_t *header, const ferry_piece_t *piece);
/* Sends a piece whose payload has to be gathered. For any other it returns false, and the caller
 * sends *operand. Either way it steps over the operand. `payer` may be NULL. */
bool ferry_piece_send_gathered(ferry_peer_t *peer, ferry_target_t *payer,
                               const ferry_piece_header_t *header, size_t header_size,
                               const ferry_piece_t *piece, ferry_cursor_t *operands,
                               const void **operand);

#endif
