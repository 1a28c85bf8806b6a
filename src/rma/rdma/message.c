/* Without the NIC's atomics, the accumulate lock costs several round trips. A target that is inside
 * MPI applies a small accumulate in one: it gets a message, and takes its lock with its own CPU.
 *
 * If it does not answer, the origin revokes the message. Each origin has a receipt in the target's
 * state, which only a holder of that lock touches. The target applies a message only if its serial
 * is above the receipt's, and whichever of the two comes first raises that. So the operation is
 * applied once. An origin has at most one message unanswered. */
#include "rma/flush.h"
#include "rma/rdma/rdma.h"

/* An origin waits about as long as it would take to revoke the message and use RDMA, which is five
 * times the two round trips of a free lock. The turns let a target run that shares its core. */
#define PATIENCE_LOCKS 5
#define PATIENCE_TURNS 4
/* Accumulates that go by RDMA after a message that was late, to spread its cost. */
#define PAUSE 32
/* A target whose lock is taken refuses. Origins that joined the lock's queue at once would keep
 * each other there for good, so they try for about as long as a full queue takes to empty. */
#define TRIES_PER_RANK 8

/*   | cookie 8 | serial 8 | offset 8 | window 4 | rank 4 | update 4 | length 4 |
 *
 * The payload is the operand. */
typedef struct header {
    uint64_t cookie; /* a target */
    uint64_t serial;
    uint64_t offset;
    uint32_t window;
    int32_t rank; /* the origin's */
    ferry_update_t update;
    uint32_t length;
} header_t;

typedef struct patience {
    int64_t until_ns;
    unsigned turns;
} patience_t;

static size_t receipt_offset(const ferry_window_t *window, int rank)
{
    return ferry_rdma_window(window)->receipts_offset + rank * sizeof(ferry_rdma_receipt_t);
}

static size_t old_size(size_t length)
{
    return FERRY_MIN(length, (size_t)FERRY_MAX_ELEMENT);
}

/* NULL if the origin must do it itself. */
static const ferry_rdma_receipt_t *apply(ferry_window_t *window, const header_t *header,
                                         const void *operand)
{
    ferry_layout_t layout;
    ferry_layout_init(&layout, header->offset, header->length);
    if (!ferry_window_holds(window, &layout) || !ferry_rdma_trylock_own(window)) {
        return NULL;
    }
    ferry_rdma_receipt_t *receipt =
        (ferry_rdma_receipt_t *)((char *)ferry_rdma_window(window)->state +
                                 receipt_offset(window, header->rank));
    bool is_due = header->serial > receipt->serial;
    if (is_due) {
        char *memory = (char *)((uintptr_t)window->base + header->offset);
        receipt->serial = header->serial;
        ferry_copy(receipt->old, memory, old_size(header->length));
        ferry_update_adjacent(header->update, memory, operand, header->length);
    }
    ferry_rdma_unlock_own(window);
    return is_due ? receipt : NULL;
}

void ferry_rdma_on_accumulate(ferry_peer_t *peer, const void *wire, const void *data, size_t length)
{
    header_t header;
    memcpy(&header, wire, sizeof(header));
    size_t total = ferry_operand_size(header.update, header.length);
    if (length < total) {
        ferry_rma_am_reassemble(peer, ferry_rdma_on_accumulate, wire, sizeof(header), data, length,
                                total);
        return;
    }
    ferry_window_t *window = ferry_rma_find_window(peer, header.window);
    const ferry_rdma_receipt_t *receipt = window == NULL ? NULL : apply(window, &header, data);
    /* A reply without the old value is a refusal. */
    ferry_reply_header_t reply = {
        .cookie = header.cookie, .length = receipt == NULL ? 0 : (uint32_t)old_size(header.length)};
    ferry_rma_am_send(peer, NULL, FERRY_RMA_RDMA_ANSWER, 0, &reply, sizeof(reply),
                      receipt == NULL ? NULL : receipt->old, reply.length);
}

void ferry_rdma_on_answer(ferry_peer_t *peer, const void *wire, const void *data, size_t length)
{
    ferry_reply_header_t reply;
    if (!ferry_reply_read(&reply, ferry_rdma_on_answer, peer, wire, data, length)) {
        return;
    }
    ferry_rdma_target_t *context = ferry_rdma_target((ferry_target_t *)(uintptr_t)reply.cookie);
    context->awaits_answer = false;
    context->answer.serial = length > 0 ? context->serial : 0;
    ferry_copy(context->answer.old, data, length);
}

static bool has_answered(ferry_rma_wait_t *wait)
{
    const ferry_rdma_target_t *context = ferry_rdma_target(wait->target);
    return context == NULL || !context->awaits_answer;
}

static bool has_answered_or_is_late(ferry_rma_wait_t *wait)
{
    patience_t *patience = wait->argument;
    return has_answered(wait) ||
           (++patience->turns > PATIENCE_TURNS && ferry_fine_ns() > patience->until_ns);
}

/* A message must not reach the next window that gets this one's id. */
int ferry_rdma_drain(ferry_target_t *target, const char *call)
{
    return ferry_target_wait(target, has_answered, NULL, call);
}

/* The receipt has the message's serial if the target came first. */
static int revoke_message(ferry_target_t *target, ferry_rdma_receipt_t *receipt, const char *call)
{
    uint64_t serial = ferry_rdma_target(target)->serial;
    size_t offset = receipt_offset(target->window, target->window->rank);
    int error = ferry_rdma_lock(target, FERRY_RDMA_ACCUMULATE_LOCK, false, call);
    if (error != FERRY_RMA_OK) {
        return error;
    }
    error = ferry_rdma_read_state(target, offset, receipt, sizeof(*receipt), call);
    if (error == FERRY_RMA_OK && receipt->serial != serial) {
        error = ferry_rdma_write_state(target, offset, serial, call);
    }
    return ferry_first_error(error,
                             ferry_rdma_unlock(target, FERRY_RDMA_ACCUMULATE_LOCK, false, call));
}

static void send_message(ferry_target_t *target, const ferry_operation_t *operation)
{
    ferry_rdma_target_t *context = ferry_rdma_target(target);
    ferry_remainder_t rest = ferry_remainder(operation);
    header_t header = {.cookie = (uintptr_t)target,
                       .serial = ++context->serial,
                       .offset = ferry_cursor_next_run(&rest.remote, rest.length).start,
                       .window = target->window_id,
                       .rank = target->window->rank,
                       .update = rest.update,
                       .length = (uint32_t)rest.length};
    char stage[FERRY_RMA_AM_BCOPY_BYTES];
    context->awaits_answer = true;
    ferry_rma_am_send(target->peer, target, FERRY_RMA_RDMA_ACCUMULATE, 0, &header, sizeof(header),
                      ferry_update_operand(rest.update, &rest.operands, stage, rest.length),
                      ferry_operand_size(rest.update, rest.length));
}

bool ferry_rdma_suits_message(const ferry_target_t *target, const ferry_operation_t *operation)
{
    return !ferry_rdma_window(target->window)->has_atomics &&
           target != ferry_window_self(target->window) &&
           operation->length <=
               (operation->fetches ? FERRY_MAX_ELEMENT : FERRY_RMA_AM_BCOPY_BYTES) &&
           ferry_layout_is_contiguous(&operation->remote);
}

static int send_until_accepted(ferry_target_t *target, const ferry_operation_t *operation)
{
    const ferry_rdma_target_t *context = ferry_rdma_target(target);
    long tries = (long)TRIES_PER_RANK * target->window->rank_count;
    int error;
    do {
        send_message(target, operation);
        patience_t patience = {.until_ns =
                                   ferry_fine_ns() + PATIENCE_LOCKS * context->least_lock_ns};
        error = ferry_rma_wait(&(ferry_rma_wait_t){.call = operation->call,
                                                   .window = target->window,
                                                   .target = target,
                                                   .is_over = has_answered_or_is_late,
                                                   .argument = &patience,
                                                   .yields = true});
    } while (error == FERRY_RMA_OK && !context->awaits_answer &&
             context->answer.serial != context->serial && --tries > 0);
    return error;
}

int ferry_rdma_try_message(ferry_target_t *target, const ferry_operation_t *operation,
                           bool *is_done)
{
    ferry_rdma_target_t *context = ferry_rdma_target(target);
    if (context->pause > 0 || context->awaits_answer || context->least_lock_ns == 0 ||
        !ferry_target_is_connected(target)) {
        context->pause -= context->pause > 0;
        return FERRY_RMA_OK;
    }
    int error = send_until_accepted(target, operation);
    ferry_rdma_receipt_t receipt = context->answer;
    bool is_late = context->awaits_answer;
    if (error == FERRY_RMA_OK && is_late) {
        error = revoke_message(target, &receipt, operation->call);
    }
    *is_done = error == FERRY_RMA_OK && receipt.serial == context->serial;
    context->pause = is_late ? PAUSE : 0;
    if (*is_done && operation->fetches) {
        ferry_cursor_t results = ferry_cursor(&operation->result);
        ferry_cursor_scatter(&results, receipt.old, operation->length);
    }
    return error;
}
