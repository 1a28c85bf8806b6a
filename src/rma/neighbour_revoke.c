/* Following a neighbour's progress, and taking its pieces back. */
#include <errno.h>
#include <stdlib.h>

#include "rma/neighbour_state.h"
#include "rma/origin.h"

/* A few round trips, and then about what the kernel would take for each entry of the log. */
#define PATIENCE_NS 5000
#define PATIENCE_PER_ENTRY_NS 1000
#define LOOKS_PER_CLOCK 16

static ferry_log_entry_t *entry_at(const ferry_neighbour_t *neighbour, size_t offset)
{
    return (ferry_log_entry_t *)(neighbour->log + offset);
}

static size_t after(const ferry_neighbour_t *neighbour, size_t offset)
{
    const ferry_piece_header_t *header = &entry_at(neighbour, offset)->header;
    return offset + ferry_log_entry_size(header->update, header->length);
}

static void free_log(ferry_neighbour_t *neighbour)
{
    ferry_rma.log_bytes -= neighbour->log_capacity;
    neighbour->log_capacity = 0;
    free(neighbour->log);
    neighbour->log = NULL;
}

static void confirm(ferry_neighbour_t *neighbour, uint64_t position)
{
    if (position <= neighbour->confirmed) {
        return;
    }
    neighbour->confirmed = position;
    neighbour->idle_since_ns = 0;
    if (position < neighbour->sent) {
        return;
    }
    neighbour->log_size = 0;
    neighbour->next_fetch = 0;
    neighbour->entries = 0;
    neighbour->log_start = position;
    if (FERRY_UNLIKELY(ferry_rma.log_bytes > ferry_rma.settings.backlog_bytes)) {
        free_log(neighbour);
    }
}

void ferry_neighbour_on_fetched(ferry_target_t *target, const void *data, size_t length)
{
    ferry_neighbour_t *neighbour = target->neighbour;
    if (FERRY_UNLIKELY(neighbour->phase == FERRY_NEIGHBOUR_RESUMING)) {
        return; /* a get that we have done again */
    }
    if (neighbour->next_fetch == neighbour->log_size) {
        ferry_stream_t *stream = neighbour->stream;
        ferry_cursor_scatter(&stream->remainder->results, data, length);
        stream->done += length;
        confirm(neighbour, stream->start + stream->done);
        return;
    }
    const ferry_log_entry_t *entry = entry_at(neighbour, neighbour->next_fetch);
    ferry_copy(entry->result, data, length);
    do {
        neighbour->next_fetch = after(neighbour, neighbour->next_fetch);
    } while (neighbour->next_fetch < neighbour->log_size &&
             entry_at(neighbour, neighbour->next_fetch)->result == NULL);
    confirm(neighbour, entry->end);
}

void ferry_neighbour_on_resumed(ferry_target_t *target)
{
    target->neighbour->phase = FERRY_NEIGHBOUR_SERVING;
}

void ferry_neighbour_give_up(ferry_target_t *target)
{
    static bool said;
    int cause = errno;
    target->may_attach = false;
    /* The link reports a process that has ended, and the target a window that it has dropped. */
    if (!said && cause != ESRCH) {
        said = true;
        ferry_log("the kernel refuses cross-memory attach to a window of %s (%s), so operations "
                  "on it wait for their target to call MPI. Use MPI_Win_allocate, or create the "
                  "window on ordinary memory of a process that may be traced.",
                  ferry_worker_label(&ferry_ompi_worker, target->peer->name).text, strerror(cause));
    }
}

static ferry_cma_outcome_t replay_entry(ferry_neighbour_t *neighbour,
                                        const ferry_log_entry_t *entry)
{
    const ferry_piece_header_t *header = &entry->header;
    ferry_operation_t operation = {
        .update = header->update, .length = header->length, .fetches = entry->result != NULL};
    ferry_piece_place(header, &operation.place);
    ferry_layout_init(&operation.operand, (uintptr_t)entry->operand,
                      ferry_operand_size(header->update, header->length));
    ferry_layout_init(&operation.result, (uintptr_t)entry->result, header->length);
    ferry_cma_outcome_t outcome =
        ferry_window_is_dynamic(neighbour->target->window)
            ? ferry_cma_check(neighbour->target, &neighbour->known, &operation.place)
            : FERRY_CMA_DONE;
    ferry_remainder_t remainder = ferry_remainder(&operation);
    /* An entry is short enough for one step. */
    return outcome == FERRY_CMA_DONE && !ferry_cma_step(neighbour->target, &remainder)
               ? FERRY_CMA_REFUSED
               : outcome;
}

static void replay(ferry_neighbour_t *neighbour)
{
    ferry_target_t *target = neighbour->target;
    for (size_t at = 0; at < neighbour->log_size; at = after(neighbour, at)) {
        const ferry_log_entry_t *entry = entry_at(neighbour, at);
        if (entry->result != NULL ? at < neighbour->next_fetch : entry->end <= neighbour->applied) {
            continue;
        }
        if (target->may_attach) {
            ferry_cma_outcome_t outcome = replay_entry(neighbour, entry);
            if (outcome == FERRY_CMA_UNATTACHED) {
                ferry_target_fail(target, MPI_ERR_RMA_RANGE);
            } else if (outcome == FERRY_CMA_REFUSED) {
                ferry_neighbour_give_up(target);
            }
        }
        if (!target->may_attach) {
            ferry_origin_resend(target, &entry->header, entry->operand, entry->result);
        }
    }
}

/* A get can be done again, but an accumulate cannot. The target has applied one only if its reply
 * could leave at once, so this wait does not depend on the target. */
static bool awaits_old_values(const ferry_neighbour_t *neighbour)
{
    for (size_t at = neighbour->next_fetch; at < neighbour->log_size; at = after(neighbour, at)) {
        const ferry_log_entry_t *entry = entry_at(neighbour, at);
        if (entry->result != NULL && entry->header.update.atomic &&
            entry->end <= neighbour->applied) {
            return true;
        }
    }
    const ferry_stream_t *stream = neighbour->stream;
    return stream != NULL && stream->remainder->fetches && stream->remainder->update.atomic &&
           stream->start + stream->done < neighbour->applied;
}

/* Returns whether the word is revoked. */
static bool take_note(ferry_neighbour_t *neighbour, uint64_t word)
{
    uint64_t applied = neighbour->zero + (word >> FERRY_APPLIED_SHIFT);
    if (applied != neighbour->applied) {
        neighbour->applied = applied;
        neighbour->idle_since_ns = 0;
    }
    ferry_stream_t *stream = neighbour->stream;
    if (stream != NULL && !stream->remainder->fetches && applied > stream->start) {
        stream->done = applied - stream->start;
    }
    if (neighbour->confirmed >= neighbour->last_fetch) {
        confirm(neighbour, applied);
    }
    return (word & FERRY_APPLIED_REVOKED) != 0;
}

static void take_over(ferry_neighbour_t *neighbour)
{
    ferry_target_t *target = neighbour->target;
    if (!ferry_accumulate_retry_lock(target->shared)) {
        return;
    }
    neighbour->phase = FERRY_NEIGHBOUR_REVOKED;
    take_note(neighbour, atomic_fetch_or(neighbour->word, FERRY_APPLIED_REVOKED));
    bool is_ready = !awaits_old_values(neighbour);
    if (is_ready) {
        replay(neighbour);
    }
    ferry_accumulate_unlock(target->shared);
    if (is_ready) {
        neighbour->phase = FERRY_NEIGHBOUR_RESUMING;
        neighbour->zero = neighbour->sent;
        neighbour->applied = neighbour->sent;
        confirm(neighbour, neighbour->sent);
        ferry_wire_note(target, FERRY_NOTE_RESUME, false);
    }
}

static bool read_word(ferry_neighbour_t *neighbour)
{
    /* Acquire: what the target has stored comes before whatever we do next. */
    return take_note(neighbour, atomic_load_explicit(neighbour->word_copy, memory_order_acquire));
}

static bool has_run_out_of_patience(ferry_neighbour_t *neighbour)
{
    int64_t now_ns = ferry_fine_ns();
    int64_t patience_ns = PATIENCE_NS + (int64_t)neighbour->entries * PATIENCE_PER_ENTRY_NS +
                          (neighbour->stream == NULL ? 0 : neighbour->stream->patience_ns);
    if (neighbour->idle_since_ns == 0) {
        neighbour->idle_since_ns = now_ns;
    }
    return now_ns - neighbour->idle_since_ns > patience_ns &&
           (read_word(neighbour) || neighbour->idle_since_ns != 0);
}

static void look(ferry_neighbour_t *neighbour, bool thoroughly)
{
    if (FERRY_UNLIKELY(neighbour->phase == FERRY_NEIGHBOUR_REVOKED)) {
        take_over(neighbour);
        return;
    }
    /* Each read takes the cache line from a target that may have more pieces to count. */
    bool reads =
        neighbour->confirmed >= neighbour->last_fetch && (thoroughly || neighbour->entries == 1);
    if (neighbour->confirmed < neighbour->sent &&
        ((reads && read_word(neighbour)) || (thoroughly && neighbour->confirmed < neighbour->sent &&
                                             has_run_out_of_patience(neighbour)))) {
        take_over(neighbour);
    }
}

void ferry_neighbour_look(ferry_neighbour_t *neighbour)
{
    /* A turn that yields the core may last for a whole time slice. */
    look(neighbour, ++neighbour->looks % LOOKS_PER_CLOCK == 0 || ferry_ompi_worker.shares_cores);
}

void ferry_neighbours_tick(void)
{
    ferry_neighbour_t *neighbour;
    ferry_neighbour_t *next;
    ucs_list_for_each_safe (neighbour, next, &ferry_rma.logging, in_logging) {
        if (neighbour->target->peer->status == UCS_OK) {
            look(neighbour, true);
        }
        if (neighbour->log_size == 0) {
            ucs_list_del(&neighbour->in_logging);
            ucs_list_head_init(&neighbour->in_logging);
        }
    }
}

bool ferry_neighbour_close(ferry_target_t *target)
{
    ferry_neighbour_t *neighbour = target->neighbour;
    ucs_list_del(&neighbour->in_logging);
    ferry_regions_free(&neighbour->known.regions);
    if (neighbour->phase != FERRY_NEIGHBOUR_SERVING || neighbour->confirmed < neighbour->sent) {
        return false;
    }
    free_log(neighbour);
    free(neighbour);
    target->neighbour = NULL;
    return true;
}
