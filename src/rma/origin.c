#include "rma/origin.h"

#include "link/attach.h"
#include "rma/wait.h"
#include "rma/wire.h"

/* An operand this small is copied if it cannot leave at once; a larger one is read in place. */
#define COPY_BYTES 1024
/* Lanes with smaller frames split a piece. */
#define MIN_PIECE_BYTES 512
/* A run this long is worth a piece of its own. */
#define LONG_RUN_BYTES 2048
/* The runs that may be needed to finish an element. */
#define SPARE_RUNS 2

typedef struct piece {
    size_t length;
    size_t run_count;
    ferry_run_t runs[FERRY_MAX_PIECE_RUNS];
} piece_t;

static void add_run(piece_t *piece, ferry_cursor_t *place, size_t limit)
{
    ferry_run_t *run = &piece->runs[piece->run_count++];
    *run = ferry_cursor_next_run(place, limit);
    piece->length += ferry_run_size(run);
}

static void cut_piece(piece_t *piece, const ferry_peer_t *peer, ferry_update_t update,
                      ferry_cursor_t *place, size_t left)
{
    size_t room = FERRY_MAX(peer->fragment, (size_t)MIN_PIECE_BYTES);
    piece->length = 0;
    piece->run_count = 0;
    add_run(piece, place, FERRY_MIN(left, ferry_whole_elements(update, room)));

    bool is_long = piece->length >= LONG_RUN_BYTES;
    while (!is_long && piece->length < left &&
           piece->run_count < FERRY_MAX_PIECE_RUNS - SPARE_RUNS) {
        size_t taken = (piece->run_count + 1 + SPARE_RUNS) * sizeof(ferry_run_t) + update.grain;
        /* A block that is cut short must not be cut inside an element. */
        size_t limit = taken < room ? ferry_whole_elements(update, room - taken) : 0;
        if (piece->length >= limit) {
            break;
        }
        add_run(piece, place, FERRY_MIN(left, limit) - piece->length);
    }
    while (piece->length % update.grain != 0) {
        add_run(piece, place, update.grain - piece->length % update.grain);
    }
}

static FERRY_ALWAYS_INLINE void expect_reply(ferry_pending_t *pending, ferry_piece_header_t *header)
{
    header->cookie = (uintptr_t)pending;
    header->flags |= FERRY_PIECE_FETCHES;
    ferry_pending_add_part(pending, FERRY_PART_COST + (pending->staged ? header->length : 0));
    pending->target->asked++;
    pending->target->unconfirmed = false;
}

/* A program that flushes after every operation would pay a second message for the question. */
static FERRY_ALWAYS_INLINE void count_write(ferry_target_t *target, ferry_piece_header_t *header,
                                            bool is_last)
{
    header->cookie = (uintptr_t)target;
    target->unconfirmed = !is_last || target->writes++ > 0 || !target->asks_ahead;
    if (!target->unconfirmed) {
        header->flags |= FERRY_PIECE_ASKS;
        target->asked++;
    }
    ferry_target_make_busy(target);
}

static FERRY_ALWAYS_INLINE void send_short(ferry_target_t *target, size_t offset,
                                           ferry_update_t update, const void *operand, void *result,
                                           size_t length)
{
    ferry_piece_header_t header = {.window = target->window_id,
                                   .update = update,
                                   .offset = offset,
                                   .length = (uint32_t)length};
    ferry_pending_t *pending = NULL;
    if (result != NULL) {
        pending = ferry_pending_open(target, NULL);
        pending->staged = true;
        ferry_layout_init(&pending->result, (uintptr_t)result, length);
        pending->cursor = ferry_cursor(&pending->result);
        expect_reply(pending, &header);
    } else {
        count_write(target, &header, true);
    }
    ferry_wire_send(target->peer, target, FERRY_FRAME_PIECE, FERRY_SEND_MAY_WAIT, &header,
                    FERRY_SHORT_PIECE_HEADER, operand, ferry_operand_size(update, length));
    if (pending != NULL) {
        ferry_pending_release(pending, MPI_SUCCESS);
    }
}

FERRY_NOINLINE bool ferry_origin_short(ferry_target_t *target, size_t offset, ferry_update_t update,
                                       const void *operand, void *result, size_t length)
{
    const ferry_window_t *window = target->window;
    if (length > COPY_BYTES || target->mapped || window->nic != NULL ||
        (offset + length > target->size && !ferry_window_is_dynamic(window))) {
        return false;
    }
    ferry_enter();
    bool can_send =
        target->peer != NULL && target->peer->status == UCS_OK && ferry_target_has_room(target);
    if (FERRY_LIKELY(can_send)) {
        send_short(target, offset, update, operand, result, length);
    }
    ferry_leave();
    ferry_rma_serve_sometimes();
    return can_send;
}

/* Returns the size of the header. */
static size_t describe_piece(ferry_piece_header_t *header, const piece_t *piece)
{
    const ferry_run_t *run = &piece->runs[0];
    header->length = (uint32_t)piece->length;
    if (piece->run_count > 1) {
        header->run_count = (uint16_t)piece->run_count;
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

static void send_piece(ferry_pending_t *pending, const ferry_piece_header_t *header,
                       size_t header_size, const piece_t *piece, ferry_cursor_t *operands)
{
    ferry_target_t *target = pending->target;
    size_t runs_size = header->run_count * sizeof(ferry_run_t);
    size_t operand_size = ferry_operand_size(header->update, header->length);
    uintptr_t operand = 0;
    if (runs_size > 0 ||
        (operand_size > 0 && !ferry_cursor_take_adjacent(operands, operand_size, &operand))) {
        ferry_payload_t *payload = ferry_payload_new(target, runs_size + operand_size);
        memcpy(payload->bytes, piece->runs, runs_size);
        ferry_cursor_gather(operands, payload->bytes + runs_size, operand_size);
        ferry_payload_send(target->peer, FERRY_FRAME_PIECE, FERRY_SEND_MAY_WAIT, header,
                           header_size, payload);
    } else if (operand_size <= COPY_BYTES) {
        ferry_wire_send(target->peer, target, FERRY_FRAME_PIECE, FERRY_SEND_MAY_WAIT, header,
                        header_size, (void *)operand, operand_size);
    } else {
        ferry_pending_add_part(pending, FERRY_PART_COST);
        ferry_wire_lend(target->peer, FERRY_FRAME_PIECE, FERRY_SEND_MAY_WAIT, header, header_size,
                        (void *)operand, operand_size, &pending->part_done);
    }
}

static int send_pieces(ferry_target_t *target, ferry_operation_t *operation)
{
    ferry_pending_t *pending = ferry_operation_defer(operation, target);
    if (operation->fetches) {
        pending->staged =
            operation->update.atomic || !ferry_layout_is_contiguous(&operation->place);
        ferry_pending_set_result(pending, &operation->result);
    }
    ferry_cursor_t place = ferry_cursor(&operation->place);
    ferry_cursor_t operands = ferry_cursor(&operation->operand);
    piece_t piece;
    int error = MPI_SUCCESS;
    for (size_t left = operation->length; left > 0; left -= piece.length) {
        error = ferry_target_await_room(target, operation->call);
        if (error != MPI_SUCCESS) {
            break;
        }
        cut_piece(&piece, target->peer, operation->update, &place, left);
        ferry_piece_header_t header = {.window = target->window_id, .update = operation->update};
        size_t header_size = describe_piece(&header, &piece);
        if (operation->fetches) {
            expect_reply(pending, &header);
        } else {
            count_write(target, &header, piece.length == left);
        }
        send_piece(pending, &header, header_size, &piece, &operands);
    }
    ferry_pending_release(pending, error);
    return error;
}

int ferry_origin_probe(ferry_target_t *target, const ferry_operation_t *operation)
{
    ferry_pending_t *pending = ferry_pending_open(target, NULL);
    ferry_cursor_t place = ferry_cursor(&operation->place);
    piece_t piece;
    for (size_t left = operation->length;
         left > 0 && ferry_target_await_room(target, operation->call) == MPI_SUCCESS;
         left -= piece.length) {
        piece.length = 0;
        piece.run_count = 0;
        while (piece.length < left && piece.run_count < FERRY_MAX_PIECE_RUNS) {
            add_run(&piece, &place, left - piece.length);
        }
        ferry_piece_header_t header = {.window = target->window_id,
                                       .update = FERRY_GET,
                                       .run_count = (uint16_t)piece.run_count};
        expect_reply(pending, &header);
        send_piece(pending, &header, FERRY_SHORT_PIECE_HEADER, &piece, NULL);
    }
    return ferry_pending_await(pending, operation->call);
}

static bool takes_several_pieces(const ferry_target_t *target, const ferry_operation_t *operation)
{
    ferry_cursor_t place = ferry_cursor(&operation->place);
    piece_t piece;
    cut_piece(&piece, target->peer, operation->update, &place, operation->length);
    return piece.length < operation->length;
}

static bool suits_kernel_copy(const ferry_target_t *target, const ferry_operation_t *operation)
{
    return target->peer->attachable && !operation->update.atomic &&
           operation->length >= ferry_rma.settings.attach_bytes &&
           ferry_layout_is_contiguous(&operation->place) &&
           ferry_layout_is_contiguous(ferry_operation_local_side(operation));
}

static bool copy_by_kernel(const ferry_target_t *target, const ferry_operation_t *operation)
{
    const ferry_layout_t *local = ferry_operation_local_side(operation);
    void *here = (void *)(local->base + local->only.start);
    uint64_t there = target->address + operation->place.base + operation->place.only.start;
    ferry_leave();
    bool copied = operation->fetches
                      ? ferry_attach_read(target->peer, here, there, operation->length)
                      : ferry_attach_write(target->peer, there, here, operation->length);
    ferry_enter();
    return copied;
}

int ferry_origin_access(ferry_target_t *target, ferry_operation_t *operation)
{
    int error = ferry_target_connect(target);
    if (error != MPI_SUCCESS) {
        return error;
    }
    bool by_kernel = suits_kernel_copy(target, operation);
    if (!ferry_window_is_dynamic(target->window)) {
        by_kernel = by_kernel && target->address != 0;
    } else if (by_kernel ||
               (operation->update.op != FERRY_OP_NONE && takes_several_pieces(target, operation))) {
        /* The owner checks each piece, but an operation that it refuses must change nothing. */
        error = ferry_origin_probe(target, operation);
    }
    if (error != MPI_SUCCESS || (by_kernel && copy_by_kernel(target, operation))) {
        return error;
    }
    return send_pieces(target, operation);
}

void ferry_origin_on_reply(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    ferry_reply_t reply;
    memcpy(&reply, header, sizeof(reply));
    if (reply.kind != FERRY_REPLY_FETCHED) {
        ferry_target_t *target = (ferry_target_t *)(uintptr_t)reply.cookie;
        target->answered += reply.kind == FERRY_REPLY_ANSWER;
        if (reply.kind == FERRY_REPLY_GRANT) {
            target->granted = true;
        }
        if (FERRY_UNLIKELY(reply.error != MPI_SUCCESS)) {
            ferry_target_fail(target, reply.error);
        }
        return;
    }
    if (FERRY_UNLIKELY(length < reply.length && reply.error == MPI_SUCCESS)) {
        ferry_wire_assemble(peer, ferry_origin_on_reply, &reply, sizeof(reply), data, length,
                            reply.length);
        return;
    }
    ferry_pending_t *pending = (ferry_pending_t *)(uintptr_t)reply.cookie;
    if (FERRY_LIKELY(pending->error == MPI_SUCCESS)) {
        ferry_cursor_scatter(&pending->cursor, data, length);
    }
    pending->target->answered++;
    ferry_target_refund(pending->target, FERRY_PART_COST + (pending->staged ? reply.length : 0));
    ferry_pending_release(pending, reply.error);
}
