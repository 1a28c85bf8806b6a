/* Following a target's progress, and taking its fragments back. */
#include <errno.h>
#include <stdlib.h>

#include "rma/shm/cma.h"

/* A few round trips, and then about what the kernel would take for each entry of the log. */
#define TIMEOUT_NS 5000
#define TIMEOUT_PER_ENTRY_NS 1000
#define POLLS_PER_CLOCK 16

static ferry_log_entry_t *entry_at(const ferry_rma_cma_t *cma, size_t offset)
{
    return (ferry_log_entry_t *)(cma->log + offset);
}

static size_t after(const ferry_rma_cma_t *cma, size_t offset)
{
    const ferry_op_header_t *header = &entry_at(cma, offset)->header;
    return offset + ferry_log_entry_size(header->update, header->length);
}

static void free_log(ferry_rma_cma_t *cma)
{
    cma->shm->log_bytes -= cma->log_capacity;
    cma->log_capacity = 0;
    free(cma->log);
    cma->log = NULL;
}

static void confirm(ferry_rma_cma_t *cma, uint64_t position)
{
    if (position <= cma->confirmed) {
        return;
    }
    cma->confirmed = position;
    cma->idle_since_ns = 0;
    if (position < cma->sent) {
        return;
    }
    cma->log_size = 0;
    cma->next_fetch = 0;
    cma->entries = 0;
    cma->log_start = position;
    if (FERRY_UNLIKELY(cma->shm->log_bytes > cma->target->window->rma->settings.backlog_bytes)) {
        free_log(cma);
    }
}

static void on_data(ferry_rma_cma_t *cma, const void *data, size_t length)
{
    if (FERRY_UNLIKELY(cma->phase == FERRY_CMA_RESUMING)) {
        return; /* a get that we have done again */
    }
    if (cma->next_fetch == cma->log_size) {
        ferry_stream_t *stream = cma->stream;
        ferry_cursor_scatter(&stream->remainder->results, data, length);
        stream->done += length;
        confirm(cma, stream->start + stream->done);
        return;
    }
    const ferry_log_entry_t *entry = entry_at(cma, cma->next_fetch);
    ferry_copy(entry->result, data, length);
    do {
        cma->next_fetch = after(cma, cma->next_fetch);
    } while (cma->next_fetch < cma->log_size && entry_at(cma, cma->next_fetch)->result == NULL);
    confirm(cma, entry->end);
}

void ferry_rma_cma_on_reply(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    ferry_reply_header_t reply;
    if (!ferry_reply_read(&reply, ferry_rma_cma_on_reply, peer, header, data, length)) {
        return;
    }
    ferry_rma_cma_t *cma = (ferry_rma_cma_t *)(uintptr_t)reply.cookie;
    if (reply.kind == FERRY_REPLY_DATA) {
        on_data(cma, data, length);
    } else {
        cma->phase = FERRY_CMA_SENDING;
    }
}

void ferry_rma_cma_disable(ferry_rma_cma_t *cma)
{
    int cause = errno;
    cma->is_usable = false;
    /* The worker reports a process that has ended, and the target a window that it has freed. */
    if (!cma->shm->reported_no_cma && cause != ESRCH) {
        cma->shm->reported_no_cma = true;
        ferry_log("the kernel refuses cross-memory attach to a window of %s (%s), so operations "
                  "on it wait for their target to call MPI. Use MPI_Win_allocate, or create the "
                  "window on ordinary memory of a process that may be traced.",
                  ferry_peer_label(cma->target->peer).text, strerror(cause));
    }
}

static ferry_cma_status_t replay_entry(ferry_rma_cma_t *cma, const ferry_log_entry_t *entry)
{
    const ferry_op_header_t *header = &entry->header;
    ferry_operation_t operation = {
        .update = header->update, .length = header->length, .fetches = entry->result != NULL};
    ferry_op_header_layout(header, &operation.remote);
    ferry_layout_init(&operation.operand, (uintptr_t)entry->operand,
                      ferry_operand_size(header->update, header->length));
    ferry_layout_init(&operation.result, (uintptr_t)entry->result, header->length);
    ferry_cma_status_t status = ferry_window_is_dynamic(cma->target->window)
                                    ? ferry_rma_cma_read_regions(cma, &operation.remote)
                                    : FERRY_CMA_DONE;
    ferry_remainder_t remainder = ferry_remainder(&operation);
    /* An entry is short enough for one step. */
    return status == FERRY_CMA_DONE ? ferry_rma_cma_step(cma->target, &remainder) : status;
}

static void replay(ferry_rma_cma_t *cma)
{
    ferry_target_t *target = cma->target;
    for (size_t at = 0; at < cma->log_size; at = after(cma, at)) {
        const ferry_log_entry_t *entry = entry_at(cma, at);
        if (entry->result != NULL ? at < cma->next_fetch : entry->end <= cma->applied) {
            continue;
        }
        ferry_cma_status_t status = FERRY_CMA_REFUSED;
        if (cma->is_usable) {
            status = replay_entry(cma, entry);
            if (status == FERRY_CMA_REFUSED || status == FERRY_CMA_TORN) {
                ferry_rma_cma_disable(cma);
            }
        }
        if (status == FERRY_CMA_REFUSED) {
            ferry_op_header_t header = entry->header;
            header.flags &= FERRY_RMA_AM_STRIDED;
            ferry_rma_am_send_short(target, &header, entry->operand, entry->result);
            target->resent = ++target->window->serial;
        } else if (status != FERRY_CMA_DONE) {
            ferry_target_fail(target,
                              status == FERRY_CMA_TORN ? FERRY_RMA_ERR_OTHER : FERRY_RMA_ERR_RANGE);
        }
    }
}

/* A get can be done again, but an accumulate cannot. The target has applied one only if its reply
 * could leave at once, so this wait does not depend on the target. */
static bool awaits_old_values(const ferry_rma_cma_t *cma)
{
    for (size_t at = cma->next_fetch; at < cma->log_size; at = after(cma, at)) {
        const ferry_log_entry_t *entry = entry_at(cma, at);
        if (entry->result != NULL && entry->header.update.atomic && entry->end <= cma->applied) {
            return true;
        }
    }
    const ferry_stream_t *stream = cma->stream;
    return stream != NULL && stream->remainder->fetches && stream->remainder->update.atomic &&
           stream->start + stream->done < cma->applied;
}

/* Returns whether the word is revoked. */
static bool note_applied(ferry_rma_cma_t *cma, uint64_t word)
{
    uint64_t applied = cma->zero + (word >> FERRY_APPLIED_SHIFT);
    if (applied != cma->applied) {
        cma->applied = applied;
        cma->idle_since_ns = 0;
    }
    ferry_stream_t *stream = cma->stream;
    if (stream != NULL && !stream->remainder->fetches && applied > stream->start) {
        stream->done = applied - stream->start;
    }
    if (cma->confirmed >= cma->last_fetch) {
        confirm(cma, applied);
    }
    return (word & FERRY_APPLIED_REVOKED) != 0;
}

static void take_over(ferry_rma_cma_t *cma)
{
    ferry_target_t *target = cma->target;
    if (!ferry_accumulate_retry_lock(target->control, target->window->pid)) {
        return;
    }
    cma->phase = FERRY_CMA_REVOKED;
    note_applied(cma, atomic_fetch_or(cma->applied_word.value, FERRY_APPLIED_REVOKED));
    bool is_ready = !awaits_old_values(cma);
    if (is_ready) {
        replay(cma);
    }
    ferry_accumulate_unlock(target->control);
    if (is_ready) {
        cma->phase = FERRY_CMA_RESUMING;
        cma->zero = cma->sent;
        cma->applied = cma->sent;
        confirm(cma, cma->sent);
        /* It reserves nothing: no call should wait for a target that computes to take it. */
        ferry_resume_header_t resume = {(uintptr_t)cma, target->window_id, cma->local_rank};
        ferry_rma_am_send(target->peer, NULL, FERRY_RMA_CMA_RESUME, 0, &resume, sizeof(resume),
                          NULL, 0);
    }
}

static bool read_word(ferry_rma_cma_t *cma)
{
    /* Acquire: what the target has stored comes before whatever we do next. */
    return note_applied(cma, atomic_load_explicit(cma->applied_word.copy, memory_order_acquire));
}

static bool has_timed_out(ferry_rma_cma_t *cma)
{
    int64_t now_ns = ferry_fine_ns();
    int64_t timeout_ns = TIMEOUT_NS + (int64_t)cma->entries * TIMEOUT_PER_ENTRY_NS +
                         (cma->stream == NULL ? 0 : cma->stream->timeout_ns);
    if (cma->idle_since_ns == 0) {
        cma->idle_since_ns = now_ns;
    }
    return now_ns - cma->idle_since_ns > timeout_ns && (read_word(cma) || cma->idle_since_ns != 0);
}

static void poll_target(ferry_rma_cma_t *cma, bool thoroughly)
{
    if (FERRY_UNLIKELY(cma->phase == FERRY_CMA_REVOKED)) {
        take_over(cma);
        return;
    }
    /* Each read takes the cache line from a target that may have more fragments to count. */
    bool reads = cma->confirmed >= cma->last_fetch && (thoroughly || cma->entries == 1);
    if (cma->confirmed < cma->sent &&
        ((reads && read_word(cma)) ||
         (thoroughly && cma->confirmed < cma->sent && has_timed_out(cma)))) {
        take_over(cma);
    }
}

void ferry_rma_cma_poll(ferry_rma_cma_t *cma)
{
    /* A turn that yields the core may last for a whole time slice. */
    poll_target(cma,
                ++cma->polls % POLLS_PER_CLOCK == 0 || cma->target->window->worker->shares_cores);
}

void ferry_rma_cma_tick(ferry_rma_t *rma)
{
    ferry_rma_cma_t *cma;
    ferry_rma_cma_t *next;
    ucs_list_for_each_safe (cma, next, &ferry_rma_shm(rma)->logs, in_logs) {
        if (cma->target->peer->status == UCS_OK) {
            poll_target(cma, true);
        }
        if (cma->log_size == 0) {
            ucs_list_del(&cma->in_logs);
            ucs_list_head_init(&cma->in_logs);
        }
    }
}

void ferry_rma_cma_close(ferry_target_t *target)
{
    ferry_rma_cma_t *cma = target->context;
    if (cma == NULL) {
        return;
    }
    ucs_list_del(&cma->in_logs);
    ferry_regions_free(&cma->regions);
    if (cma->phase != FERRY_CMA_SENDING || cma->confirmed < cma->sent) {
        target->window->is_referenced = true;
        return;
    }
    free_log(cma);
    free(cma);
    target->context = NULL;
}
