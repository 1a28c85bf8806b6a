#include "rma/piece.h"

/* Lanes with smaller frames split a piece. */
#define MIN_PIECE_BYTES 512
/* A run this long is worth a piece of its own. */
#define LONG_RUN_BYTES 2048
/* The runs that may be needed to finish an element. */
#define SPARE_RUNS 2

void ferry_piece_cut(ferry_piece_t *piece, const ferry_peer_t *peer, ferry_update_t update,
                     ferry_cursor_t *place, size_t left)
{
    size_t room = FERRY_MAX(peer->ep->max_fragment, (size_t)MIN_PIECE_BYTES);
    piece->length = 0;
    piece->run_count = 0;
    ferry_piece_add_run(piece, place, FERRY_MIN(left, ferry_whole_elements(update, room)));

    bool is_long = piece->length >= LONG_RUN_BYTES;
    while (!is_long && piece->length < left &&
           piece->run_count < FERRY_MAX_PIECE_RUNS - SPARE_RUNS) {
        size_t taken = (piece->run_count + 1 + SPARE_RUNS) * sizeof(ferry_run_t) + update.grain;
        /* A block that is cut short must not be cut inside an element. */
        size_t limit = taken < room ? ferry_whole_elements(update, room - taken) : 0;
        if (piece->length >= limit) {
            break;
        }
        ferry_piece_add_run(piece, place, FERRY_MIN(left, limit) - piece->length);
    }
    while (piece->length % update.grain != 0) {
        ferry_piece_add_run(piece, place, update.grain - piece->length % update.grain);
    }
}

size_t ferry_piece_describe(ferry_piece_header_t *header, const ferry_piece_t *piece)
{
    const ferry_run_t *run = &piece->runs[0];
    header->length = (uint32_t)piece->length;
    if (piece->run_count > 1) {
        header->run_count = piece->run_count;
        return FERRY_SHORT_PIECE_HEADER;
    }
    header->offset = run->start;
    if (run->count == 1) {
        return FERRY_SHORT_PIECE_HEADER;
    }
    header->flags |= FERRY_PIECE_STRIDED;
    header->block = run->block;
    header->stride = run->stride;
    return sizeof(*header);
}

bool ferry_piece_send_gathered(ferry_peer_t *peer, ferry_target_t *payer,
                               const ferry_piece_header_t *header, size_t header_size,
                               const ferry_piece_t *piece, ferry_cursor_t *operands,
                               const void **operand)
{
    size_t runs_size = header->run_count * sizeof(ferry_run_t);
    size_t operand_size = ferry_operand_size(header->update, header->length);
    uintptr_t address = 0;
    if (runs_size == 0 &&
        (operand_size == 0 || ferry_cursor_take_adjacent(operands, operand_size, &address))) {
        *operand = (const void *)address;
        return false;
    }
    ferry_payload_t *payload = ferry_payload_new(payer, runs_size + operand_size);
    memcpy(payload->bytes, piece->runs, runs_size);
    ferry_cursor_gather(operands, payload->bytes + runs_size, operand_size);
    ferry_payload_send(peer, FERRY_FRAME_PIECE, FERRY_SEND_MAY_WAIT, header, header_size, payload);
    return true;
}
