#include "rma/neighbour.h"

#include <errno.h>
#include <stdlib.h>

#include "rma/neighbour_state.h"
#include "rma/piece.h"
#include "rma/wait.h"
#include "transport/cma.h"

/* What may be under way to one target. It fits a ring, and so do its replies. */
#define MOST_ENTRIES 128
#define MOST_BYTES ((size_t)128 * 1024)
#define MOST_ENTRY_BYTES 8192

/* Roughly what cross-memory attach costs. */
#define KERNEL_NS_PER_BLOCK 100
#define KERNEL_BYTES_PER_NS 4
#define MOST_PATIENCE_NS 2000000

typedef struct position_wait {
    ferry_rma_wait_t wait;
    uint64_t position;
} position_wait_t;

void ferry_neighbour_open(ferry_target_t *target)
{
    target->may_attach = target->peer->allows_cma;
    if (!target->may_attach) {
        return;
    }
    ferry_neighbour_t *neighbour = ferry_require_memory(calloc(1, sizeof(*neighbour)), "a window");
    neighbour->target = target;
    neighbour->word =
        ferry_applied_word(target->window, target->shared, target->window->neighbour_index);
    neighbour->word_copy = ferry_applied_copy(target->window, neighbour->word);
    ucs_list_head_init(&neighbour->in_logging);
    target->neighbour = neighbour;
}

static bool has_confirmed(ferry_neighbour_t *neighbour, uint64_t position)
{
    if (neighbour->confirmed < position || neighbour->phase == FERRY_NEIGHBOUR_REVOKED) {
        ferry_neighbour_look(neighbour);
    }
    return neighbour->confirmed >= position && neighbour->phase != FERRY_NEIGHBOUR_REVOKED;
}

void ferry_neighbour_start_completing(ferry_target_t *target, ferry_reach_t reach)
{
    ferry_neighbour_t *neighbour = target->neighbour;
    neighbour->due[reach] = reach == FERRY_AT_TARGET ? neighbour->sent : neighbour->last_fetch;
    neighbour->looks = 0;
}

bool ferry_neighbour_is_complete(ferry_target_t *target, ferry_reach_t reach)
{
    return has_confirmed(target->neighbour, target->neighbour->due[reach]);
}

bool ferry_neighbour_awaits_reply(const ferry_target_t *target)
{
    return target->neighbour != NULL &&
           target->neighbour->confirmed < target->neighbour->last_fetch;
}

bool ferry_neighbour_is_idle(const ferry_target_t *target)
{
    return target->neighbour->confirmed == target->neighbour->sent;
}

static int await(ferry_target_t *target, bool (*is_over)(ferry_rma_wait_t *), const char *call)
{
    return ferry_rma_await(
        &(ferry_rma_wait_t){call, target->window, target, FERRY_AWAIT_PROGRESS, is_over});
}

static bool is_past_position(ferry_rma_wait_t *wait)
{
    return has_confirmed(wait->target->neighbour,
                         ucs_container_of(wait, position_wait_t, wait)->position);
}

static int await_position(ferry_target_t *target, uint64_t position, const char *call)
{
    position_wait_t waiter = {
        {call, target->window, target, FERRY_AWAIT_PROGRESS, is_past_position}, position};
    return ferry_rma_await(&waiter.wait);
}

static bool is_drained(ferry_rma_wait_t *wait)
{
    ferry_neighbour_t *neighbour = wait->target->neighbour;
    /* The target unlocks after its reply has left, and must be done with the shared memory. */
    return has_confirmed(neighbour, neighbour->sent) &&
           neighbour->phase == FERRY_NEIGHBOUR_SERVING &&
           !atomic_load(&wait->target->shared->accumulating);
}

int ferry_neighbour_drain(ferry_target_t *target, const char *call)
{
    return await(target, is_drained, call);
}

static FERRY_ALWAYS_INLINE ferry_piece_header_t header_for(const ferry_target_t *target,
                                                           ferry_update_t update, bool fetches)
{
    return (ferry_piece_header_t){.window = target->window_id,
                                  .update = update,
                                  .cookie = (uintptr_t)target,
                                  .flags =
                                      FERRY_PIECE_REVOCABLE | (fetches ? FERRY_PIECE_FETCHES : 0),
                                  .neighbour = target->window->neighbour_index};
}

static FERRY_ALWAYS_INLINE void count_sent(ferry_neighbour_t *neighbour, size_t length,
                                           bool fetches)
{
    neighbour->sent += length;
    if (fetches) {
        neighbour->last_fetch = neighbour->sent;
    }
}

static FERRY_NOINLINE void grow_log(ferry_neighbour_t *neighbour, size_t size)
{
    size_t capacity = FERRY_MAX(2 * neighbour->log_capacity, size);
    neighbour->log =
        ferry_require_memory(realloc(neighbour->log, capacity), "a one-sided operation");
    ferry_rma.log_bytes += capacity - neighbour->log_capacity;
    neighbour->log_capacity = capacity;
}

/* The caller fills in the operand. */
static FERRY_ALWAYS_INLINE ferry_log_entry_t *
add_entry(ferry_neighbour_t *neighbour, const ferry_piece_header_t *header, void *result)
{
    size_t offset = neighbour->log_size;
    neighbour->log_size += ferry_log_entry_size(header->update, header->length);
    if (FERRY_UNLIKELY(neighbour->log_size > neighbour->log_capacity)) {
        grow_log(neighbour, neighbour->log_size);
    }
    if (result == NULL && neighbour->next_fetch == offset) {
        neighbour->next_fetch = neighbour->log_size;
    }
    neighbour->entries++;
    count_sent(neighbour, header->length, result != NULL);
    ferry_log_entry_t *entry = (ferry_log_entry_t *)(neighbour->log + offset);
    *entry = (ferry_log_entry_t){*header, neighbour->sent, result};
    if (FERRY_UNLIKELY(ucs_list_is_empty(&neighbour->in_logging))) {
        ucs_list_add_tail(&ferry_rma.logging, &neighbour->in_logging);
    }
    ferry_target_make_busy(neighbour->target);
    return entry;
}

static FERRY_ALWAYS_INLINE bool log_has_room(const ferry_neighbour_t *neighbour)
{
    return neighbour->entries < MOST_ENTRIES && neighbour->sent - neighbour->log_start < MOST_BYTES;
}

/* The old values of an accumulate must leave at once. UCP promises that only for a few bytes. */
static FERRY_ALWAYS_INLINE bool can_reply(const ferry_peer_t *peer, ferry_update_t update,
                                          bool fetches, size_t length)
{
    return !fetches || !update.atomic || length <= FERRY_MAX_ELEMENT || peer->receive_ring != NULL;
}

bool ferry_neighbour_short(ferry_target_t *target, size_t offset, ferry_update_t update,
                           const void *operand, void *result, size_t length)
{
    ferry_neighbour_t *neighbour = target->neighbour;
    if (FERRY_UNLIKELY(neighbour->phase != FERRY_NEIGHBOUR_SERVING || neighbour->stream != NULL ||
                       !log_has_room(neighbour))) {
        return false;
    }
    ferry_piece_header_t header = header_for(target, update, result != NULL);
    header.offset = offset;
    header.length = (uint32_t)length;
    size_t operand_size = ferry_operand_size(update, length);
    ferry_wire_send(target->peer, NULL, FERRY_FRAME_PIECE, FERRY_SEND_MAY_WAIT, &header,
                    FERRY_SHORT_PIECE_HEADER, operand, operand_size);
    ferry_copy(add_entry(neighbour, &header, result)->operand, operand, operand_size);
    return true;
}

/* A request for a fetch must complete in MPI_Wait, which does not look at the log. */
static bool suits_log(const ferry_operation_t *operation)
{
    const ferry_layout_t *place = &operation->place;
    return operation->length <= MOST_ENTRY_BYTES && place->runs == NULL &&
           ferry_run_size(&place->only) == operation->length &&
           (!operation->fetches ||
            (operation->finish == NULL && ferry_layout_is_contiguous(&operation->result)));
}

static void send_logged(ferry_target_t *target, ferry_remainder_t *remainder)
{
    ferry_piece_t piece;
    piece.length = remainder->length;
    piece.run_count = 1;
    piece.runs[0] = ferry_cursor_next_run(&remainder->place, piece.length);
    ferry_piece_header_t header = header_for(target, remainder->update, remainder->fetches);
    size_t header_size = ferry_piece_describe(&header, &piece);
    size_t operand_size = ferry_operand_size(remainder->update, piece.length);
    void *result = remainder->fetches
                       ? (void *)ferry_cursor_next_run(&remainder->results, piece.length).start
                       : NULL;
    ferry_log_entry_t *entry = add_entry(target->neighbour, &header, result);
    const char *operand =
        ferry_update_operand(remainder->update, &remainder->operands, entry->operand, piece.length);
    ferry_wire_send(target->peer, NULL, FERRY_FRAME_PIECE, FERRY_SEND_MAY_WAIT, &header,
                    header_size, operand, operand_size);
    if (operand != entry->operand) {
        ferry_copy(entry->operand, operand, operand_size);
    }
    remainder->length = 0;
}

/* A revoked piece may stay in the backlog after the call, so it cannot borrow the operand. */
static void send_streamed(ferry_target_t *target, ferry_remainder_t *unsent)
{
    ferry_piece_t piece;
    ferry_piece_cut(&piece, target->peer, unsent->update, &unsent->place, unsent->length);
    ferry_piece_header_t header = header_for(target, unsent->update, unsent->fetches);
    size_t header_size = ferry_piece_describe(&header, &piece);
    const void *operand;
    if (!ferry_piece_send_gathered(target->peer, NULL, &header, header_size, &piece,
                                   &unsent->operands, &operand)) {
        ferry_wire_send(target->peer, NULL, FERRY_FRAME_PIECE, FERRY_SEND_MAY_WAIT, &header,
                        header_size, operand, ferry_operand_size(unsent->update, piece.length));
    }
    count_sent(target->neighbour, piece.length, unsent->fetches);
    unsent->length -= piece.length;
}

static int64_t kernel_cost_ns(const ferry_remainder_t *remainder)
{
    const ferry_layout_t *place = remainder->place.layout;
    size_t blocks = place->runs != NULL ? place->run_count : remainder->length / place->only.block;
    return (int64_t)FERRY_MIN(FERRY_MIN(blocks, (size_t)MOST_PATIENCE_NS) * KERNEL_NS_PER_BLOCK +
                                  remainder->length / KERNEL_BYTES_PER_NS,
                              (size_t)MOST_PATIENCE_NS);
}

/* Sends pieces until the target has applied them all, or they have been revoked. */
static int stream_pieces(ferry_target_t *target, ferry_remainder_t *remainder, const char *call)
{
    ferry_neighbour_t *neighbour = target->neighbour;
    ferry_stream_t stream = {remainder, neighbour->sent, 0, kernel_cost_ns(remainder)};
    ferry_remainder_t unsent = *remainder;
    uint64_t zero = neighbour->zero;
    int error = MPI_SUCCESS;
    neighbour->stream = &stream;
    /* A takeover moves the zero, even if the target has resumed by the time that we look. */
    while (error == MPI_SUCCESS && unsent.length > 0 && neighbour->zero == zero) {
        send_streamed(target, &unsent);
        if (neighbour->sent - neighbour->confirmed >= MOST_BYTES) {
            error = await_position(target, neighbour->sent - MOST_BYTES / 2, call);
        }
    }
    error = error != MPI_SUCCESS ? error : await_position(target, neighbour->sent, call);
    neighbour->stream = NULL;
    if (stream.done == remainder->length) {
        remainder->length = 0;
    } else {
        ferry_remainder_skip(remainder, stream.done);
    }
    return error;
}

static int step_by_kernel(ferry_target_t *target, ferry_remainder_t *remainder, const char *call)
{
    bool atomic = remainder->update.atomic;
    if (atomic) {
        int error = ferry_await_accumulate_lock(target, target->shared, call);
        if (error != MPI_SUCCESS) {
            return error;
        }
    } else {
        ferry_worker_unlock(&ferry_ompi_worker);
    }
    bool stepped = ferry_cma_step(target, remainder);
    int cause = errno;
    if (atomic) {
        ferry_accumulate_unlock(target->shared);
    } else {
        ferry_worker_lock(&ferry_ompi_worker);
    }
    if (!stepped) {
        errno = cause;
        ferry_neighbour_give_up(target);
    } else if (remainder->length > 0) {
        ferry_worker_progress(&ferry_ompi_worker); /* the target may be back */
    }
    return MPI_SUCCESS;
}

int ferry_neighbour_probe(ferry_target_t *target, const ferry_operation_t *operation)
{
    ferry_known_regions_t *known = &target->neighbour->known;
    if (ferry_cma_is_known(target, known, &operation->place)) {
        return MPI_SUCCESS;
    }
    int error = ferry_await_accumulate_lock(target, target->shared, operation->call);
    if (error != MPI_SUCCESS) {
        return error;
    }
    ferry_cma_outcome_t outcome = ferry_cma_check(target, known, &operation->place);
    ferry_accumulate_unlock(target->shared);
    if (outcome == FERRY_CMA_REFUSED) {
        ferry_neighbour_give_up(target);
    }
    return outcome == FERRY_CMA_UNATTACHED ? MPI_ERR_RMA_RANGE : MPI_SUCCESS;
}

/* Another thread's stream is over, and the log can take an entry. */
static bool is_our_turn(ferry_rma_wait_t *wait)
{
    ferry_neighbour_t *neighbour = wait->target->neighbour;
    return has_confirmed(neighbour, log_has_room(neighbour) ? 0 : neighbour->sent) &&
           neighbour->stream == NULL;
}

/* For a put or get of adjacent bytes. NULL unless the kernel's one copy may beat the two that
 * pieces take, which it can well below the size at which it is a safe guess. */
static ferry_copy_choice_t *choice_for(const ferry_target_t *target, bool fetches, size_t length)
{
    if (!target->peer->prefers_cma || length <= ferry_rma.settings.attach_bytes / 4) {
        return NULL;
    }
    return &target->neighbour->choices[fetches][ferry_copy_size_class(length)];
}

bool ferry_neighbour_copy(ferry_target_t *target, size_t offset, const void *operand, void *result,
                          size_t length)
{
    ferry_neighbour_t *neighbour = target->neighbour;
    if (neighbour->confirmed < neighbour->sent || ferry_window_is_dynamic(target->window)) {
        return false;
    }
    if (neighbour->phase != FERRY_NEIGHBOUR_RESUMING) {
        ferry_copy_choice_t *choice = choice_for(target, result != NULL, length);
        if (choice == NULL || !ferry_copy_choice_take_untimed(choice)) {
            return false;
        }
    }
    ferry_worker_unlock(&ferry_ompi_worker);
    bool copied = ferry_cma_copy(target, offset, result != NULL ? result : (void *)operand, length,
                                 result != NULL);
    ferry_worker_lock(&ferry_ompi_worker);
    return copied;
}

int ferry_neighbour_access(ferry_target_t *target, const ferry_operation_t *operation,
                           ferry_remainder_t *remainder)
{
    ferry_neighbour_t *neighbour = target->neighbour;
    const char *call = operation->call;
    bool by_kernel =
        !can_reply(target->peer, operation->update, operation->fetches, operation->length);
    int error = await(target, is_our_turn, call);
    if (error != MPI_SUCCESS || !target->may_attach) {
        /* Ordinary pieces must not overtake those that may yet be revoked. */
        return error != MPI_SUCCESS ? error : await_position(target, neighbour->sent, call);
    }
    bool is_serving = neighbour->phase == FERRY_NEIGHBOUR_SERVING;
    ferry_copy_choice_t *choice = is_serving && ferry_operation_is_one_copy(operation)
                                      ? choice_for(target, operation->fetches, operation->length)
                                      : NULL;
    if (is_serving && !by_kernel && choice == NULL && suits_log(operation)) {
        send_logged(target, remainder);
        return MPI_SUCCESS;
    }
    if (ferry_window_is_dynamic(target->window)) {
        error = ferry_neighbour_probe(target, operation);
    }

    uint64_t start = ferry_cycles();
    by_kernel = choice == NULL ? by_kernel : ferry_copy_choice_take(choice);
    while (error == MPI_SUCCESS && remainder->length > 0 && target->may_attach) {
        if (!by_kernel && neighbour->phase == FERRY_NEIGHBOUR_SERVING &&
            neighbour->stream == NULL) {
            error = stream_pieces(target, remainder, call);
            continue;
        }
        /* The kernel's copy must not overtake our pieces. */
        error = await_position(target, neighbour->sent, call);
        if (error == MPI_SUCCESS && target->may_attach) {
            error = step_by_kernel(target, remainder, call);
        }
    }
    if (choice != NULL) {
        ferry_copy_choice_record(choice, by_kernel,
                                 (float)(ferry_cycles() - start) / (float)operation->length);
    }
    /* What remains goes as ordinary pieces, which must not overtake them either. */
    return error != MPI_SUCCESS || remainder->length == 0
               ? error
               : await_position(target, neighbour->sent, call);
}
