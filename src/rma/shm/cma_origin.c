/* The origin's side of operations. */
#include <errno.h>
#include <stdlib.h>

#include "rma/am/fragment.h"
#include "rma/shm/cma.h"

/* What may be under way to one target. It fits a ring, and so do its replies. */
#define MAX_ENTRIES 128
#define MAX_BYTES ((size_t)128 * 1024)
#define MAX_ENTRY_BYTES 8192

/* Roughly what cross-memory attach costs. */
#define KERNEL_NS_PER_BLOCK 100
#define KERNEL_BYTES_PER_NS 4
#define MAX_TIMEOUT_NS 2000000

/* Connects, and makes the target's context. NULL if it cannot be reached. */
static ferry_rma_cma_t *connect_target(ferry_target_t *target)
{
    if (ferry_target_connect(target) != FERRY_RMA_OK) {
        return NULL;
    }
    if (target->context == NULL) {
        const ferry_window_t *window = target->window;
        ferry_rma_cma_t *cma = ferry_require_memory(calloc(1, sizeof(*cma)), "a window");
        cma->target = target;
        cma->shm = ferry_rma_shm(window->rma);
        cma->is_usable = !target->on_device && target->peer->allows_cma;
        cma->local_rank = ferry_window_self(window)->local_rank;
        cma->applied_word = ferry_applied_word(window, target->control, cma->local_rank);
        ucs_list_head_init(&cma->in_logs);
        target->context = cma;
    }
    return target->context;
}

static bool has_confirmed(ferry_rma_cma_t *cma, uint64_t position)
{
    if (cma->confirmed < position || cma->phase == FERRY_CMA_REVOKED) {
        ferry_rma_cma_poll(cma);
    }
    return cma->confirmed >= position && cma->phase != FERRY_CMA_REVOKED;
}

void ferry_rma_cma_flush_start(ferry_target_t *target, ferry_flush_scope_t scope)
{
    ferry_rma_cma_t *cma = target->context;
    if (cma != NULL) {
        cma->due[scope] = scope == FERRY_FLUSH_REMOTE ? cma->sent : cma->last_fetch;
        cma->polls = 0;
    }
    ferry_rma_am_flush_start(target, scope);
}

bool ferry_rma_cma_flush_test(ferry_target_t *target, ferry_flush_scope_t scope)
{
    ferry_rma_cma_t *cma = target->context;
    return cma == NULL || has_confirmed(cma, cma->due[scope]);
}

bool ferry_rma_cma_is_idle(const ferry_target_t *target)
{
    const ferry_rma_cma_t *cma = target->context;
    return cma == NULL || cma->confirmed == cma->sent;
}

static bool is_past_position(ferry_rma_wait_t *wait)
{
    return has_confirmed(wait->target->context, *(const uint64_t *)wait->argument);
}

static int wait_position(ferry_target_t *target, uint64_t position, const char *call)
{
    return ferry_target_wait(target, is_past_position, &position, call);
}

static bool is_drained(ferry_rma_wait_t *wait)
{
    ferry_rma_cma_t *cma = wait->target->context;
    /* The target unlocks after its reply has left, and must be done with the shared memory. */
    return has_confirmed(cma, cma->sent) && cma->phase == FERRY_CMA_SENDING &&
           atomic_load(&wait->target->control->accumulate_lock) == 0;
}

int ferry_rma_cma_drain(ferry_target_t *target, const char *call)
{
    return target->context == NULL ? FERRY_RMA_OK
                                   : ferry_target_wait(target, is_drained, NULL, call);
}

static FERRY_ALWAYS_INLINE ferry_op_header_t header_for(const ferry_rma_cma_t *cma,
                                                        ferry_update_t update, bool fetches)
{
    return (ferry_op_header_t){.window = cma->target->window_id,
                               .update = update,
                               .cookie = (uintptr_t)cma,
                               .flags = fetches ? FERRY_RMA_AM_FETCH : 0,
                               .local_rank = cma->local_rank};
}

static FERRY_ALWAYS_INLINE void count_sent(ferry_rma_cma_t *cma, size_t length, bool fetches)
{
    cma->sent += length;
    if (fetches) {
        cma->last_fetch = cma->sent;
    }
}

static FERRY_NOINLINE void grow_log(ferry_rma_cma_t *cma, size_t size)
{
    size_t capacity = FERRY_MAX(2 * cma->log_capacity, size);
    cma->log = ferry_require_memory(realloc(cma->log, capacity), "a one-sided operation");
    cma->shm->log_bytes += capacity - cma->log_capacity;
    cma->log_capacity = capacity;
}

/* The caller fills in the operand. */
static FERRY_ALWAYS_INLINE ferry_log_entry_t *
add_entry(ferry_rma_cma_t *cma, const ferry_op_header_t *header, void *result)
{
    size_t offset = cma->log_size;
    cma->log_size += ferry_log_entry_size(header->update, header->length);
    if (FERRY_UNLIKELY(cma->log_size > cma->log_capacity)) {
        grow_log(cma, cma->log_size);
    }
    if (result == NULL && cma->next_fetch == offset) {
        cma->next_fetch = cma->log_size;
    }
    cma->entries++;
    count_sent(cma, header->length, result != NULL);
    ferry_log_entry_t *entry = (ferry_log_entry_t *)(cma->log + offset);
    *entry = (ferry_log_entry_t){*header, cma->sent, result};
    if (FERRY_UNLIKELY(ucs_list_is_empty(&cma->in_logs))) {
        ucs_list_add_tail(&cma->shm->logs, &cma->in_logs);
    }
    ferry_target_activate(cma->target);
    return entry;
}

static FERRY_ALWAYS_INLINE bool log_has_room(const ferry_rma_cma_t *cma)
{
    return cma->entries < MAX_ENTRIES && cma->sent - cma->log_start < MAX_BYTES;
}

/* The old values of an accumulate must leave at once. UCP promises that only for a few bytes. */
static FERRY_ALWAYS_INLINE bool can_reply(const ferry_peer_t *peer, ferry_update_t update,
                                          bool fetches, size_t length)
{
    return !fetches || !update.atomic || length <= FERRY_MAX_ELEMENT || peer->receive_ring != NULL;
}

/* Sends an operation of one fragment, and keeps a copy. */
static FERRY_ALWAYS_INLINE void send_logged(ferry_rma_cma_t *cma, const ferry_op_header_t *header,
                                            const void *operand, void *result)
{
    size_t size = ferry_operand_size(header->update, header->length);
    ferry_rma_am_send(cma->target->peer, NULL, FERRY_RMA_CMA_OP, FERRY_SEND_MAY_WAIT, header,
                      ferry_op_header_size(header), operand, size);
    ferry_copy(add_entry(cma, header, result)->operand, operand, size);
}

/* A request for a fetch must complete in MPI_Wait, which does not look at the log. */
static bool suits_log(const ferry_operation_t *operation)
{
    const ferry_layout_t *remote = &operation->remote;
    return operation->length <= MAX_ENTRY_BYTES && remote->runs == NULL &&
           ferry_run_size(&remote->only) == operation->length &&
           (!operation->fetches ||
            (operation->callback == NULL && ferry_layout_is_contiguous(&operation->result)));
}

static void send_remainder_logged(ferry_rma_cma_t *cma, ferry_remainder_t *remainder)
{
    size_t length = remainder->length;
    char stage[MAX_ENTRY_BYTES];
    ferry_op_header_t header = header_for(cma, remainder->update, remainder->fetches);
    ferry_op_header_set_run(&header, ferry_cursor_next_run(&remainder->remote, length));
    void *result = remainder->fetches
                       ? (void *)ferry_cursor_next_run(&remainder->results, length).start
                       : NULL;
    send_logged(cma, &header,
                ferry_update_operand(remainder->update, &remainder->operands, stage, length),
                result);
    remainder->length = 0;
}

/* A revoked fragment may stay in the pending queue after the call, so it has no request that would
 * let it borrow the operand. */
static void send_streamed(ferry_rma_cma_t *cma, ferry_remainder_t *unsent)
{
    ferry_peer_t *peer = cma->target->peer;
    ferry_op_fragment_t fragment;
    fragment.header = header_for(cma, unsent->update, unsent->fetches);
    ferry_op_fragment_cut(&fragment, peer, &unsent->remote, unsent->length);
    ferry_op_fragment_send(peer, FERRY_RMA_CMA_OP, &fragment, &unsent->operands, NULL);
    count_sent(cma, fragment.header.length, unsent->fetches);
    unsent->length -= fragment.header.length;
}

static int64_t kernel_cost_ns(const ferry_remainder_t *remainder)
{
    const ferry_layout_t *remote = remainder->remote.layout;
    size_t blocks =
        remote->runs != NULL ? remote->run_count : remainder->length / remote->only.block;
    return (int64_t)FERRY_MIN(FERRY_MIN(blocks, (size_t)MAX_TIMEOUT_NS) * KERNEL_NS_PER_BLOCK +
                                  remainder->length / KERNEL_BYTES_PER_NS,
                              (size_t)MAX_TIMEOUT_NS);
}

/* Sends fragments until the target has applied them all, or they have been revoked. */
static int stream_fragments(ferry_target_t *target, ferry_remainder_t *remainder, const char *call)
{
    ferry_rma_cma_t *cma = target->context;
    ferry_stream_t stream = {remainder, cma->sent, 0, kernel_cost_ns(remainder)};
    ferry_remainder_t unsent = *remainder;
    uint64_t zero = cma->zero;
    int error = FERRY_RMA_OK;
    cma->stream = &stream;
    /* A takeover moves the zero, even if the target has resumed by the time that we poll. */
    while (error == FERRY_RMA_OK && unsent.length > 0 && cma->zero == zero) {
        send_streamed(cma, &unsent);
        if (cma->sent - cma->confirmed >= MAX_BYTES) {
            error = wait_position(target, cma->sent - MAX_BYTES / 2, call);
        }
    }
    error = error != FERRY_RMA_OK ? error : wait_position(target, cma->sent, call);
    cma->stream = NULL;
    if (stream.done == remainder->length) {
        remainder->length = 0;
    } else {
        /* The results have been stepped over as they came. */
        ferry_cursor_skip(&remainder->remote, stream.done);
        ferry_cursor_skip(&remainder->operands, ferry_operand_size(remainder->update, stream.done));
        remainder->length -= stream.done;
    }
    return error;
}

static int step_by_kernel(ferry_rma_cma_t *cma, ferry_remainder_t *remainder, const char *call)
{
    ferry_target_t *target = cma->target;
    bool atomic = remainder->update.atomic;
    if (atomic) {
        int error = ferry_accumulate_wait_lock(target, target->control, call);
        if (error != FERRY_RMA_OK) {
            return error;
        }
    } else {
        ferry_worker_unlock(target->window->worker);
    }
    ferry_cma_status_t status = ferry_rma_cma_step(target, remainder);
    int cause = errno;
    if (atomic) {
        ferry_accumulate_unlock(target->control);
    } else {
        ferry_worker_lock(target->window->worker);
    }
    if (status != FERRY_CMA_DONE) {
        errno = cause;
        ferry_rma_cma_disable(cma);
    } else if (remainder->length > 0) {
        ferry_worker_progress(target->window->worker); /* the target may be back */
    }
    return status == FERRY_CMA_TORN ? FERRY_RMA_ERR_OTHER : FERRY_RMA_OK;
}

/* It also passes if the kernel refuses, having cleared `is_usable`. */
static int check_attached(ferry_rma_cma_t *cma, const ferry_operation_t *operation)
{
    ferry_target_t *target = cma->target;
    if (ferry_rma_cma_knows_regions(cma, &operation->remote)) {
        return FERRY_RMA_OK;
    }
    int error = ferry_accumulate_wait_lock(target, target->control, operation->call);
    if (error != FERRY_RMA_OK) {
        return error;
    }
    ferry_cma_status_t status = ferry_rma_cma_read_regions(cma, &operation->remote);
    ferry_accumulate_unlock(target->control);
    if (status == FERRY_CMA_REFUSED) {
        ferry_rma_cma_disable(cma);
    }
    return status == FERRY_CMA_UNATTACHED ? FERRY_RMA_ERR_RANGE : FERRY_RMA_OK;
}

int ferry_rma_cma_check_attached(ferry_target_t *target, const ferry_operation_t *operation)
{
    ferry_rma_cma_t *cma = connect_target(target);
    if (cma == NULL) {
        return FERRY_RMA_ERR_OTHER;
    }
    int error = cma->is_usable ? check_attached(cma, operation) : FERRY_RMA_OK;
    return error != FERRY_RMA_OK || cma->is_usable ? error
                                                   : ferry_rma_am_check_attached(target, operation);
}

/* Another thread's stream is over, and the log can take an entry. */
static bool is_our_turn(ferry_rma_wait_t *wait)
{
    ferry_rma_cma_t *cma = wait->target->context;
    return has_confirmed(cma, log_has_room(cma) ? 0 : cma->sent) && cma->stream == NULL;
}

/* For a put or get of adjacent bytes. NULL unless the kernel's one copy may beat the two that
 * fragments take, which it can well below the size at which it is a safe guess. */
static ferry_copy_choice_t *choice_for(ferry_rma_cma_t *cma, bool fetches, size_t length)
{
    if (!cma->target->peer->prefers_cma ||
        length <= cma->target->window->rma->settings.attach_bytes / 4) {
        return NULL;
    }
    return &cma->choices[fetches][ferry_copy_size_class(length)];
}

/* For a put or get of any size that is known to go by the kernel. */
static bool copy_short(ferry_rma_cma_t *cma, size_t offset, const void *operand, void *result,
                       size_t length)
{
    const ferry_target_t *target = cma->target;
    if (cma->confirmed < cma->sent || ferry_window_is_dynamic(target->window)) {
        return false;
    }
    if (cma->phase != FERRY_CMA_RESUMING) {
        ferry_copy_choice_t *choice = choice_for(cma, result != NULL, length);
        if (choice == NULL || !ferry_copy_choice_take_untimed(choice)) {
            return false;
        }
    }
    ferry_worker_unlock(target->window->worker);
    bool copied = ferry_rma_cma_copy(target, offset, result != NULL ? result : (void *)operand,
                                     length, result != NULL);
    ferry_worker_lock(target->window->worker);
    return copied;
}

bool ferry_rma_cma_access_short(ferry_target_t *target, size_t offset, ferry_update_t update,
                                const void *operand, void *result, size_t length)
{
    ferry_rma_cma_t *cma = target->context;
    if (FERRY_UNLIKELY(cma == NULL || !cma->is_usable)) {
        /* One thread's fragments may be left when the kernel refuses another thread's copy. */
        return cma != NULL && ferry_rma_cma_is_idle(target) &&
               ferry_rma_am_access_short(target, offset, update, operand, result, length);
    }
    if (FERRY_UNLIKELY(length > FERRY_RMA_AM_BCOPY_BYTES || cma->phase != FERRY_CMA_SENDING ||
                       cma->stream != NULL || !log_has_room(cma))) {
        return !update.atomic && copy_short(cma, offset, operand, result, length);
    }
    ferry_op_header_t header = header_for(cma, update, result != NULL);
    header.offset = offset;
    header.length = (uint32_t)length;
    send_logged(cma, &header, operand, result);
    return true;
}

/* If the kernel refuses, it leaves what remains to the caller. */
static int start_operation(ferry_rma_cma_t *cma, const ferry_operation_t *operation,
                           ferry_remainder_t *remainder)
{
    ferry_target_t *target = cma->target;
    const char *call = operation->call;
    bool by_kernel =
        !can_reply(target->peer, operation->update, operation->fetches, operation->length);
    int error = ferry_target_wait(target, is_our_turn, NULL, call);
    if (error != FERRY_RMA_OK || !cma->is_usable) {
        /* Ordinary fragments must not overtake those that may yet be revoked. */
        return error != FERRY_RMA_OK ? error : wait_position(target, cma->sent, call);
    }
    bool is_sending = cma->phase == FERRY_CMA_SENDING;
    ferry_copy_choice_t *choice = is_sending && ferry_operation_is_one_copy(operation)
                                      ? choice_for(cma, operation->fetches, operation->length)
                                      : NULL;
    if (is_sending && !by_kernel && choice == NULL && suits_log(operation)) {
        send_remainder_logged(cma, remainder);
        return FERRY_RMA_OK;
    }
    if (ferry_window_is_dynamic(target->window)) {
        error = check_attached(cma, operation);
    }

    uint64_t start = ferry_cycles();
    by_kernel = choice == NULL ? by_kernel : ferry_copy_choice_take(choice);
    while (error == FERRY_RMA_OK && remainder->length > 0 && cma->is_usable) {
        if (!by_kernel && cma->phase == FERRY_CMA_SENDING && cma->stream == NULL) {
            error = stream_fragments(target, remainder, call);
            continue;
        }
        /* The kernel's copy must not overtake our fragments. */
        error = wait_position(target, cma->sent, call);
        if (error == FERRY_RMA_OK && cma->is_usable) {
            error = step_by_kernel(cma, remainder, call);
        }
    }
    if (choice != NULL) {
        ferry_copy_choice_record(choice, by_kernel,
                                 (float)(ferry_cycles() - start) / (float)operation->length);
    }
    /* What remains goes as ordinary fragments, which must not overtake them either. */
    return error != FERRY_RMA_OK || remainder->length == 0 ? error
                                                           : wait_position(target, cma->sent, call);
}

int ferry_rma_cma_access(ferry_target_t *target, ferry_operation_t *operation)
{
    ferry_remainder_t remainder = ferry_remainder(operation);
    ferry_worker_lock(target->window->worker);
    ferry_rma_cma_t *cma = connect_target(target);
    int error = cma == NULL ? FERRY_RMA_ERR_OTHER : FERRY_RMA_OK;
    if (cma != NULL && (cma->is_usable || !ferry_rma_cma_is_idle(target))) {
        error = start_operation(cma, operation, &remainder);
    }
    if (error == FERRY_RMA_OK && remainder.length > 0) {
        error = ferry_rma_am_send_remainder(target, operation, &remainder);
    }
    ferry_worker_unlock(target->window->worker);
    return error;
}
