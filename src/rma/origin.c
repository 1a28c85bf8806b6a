#include "rma/origin.h"

#include "rma/lock.h"
#include "rma/neighbour.h"
#include "rma/piece.h"
#include "transport/cma.h"

/* An operand this small is copied if it cannot leave at once; a larger one is read in place. */
#define COPY_BYTES 1024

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

/* The header has the piece's place and update. */
static FERRY_ALWAYS_INLINE void send_short(ferry_target_t *target, ferry_piece_header_t *header,
                                           const void *operand, void *result)
{
    ferry_pending_t *pending = NULL;
    if (result != NULL) {
        pending = ferry_pending_open(target, NULL);
        pending->staged = true;
        ferry_layout_init(&pending->result, (uintptr_t)result, header->length);
        pending->cursor = ferry_cursor(&pending->result);
        expect_reply(pending, header);
    } else {
        count_write(target, header, true);
    }
    ferry_wire_send(target->peer, target, FERRY_FRAME_PIECE, FERRY_SEND_MAY_WAIT, header,
                    header->flags & FERRY_PIECE_STRIDED ? sizeof(*header)
                                                        : FERRY_SHORT_PIECE_HEADER,
                    operand, ferry_operand_size(header->update, header->length));
    if (pending != NULL) {
        ferry_pending_release(pending, MPI_SUCCESS);
    }
}

void ferry_origin_resend(ferry_target_t *target, const ferry_piece_header_t *revoked,
                         const void *operand, void *result)
{
    ferry_piece_header_t header = *revoked;
    header.flags &= FERRY_PIECE_STRIDED;
    send_short(target, &header, operand, result);
    target->resent = ++target->window->serial;
}

/* One thread's may be left when the kernel refuses another thread's copy. */
static FERRY_ALWAYS_INLINE bool has_revocable_pieces(const ferry_target_t *target)
{
    return FERRY_UNLIKELY(target->neighbour != NULL) && !ferry_neighbour_is_idle(target);
}

FERRY_NOINLINE bool ferry_origin_short(ferry_target_t *target, size_t offset, ferry_update_t update,
                                       const void *operand, void *result, size_t length)
{
    const ferry_window_t *window = target->window;
    if ((length > COPY_BYTES && target->shared == NULL) || target->mapped || window->nic != NULL ||
        (offset + length > target->size && !ferry_window_is_dynamic(window))) {
        return false;
    }
    ferry_worker_lock(&ferry_ompi_worker);
    bool can_send = target->peer != NULL && target->peer->status == UCS_OK;
    if (can_send && target->may_attach) {
        can_send =
            target->neighbour != NULL &&
            ((length <= COPY_BYTES &&
              ferry_neighbour_short(target, offset, update, operand, result, length)) ||
             (!update.atomic && ferry_neighbour_copy(target, offset, operand, result, length)));
    } else if (can_send && length <= COPY_BYTES && ferry_target_has_room(target) &&
               !has_revocable_pieces(target)) {
        ferry_piece_header_t header = {.window = target->window_id,
                                       .update = update,
                                       .offset = offset,
                                       .length = (uint32_t)length};
        send_short(target, &header, operand, result);
        ferry_send_push(target->peer);
    } else {
        can_send = false;
    }
    ferry_worker_unlock(&ferry_ompi_worker);
    ferry_rma_serve_sometimes();
    return can_send;
}

static void send_piece(ferry_pending_t *pending, const ferry_piece_header_t *header,
                       size_t header_size, const ferry_piece_t *piece, ferry_cursor_t *operands)
{
    ferry_target_t *target = pending->target;
    size_t operand_size = ferry_operand_size(header->update, header->length);
    const void *operand;
    if (ferry_piece_send_gathered(target->peer, target, header, header_size, piece, operands,
                                  &operand)) {
        return;
    }
    if (operand_size <= COPY_BYTES) {
        ferry_wire_send(target->peer, target, FERRY_FRAME_PIECE, FERRY_SEND_MAY_WAIT, header,
                        header_size, operand, operand_size);
    } else {
        ferry_pending_add_part(pending, FERRY_PART_COST);
        ferry_wire_lend(target->peer, FERRY_FRAME_PIECE, FERRY_SEND_MAY_WAIT, header, header_size,
                        operand, operand_size, &pending->part_done);
    }
}

static int send_pieces(ferry_target_t *target, ferry_operation_t *operation,
                       ferry_remainder_t *remainder)
{
    ferry_pending_t *pending = ferry_operation_defer(operation, target);
    if (operation->fetches) {
        pending->staged =
            operation->update.atomic || !ferry_layout_is_contiguous(&operation->place);
        ferry_pending_set_result(pending, &operation->result);
        ferry_cursor_skip(&pending->cursor, operation->length - remainder->length);
    }
    ferry_piece_t piece;
    int error = MPI_SUCCESS;
    for (size_t left = remainder->length; left > 0; left -= piece.length) {
        error = ferry_target_await_room(target, operation->call);
        if (error != MPI_SUCCESS) {
            break;
        }
        ferry_piece_cut(&piece, target->peer, operation->update, &remainder->place, left);
        ferry_piece_header_t header = {.window = target->window_id, .update = operation->update};
        size_t header_size = ferry_piece_describe(&header, &piece);
        if (operation->fetches) {
            expect_reply(pending, &header);
        } else {
            count_write(target, &header, piece.length == left);
        }
        send_piece(pending, &header, header_size, &piece, &remainder->operands);
    }
    ferry_pending_release(pending, error);
    ferry_send_push(target->peer);
    return error;
}

static int ask_owner(ferry_target_t *target, const ferry_operation_t *operation)
{
    ferry_pending_t *pending = ferry_pending_open(target, NULL);
    ferry_cursor_t place = ferry_cursor(&operation->place);
    ferry_piece_t piece;
    for (size_t left = operation->length;
         left > 0 && ferry_target_await_room(target, operation->call) == MPI_SUCCESS;
         left -= piece.length) {
        piece.length = 0;
        piece.run_count = 0;
        while (piece.length < left && piece.run_count < FERRY_MAX_PIECE_RUNS) {
            ferry_piece_add_run(&piece, &place, left - piece.length);
        }
        ferry_piece_header_t header = {
            .window = target->window_id, .update = FERRY_GET, .run_count = piece.run_count};
        expect_reply(pending, &header);
        send_piece(pending, &header, FERRY_SHORT_PIECE_HEADER, &piece, NULL);
    }
    return ferry_pending_await(pending, operation->call);
}

static bool has_neighbour(ferry_target_t *target)
{
    if (target->may_attach && target->neighbour == NULL) {
        ferry_neighbour_open(target);
    }
    return target->may_attach;
}

int ferry_origin_probe(ferry_target_t *target, const ferry_operation_t *operation)
{
    int error = has_neighbour(target) ? ferry_neighbour_probe(target, operation) : MPI_SUCCESS;
    return error != MPI_SUCCESS || target->may_attach ? error : ask_owner(target, operation);
}

static bool takes_several_pieces(const ferry_target_t *target, const ferry_operation_t *operation)
{
    ferry_cursor_t place = ferry_cursor(&operation->place);
    ferry_piece_t piece;
    ferry_piece_cut(&piece, target->peer, operation->update, &place, operation->length);
    return piece.length < operation->length;
}

/* For a neighbour whose control words could not be shared. */
static bool copy_by_kernel(const ferry_target_t *target, const ferry_operation_t *operation)
{
    const ferry_layout_t *local = ferry_operation_local_side(operation);
    void *here = (void *)(local->base + local->only.start);
    uint64_t there = target->address + operation->place.base + operation->place.only.start;
    ferry_worker_unlock(&ferry_ompi_worker);
    bool copied = operation->fetches
                      ? ferry_cma_read(target->peer, here, there, operation->length)
                      : ferry_cma_write(target->peer, there, here, operation->length);
    ferry_worker_lock(&ferry_ompi_worker);
    return copied;
}

int ferry_origin_access(ferry_target_t *target, ferry_operation_t *operation)
{
    int error = ferry_target_connect(target);
    ferry_remainder_t remainder = ferry_remainder(operation);
    if (error == MPI_SUCCESS && (has_neighbour(target) || has_revocable_pieces(target))) {
        error = ferry_neighbour_access(target, operation, &remainder);
    }
    if (error != MPI_SUCCESS || remainder.length == 0) {
        return error;
    }
    bool by_kernel = target->shared == NULL && target->peer->prefers_cma &&
                     operation->length >= ferry_rma.settings.attach_bytes &&
                     ferry_operation_is_one_copy(operation);
    if (!ferry_window_is_dynamic(target->window)) {
        by_kernel = by_kernel && target->address != 0;
    } else if (by_kernel ||
               (operation->update.op != FERRY_OP_NONE && takes_several_pieces(target, operation))) {
        /* The owner checks each piece, but an operation that it refuses must change nothing. */
        error = ask_owner(target, operation);
    }
    if (error != MPI_SUCCESS || (by_kernel && copy_by_kernel(target, operation))) {
        return error;
    }
    return send_pieces(target, operation, &remainder);
}

static void on_target_reply(ferry_target_t *target, const ferry_reply_t *reply, const void *data)
{
    if (reply->kind == FERRY_REPLY_ANSWER) {
        target->answered++;
    } else if (reply->kind == FERRY_REPLY_FETCHED_REVOCABLE) {
        ferry_neighbour_on_fetched(target, data, reply->length);
    } else if (reply->kind == FERRY_REPLY_GRANT) {
        target->granted = true;
    } else if (reply->kind == FERRY_REPLY_RESUMED) {
        ferry_neighbour_on_resumed(target);
    } else if (reply->kind == FERRY_REPLY_LOCKERS && target->locker != NULL) {
        memcpy(&target->locker->lockers, data, sizeof(target->locker->lockers));
    }
    if (FERRY_UNLIKELY(reply->error != MPI_SUCCESS)) {
        ferry_target_fail(target, reply->error);
    }
}

void ferry_origin_on_reply(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    ferry_reply_t reply;
    memcpy(&reply, header, sizeof(reply));
    if (FERRY_UNLIKELY(length < reply.length && reply.error == MPI_SUCCESS)) {
        ferry_wire_assemble(peer, ferry_origin_on_reply, &reply, sizeof(reply), data, length,
                            reply.length);
        return;
    }
    if (reply.kind != FERRY_REPLY_FETCHED) {
        on_target_reply((ferry_target_t *)(uintptr_t)reply.cookie, &reply, data);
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
