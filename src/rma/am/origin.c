/* The origin's side of operations. */
#include "rma/am/fragment.h"

static FERRY_ALWAYS_INLINE void expect_data(ferry_rma_request_t *request, ferry_op_header_t *header)
{
    header->cookie = (uintptr_t)request;
    header->flags |= FERRY_RMA_AM_FETCH;
    ferry_rma_request_add_part(request,
                               FERRY_PART_BYTES + (request->is_staged ? header->length : 0));
    request->target->acks_requested++;
    request->target->needs_ack = false;
}

/* A program that flushes after every write would pay a second message for each flush. So such a
 * write asks for the acknowledgement itself. */
static FERRY_ALWAYS_INLINE void count_write(ferry_target_t *target, ferry_op_header_t *header,
                                            bool is_last)
{
    header->cookie = (uintptr_t)target;
    target->needs_ack = !is_last || target->writes++ > 0 || !target->flushes_each;
    if (!target->needs_ack) {
        header->flags |= FERRY_RMA_AM_WANTS_ACK;
        target->acks_requested++;
    }
    ferry_target_activate(target);
}

void ferry_rma_am_flush_start(ferry_target_t *target, ferry_flush_scope_t scope)
{
    if (scope == FERRY_FLUSH_LOCAL) {
        return;
    }
    if (target->needs_ack) {
        ferry_rma_am_send_control(target, FERRY_CONTROL_FLUSH, false);
    }
    target->acks_due = target->acks_requested;
    target->flushes_each = target->writes == 1;
    target->writes = 0;
}

void ferry_rma_am_send_short(ferry_target_t *target, ferry_op_header_t *header, const void *operand,
                             void *result)
{
    ferry_rma_request_t *request = NULL;
    if (result != NULL) {
        request = ferry_rma_request_new(target, NULL);
        request->is_staged = true;
        ferry_layout_init(&request->result, (uintptr_t)result, header->length);
        request->cursor = ferry_cursor(&request->result);
        expect_data(request, header);
    } else {
        count_write(target, header, true);
    }
    ferry_rma_am_send(target->peer, target, FERRY_RMA_AM_OP, FERRY_SEND_MAY_WAIT, header,
                      ferry_op_header_size(header), operand,
                      ferry_operand_size(header->update, header->length));
    if (request != NULL) {
        ferry_rma_request_release(request, FERRY_RMA_OK);
    }
}

bool ferry_rma_am_access_short(ferry_target_t *target, size_t offset, ferry_update_t update,
                               const void *operand, void *result, size_t length)
{
    if (length > FERRY_RMA_AM_BCOPY_BYTES || !ferry_target_has_room(target)) {
        return false;
    }
    ferry_op_header_t header = {.window = target->window_id,
                                .update = update,
                                .offset = offset,
                                .length = (uint32_t)length};
    ferry_rma_am_send_short(target, &header, operand, result);
    ferry_send_push(target->peer);
    return true;
}

int ferry_rma_am_check_attached(ferry_target_t *target, const ferry_operation_t *operation)
{
    ferry_rma_request_t *request = ferry_rma_request_new(target, NULL);
    ferry_cursor_t remote = ferry_cursor(&operation->remote);
    ferry_op_fragment_t fragment;
    size_t left = operation->length;
    while (left > 0 && ferry_target_wait_room(target, operation->call) == FERRY_RMA_OK) {
        fragment.header = (ferry_op_header_t){.window = target->window_id, .update = FERRY_GET};
        while (left > 0 && fragment.header.run_count < FERRY_RMA_AM_MAX_RUNS) {
            ferry_run_t *run = &fragment.runs[fragment.header.run_count++];
            *run = ferry_cursor_next_run(&remote, left);
            left -= ferry_run_size(run);
        }
        expect_data(request, &fragment.header);
        ferry_op_fragment_send(target->peer, FERRY_RMA_AM_OP, &fragment, NULL, request);
    }
    return ferry_rma_request_wait(request, operation->call);
}

static bool takes_several_fragments(const ferry_target_t *target,
                                    const ferry_operation_t *operation)
{
    ferry_cursor_t remote = ferry_cursor(&operation->remote);
    ferry_op_fragment_t fragment;
    fragment.header = (ferry_op_header_t){.update = operation->update};
    ferry_op_fragment_cut(&fragment, target->peer, &remote, operation->length);
    return fragment.header.length < operation->length;
}

int ferry_rma_am_send_remainder(ferry_target_t *target, ferry_operation_t *operation,
                                ferry_remainder_t *remainder)
{
    /* The owner checks each fragment, but an operation that it refuses must change nothing. */
    int error = ferry_window_is_dynamic(target->window) && operation->update.op != FERRY_OP_NONE &&
                        takes_several_fragments(target, operation)
                    ? ferry_rma_am_check_attached(target, operation)
                    : FERRY_RMA_OK;
    if (error != FERRY_RMA_OK) {
        return error;
    }
    ferry_rma_request_t *request = ferry_operation_defer(target, operation);
    if (operation->fetches) {
        request->is_staged =
            operation->update.atomic || !ferry_layout_is_contiguous(&operation->remote);
        ferry_layout_dup(&request->result, &operation->result);
        request->cursor = ferry_cursor(&request->result);
        ferry_cursor_skip(&request->cursor, operation->length - remainder->length);
    }
    ferry_op_fragment_t fragment;
    ferry_op_header_t *header = &fragment.header;
    for (size_t left = remainder->length; left > 0; left -= header->length) {
        error = ferry_target_wait_room(target, operation->call);
        if (error != FERRY_RMA_OK) {
            break;
        }
        *header = (ferry_op_header_t){.window = target->window_id, .update = operation->update};
        ferry_op_fragment_cut(&fragment, target->peer, &remainder->remote, left);
        if (operation->fetches) {
            expect_data(request, header);
        } else {
            count_write(target, header, header->length == left);
        }
        ferry_op_fragment_send(target->peer, FERRY_RMA_AM_OP, &fragment, &remainder->operands,
                               request);
    }
    ferry_rma_request_release(request, error);
    ferry_send_push(target->peer);
    return error;
}

int ferry_rma_am_access(ferry_target_t *target, ferry_operation_t *operation)
{
    ferry_remainder_t remainder = ferry_remainder(operation);
    ferry_worker_lock(target->window->worker);
    int error = ferry_target_connect(target);
    if (error == FERRY_RMA_OK) {
        error = ferry_rma_am_send_remainder(target, operation, &remainder);
    }
    ferry_worker_unlock(target->window->worker);
    return error;
}

static void on_data(const ferry_reply_header_t *reply, const void *data, size_t length)
{
    ferry_rma_request_t *request = (ferry_rma_request_t *)(uintptr_t)reply->cookie;
    if (FERRY_LIKELY(request->error == FERRY_RMA_OK)) {
        ferry_cursor_scatter(&request->cursor, data, length);
    }
    request->target->acks_received++;
    ferry_target_unreserve(request->target,
                           FERRY_PART_BYTES + (request->is_staged ? reply->length : 0));
    ferry_rma_request_release(request, reply->error);
}

void ferry_rma_am_on_reply(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    ferry_reply_header_t reply;
    if (!ferry_reply_read(&reply, ferry_rma_am_on_reply, peer, header, data, length)) {
        return;
    }
    if (reply.kind == FERRY_REPLY_DATA) {
        on_data(&reply, data, length);
        return;
    }
    ferry_target_t *target = (ferry_target_t *)(uintptr_t)reply.cookie;
    ferry_lock_request_t *lock = target->lock_request;
    if (reply.kind == FERRY_REPLY_ACK) {
        target->acks_received++;
    } else if (reply.kind == FERRY_REPLY_GRANT && lock != NULL) {
        lock->is_granted = true;
    } else if (reply.kind == FERRY_REPLY_LOCK_USERS && lock != NULL) {
        memcpy(&lock->users, data, sizeof(lock->users));
    }
    if (FERRY_UNLIKELY(reply.error != FERRY_RMA_OK)) {
        ferry_target_fail(target, reply.error);
    }
}
