/* Accumulates by UCP's atomics, with no lock, in a window whose hints ask for them, and on
 * a target too small for a long accumulate.
 *
 * An element's type and address alone decide whether it takes atomics or the accumulate lock. So
 * the two never meet on one, whatever the operation, the count, the origin or later hints. */
#include "rma/flush.h"
#include "rma/rdma/rdma.h"

#define BATCH 64
/* Any accumulate on a target of this size is one batch. */
#define SMALL_TARGET_BYTES (BATCH * sizeof(uint32_t))

/* One element of a batch. A value of four bytes lies at the start of its word. */
typedef struct element {
    ferry_rdma_handle_t *handle; /* NULL once it is done */
    uint64_t offset;
    uint64_t operand[2];
    uint64_t old;
    uint64_t expected;
} element_t;

static bool is_integer(ferry_update_t update)
{
    return update.element >= FERRY_ELEMENT_INT8 && update.element <= FERRY_ELEMENT_UINT64;
}

static bool is_word(ferry_update_t update)
{
    return update.grain == sizeof(uint32_t) || update.grain == sizeof(uint64_t);
}

bool ferry_rdma_uses_atomics(const ferry_target_t *target, ferry_update_t update)
{
    const ferry_rdma_window_t *rdma = ferry_rdma_window(target->window);
    ferry_atomics_t atomics = rdma->atomics;
    if (atomics == FERRY_ATOMICS_NONE && rdma->has_atomics && target->size <= SMALL_TARGET_BYTES &&
        !ferry_window_is_dynamic(target->window)) {
        atomics = FERRY_ATOMICS_INTEGERS;
    }
    return is_word(update) &&
           atomics >= (is_integer(update) ? FERRY_ATOMICS_INTEGERS : FERRY_ATOMICS_ALL);
}

/* UCP_ATOMIC_OP_LAST if it takes a loop of compare-and-swap. */
static ucp_atomic_op_t opcode_of(const ferry_target_t *target, ferry_update_t update)
{
    /* Debian 12's UCX 1.13.1 is miscompiled: when its transport "self" fetches and applies a
     * bitwise operation, it takes the old value for the operand. */
    bool is_self = target == ferry_window_self(target->window);
    switch (update.op) {
    case FERRY_OP_NONE:
        return UCP_ATOMIC_OP_ADD;
    case FERRY_OP_REPLACE:
        return UCP_ATOMIC_OP_SWAP;
    case FERRY_OP_COMPARE_AND_SWAP:
        return UCP_ATOMIC_OP_CSWAP;
    case FERRY_OP_SUM:
        return is_integer(update) ? UCP_ATOMIC_OP_ADD : UCP_ATOMIC_OP_LAST;
    case FERRY_OP_BAND:
        return is_self ? UCP_ATOMIC_OP_LAST : UCP_ATOMIC_OP_AND;
    case FERRY_OP_BOR:
        return is_self ? UCP_ATOMIC_OP_LAST : UCP_ATOMIC_OP_OR;
    case FERRY_OP_BXOR:
        return is_self ? UCP_ATOMIC_OP_LAST : UCP_ATOMIC_OP_XOR;
    default:
        return UCP_ATOMIC_OP_LAST;
    }
}

static bool is_aligned(const ferry_rdma_handle_t *handle, uint64_t offset, ferry_update_t update)
{
    return ((handle->address + offset) & (update.grain - 1U)) == 0;
}

/* Steps over an element, unless an atomic cannot reach it. */
static ferry_rdma_handle_t *next_element(const ferry_target_t *target, ferry_update_t update,
                                         ferry_cursor_t *remote, uint64_t *offset)
{
    ferry_cursor_t after = *remote;
    size_t length = FERRY_MIN(ferry_cursor_adjacent(remote), (size_t)update.grain);
    ferry_rdma_handle_t *handle = ferry_rdma_next_block(target, &after, offset, &length);
    if (handle == NULL || length < update.grain || !is_aligned(handle, *offset, update)) {
        return NULL;
    }
    *remote = after;
    return handle;
}

bool ferry_rdma_is_one_atomic(const ferry_target_t *target, const ferry_remainder_t *rest)
{
    ferry_cursor_t remote = rest->remote;
    uint64_t offset;
    return is_word(rest->update) && rest->length == rest->update.grain &&
           opcode_of(target, rest->update) != UCP_ATOMIC_OP_LAST &&
           next_element(target, rest->update, &remote, &offset) != NULL;
}

/* A card adds 0 by writing the old value back, which can undo a store by the owner's CPU. UCX's
 * emulation cannot, and is kept, because a read in software need not be one load. */
static bool must_read(const ferry_window_t *window, ferry_update_t update)
{
    return update.op == FERRY_OP_NONE &&
           (ferry_rdma_window(window)->has_atomics || ferry_rma_rdma(window->rma)->has_atomics);
}

/* Every atomic fetches, so its completion shows that the target has it, without UCP's flush. */
static void post(ferry_rma_request_t *request, ferry_rdma_handle_t *handle, uint64_t offset,
                 ferry_update_t update, const void *operand, void *old)
{
    static const uint64_t nothing = 0;
    if (must_read(request->target->window, update)) {
        ferry_rdma_read(request, handle, offset, old, update.grain);
        return;
    }
    if (update.op == FERRY_OP_COMPARE_AND_SWAP) {
        memcpy(old, operand, update.grain);
        operand = (const char *)operand + update.grain;
    }
    ferry_rdma_atomic(request, handle, offset, opcode_of(request->target, update), update.grain,
                      update.op == FERRY_OP_NONE ? &nothing : operand, old);
}

static bool could_overtake(ferry_target_t *target)
{
    return target->window->orders_accumulates && !ucs_list_is_empty(&target->requests) &&
           ucs_list_head(&target->requests, ferry_rma_request_t, in_requests)->serial <=
               ferry_rdma_target(target)->last_atomic;
}

int ferry_rdma_finish_atomics(ferry_target_t *target, const char *call)
{
    return could_overtake(target) ? ferry_target_flush(target, FERRY_FLUSH_LOCAL, call)
                                  : FERRY_RMA_OK;
}

/* UCP keeps operations of one kind on one lane, and so in order. */
static bool may_follow(ferry_target_t *target, ferry_update_t update)
{
    return ferry_rdma_target(target)->last_op == update.op || !could_overtake(target);
}

/* Not a compare-and-swap: UCP takes its new value from the result buffer, perhaps much later, and
 * the program may have given that buffer to other calls too. */
bool ferry_rdma_atomic_short(ferry_target_t *target, size_t offset, ferry_update_t update,
                             const void *operand, void *result, size_t length)
{
    ferry_rdma_target_t *context = ferry_rdma_target(target);
    if (length != update.grain || !ferry_rdma_uses_atomics(target, update) ||
        opcode_of(target, update) == UCP_ATOMIC_OP_LAST || update.op == FERRY_OP_COMPARE_AND_SWAP ||
        !is_aligned(&context->memory, offset, update) || context->accumulating ||
        !may_follow(target, update)) {
        return false;
    }
    context->last_op = update.op;
    ferry_rma_request_t *request = ferry_rma_request_new(target, NULL);
    context->last_atomic = request->serial;
    ferry_copy(request->words, operand, ferry_operand_size(update, length));
    post(request, &context->memory, offset, update, request->words,
         result != NULL ? result : &request->words[1]);
    ferry_rma_request_release(request, FERRY_RMA_OK);
    return true;
}

/* Each round offers new values for the old ones that the round before has seen. */
static int swap_until_done(ferry_target_t *target, ferry_update_t update, element_t *batch,
                           size_t count, const char *call)
{
    int error = FERRY_RMA_OK;
    for (bool is_done = false; !is_done && error == FERRY_RMA_OK;) {
        ferry_rma_request_t *request = ferry_rma_request_new(target, NULL);
        for (element_t *element = batch; element < batch + count; element++) {
            if (element->handle != NULL) {
                element->expected = element->old;
                ferry_update_adjacent(update, (char *)&element->old, (char *)element->operand,
                                      update.grain);
            }
            if (element->handle != NULL && element->old != element->expected) {
                ferry_rdma_atomic(request, element->handle, element->offset, UCP_ATOMIC_OP_CSWAP,
                                  update.grain, &element->expected, &element->old);
            }
        }
        error = ferry_rma_request_wait(request, call);
        is_done = true;
        for (element_t *element = batch; element < batch + count; element++) {
            element->handle = element->old == element->expected ? NULL : element->handle;
            is_done &= element->handle == NULL;
        }
    }
    return error;
}

int ferry_rdma_apply_atomics(ferry_target_t *target, ferry_remainder_t *rest, const char *call)
{
    ferry_update_t update = rest->update;
    bool loops = opcode_of(target, update) == UCP_ATOMIC_OP_LAST;
    ferry_update_t first = {loops ? FERRY_OP_NONE : update.op, update.element, update.grain, true};
    element_t batch[BATCH];
    size_t count = 0;
    ferry_rma_request_t *request = ferry_rma_request_new(target, NULL);
    for (; count < BATCH && rest->length > 0; count++, rest->length -= update.grain) {
        element_t *element = &batch[count];
        element->old = 0;
        element->handle = next_element(target, update, &rest->remote, &element->offset);
        if (element->handle == NULL) {
            break;
        }
        ferry_cursor_gather(&rest->operands, element->operand,
                            ferry_operand_size(update, update.grain));
        post(request, element->handle, element->offset, first, element->operand, &element->old);
    }
    int error = ferry_rma_request_wait(request, call);
    if (error == FERRY_RMA_OK && loops) {
        error = swap_until_done(target, update, batch, count, call);
    }
    for (size_t i = 0; i < count && error == FERRY_RMA_OK && rest->fetches; i++) {
        ferry_cursor_scatter(&rest->results, &batch[i].old, update.grain);
    }
    return error;
}

/* The bytes up to the next element that an atomic can reach. */
static size_t unreachable_bytes(const ferry_target_t *target, const ferry_remainder_t *rest)
{
    ferry_cursor_t remote = rest->remote;
    uint64_t offset;
    size_t bytes = 0;
    while (bytes < rest->length && next_element(target, rest->update, &remote, &offset) == NULL) {
        ferry_cursor_skip(&remote, rest->update.grain);
        bytes += rest->update.grain;
    }
    return bytes;
}

int ferry_rdma_accumulate_by_atomics(ferry_target_t *target, ferry_remainder_t *rest,
                                     const char *call)
{
    int error = FERRY_RMA_OK;
    while (rest->length > 0 && error == FERRY_RMA_OK) {
        size_t bytes = unreachable_bytes(target, rest);
        error = bytes > 0 ? ferry_rdma_accumulate_locked(target, rest, bytes, call)
                          : ferry_rdma_apply_atomics(target, rest, call);
    }
    return error;
}
