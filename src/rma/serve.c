#include "rma/serve.h"

#include <stdlib.h>

#include "rma/device.h"
#include "rma/lock_queue.h"
#include "rma/neighbour.h"

/* Longer than a holder of the accumulate lock takes, unless it has lost its core. */
#define SPINS_BEFORE_REVOKING 1024

static FERRY_ALWAYS_INLINE ferry_reply_t fetched(const ferry_piece_header_t *piece, int error)
{
    return (ferry_reply_t){piece->cookie, piece->length, FERRY_REPLY_FETCHED, (uint16_t)error};
}

/* What we stored must be visible to our neighbours before the origin tells them of it. */
static FERRY_ALWAYS_INLINE void publish_stores(void)
{
    atomic_thread_fence(memory_order_release);
}

/* For a piece that gets no bytes back. */
static FERRY_ALWAYS_INLINE void conclude(ferry_peer_t *peer, const ferry_piece_header_t *piece,
                                         int error)
{
    if (FERRY_UNLIKELY(piece->flags & FERRY_PIECE_FETCHES)) {
        ferry_reply_t reply = fetched(piece, error);
        ferry_wire_send(peer, NULL, FERRY_FRAME_REPLY, 0, &reply, sizeof(reply), NULL, 0);
    } else if (piece->flags & FERRY_PIECE_ASKS) {
        publish_stores();
        ferry_wire_reply(peer, piece->cookie, FERRY_REPLY_ANSWER, error);
    } else if (FERRY_UNLIKELY(error != MPI_SUCCESS)) {
        ferry_wire_reply(peer, piece->cookie, FERRY_REPLY_REFUSAL, error);
    }
}

static void serve_layout(ferry_peer_t *peer, ferry_window_t *window,
                         const ferry_piece_header_t *piece, const ferry_layout_t *place,
                         const char *operand)
{
    /* The origin has checked any other window's bounds. */
    if (ferry_window_is_dynamic(window) && !ferry_regions_cover(&window->regions, place)) {
        conclude(peer, piece, MPI_ERR_RMA_RANGE);
        return;
    }
    bool fetches = (piece->flags & FERRY_PIECE_FETCHES) && piece->length > 0;
    ferry_reply_t reply = fetched(piece, MPI_SUCCESS);
    const ferry_gpu_t *device = window->device;
    if (fetches && !piece->update.atomic && device == NULL && ferry_layout_is_contiguous(place)) {
        /* The origin's epoch, and with it our memory, lasts until this has arrived. */
        ferry_wire_lend(peer, FERRY_FRAME_REPLY, FERRY_SEND_MAY_WAIT, &reply, sizeof(reply),
                        (void *)(place->base + place->only.start), piece->length, NULL);
        return;
    }
    ferry_payload_t *old = fetches ? ferry_payload_new(NULL, piece->length) : NULL;
    ferry_cursor_t memory = ferry_cursor(place);
    if (piece->update.atomic) {
        ferry_accumulate_lock_in_handler(window->control);
    }
    char *old_bytes = fetches ? old->bytes : NULL;
    if (FERRY_LIKELY(device == NULL)) {
        ferry_update_at(piece->update, &memory, operand, old_bytes, piece->length);
    } else {
        ferry_device_update(device, piece->update, &memory, operand, old_bytes, piece->length);
    }
    if (piece->update.atomic) {
        ferry_accumulate_unlock(window->control);
    }
    if (fetches) {
        publish_stores();
        ferry_payload_send(peer, FERRY_FRAME_REPLY, FERRY_SEND_MAY_WAIT, &reply, sizeof(reply),
                           old);
    } else {
        conclude(peer, piece, MPI_SUCCESS);
    }
}

static void revoke_word(const ferry_window_t *window, _Atomic uint64_t *word)
{
    atomic_fetch_or(word, FERRY_APPLIED_REVOKED);
    atomic_fetch_or(ferry_applied_copy(window, word), FERRY_APPLIED_REVOKED);
}

/* Under the accumulate lock, or for an origin that awaits FERRY_REPLY_RESUMED. */
static FERRY_ALWAYS_INLINE void set_word(const ferry_window_t *window, _Atomic uint64_t *word,
                                         uint64_t value)
{
    /* Release: the origin takes the count as proof of our stores. */
    atomic_store_explicit(ferry_applied_copy(window, word), value, memory_order_release);
    atomic_store_explicit(word, value, memory_order_relaxed);
}

/* Takes the accumulate lock if the piece is ours to apply. */
static FERRY_ALWAYS_INLINE bool claim(const ferry_window_t *window, _Atomic uint64_t *word)
{
    ferry_control_t *control = window->control;
    for (unsigned spins = 0; !ferry_accumulate_retry_lock(control); spins++) {
        if (spins == SPINS_BEFORE_REVOKING || (atomic_load(word) & FERRY_APPLIED_REVOKED)) {
            revoke_word(window, word);
            return false;
        }
        ferry_cpu_pause();
    }
    if (FERRY_UNLIKELY(atomic_load_explicit(word, memory_order_relaxed) & FERRY_APPLIED_REVOKED)) {
        ferry_accumulate_unlock(control);
        return false;
    }
    return true;
}

/* An accumulate's reply may not wait for our next call, because the origin cannot do without it. */
static FERRY_ALWAYS_INLINE bool reply_now(ferry_peer_t *peer, const ferry_reply_t *reply,
                                          const char *old)
{
    publish_stores();
    return peer->base->outstanding == 0 &&
           ferry_send_immediate(peer, FERRY_FRAME_REPLY, 0, reply, sizeof(*reply), old,
                                reply->length, NULL) == UCS_OK;
}

/* `place` is NULL for adjacent bytes at `memory`. Else `old` has room, if the piece fetches. */
static FERRY_ALWAYS_INLINE void serve_revocable(ferry_peer_t *peer, ferry_window_t *window,
                                                const ferry_piece_header_t *piece, char *memory,
                                                const ferry_layout_t *place, const char *operand,
                                                char *old)
{
    _Atomic uint64_t *word = ferry_applied_word(window, window->control, piece->neighbour);
    if (!claim(window, word)) {
        return;
    }
    bool fetches = (piece->flags & FERRY_PIECE_FETCHES) != 0;
    if (place != NULL) {
        ferry_cursor_t cursor = ferry_cursor(place);
        ferry_update_at(piece->update, &cursor, operand, fetches ? old : NULL, piece->length);
    } else {
        if (fetches && piece->update.atomic) {
            ferry_copy(old, memory, piece->length);
        }
        ferry_update_adjacent(piece->update, memory, operand, piece->length);
    }
    ferry_reply_t reply = {piece->cookie, piece->length, FERRY_REPLY_FETCHED_REVOCABLE, 0};
    if (!fetches || !piece->update.atomic || FERRY_LIKELY(reply_now(peer, &reply, old))) {
        set_word(window, word,
                 atomic_load_explicit(word, memory_order_relaxed) +
                     ((uint64_t)piece->length << FERRY_APPLIED_SHIFT));
    } else {
        /* No accumulate has seen the new values, so they can be taken back. */
        if (piece->update.op != FERRY_OP_NONE && place != NULL) {
            ferry_cursor_t cursor = ferry_cursor(place);
            ferry_cursor_scatter(&cursor, old, piece->length);
        } else if (piece->update.op != FERRY_OP_NONE) {
            ferry_copy(memory, old, piece->length);
        }
        revoke_word(window, word);
    }
    ferry_accumulate_unlock(window->control);
    /* A copy, because an origin that has revoked the get lets us detach the memory. */
    if (fetches && !piece->update.atomic) {
        ferry_wire_send(peer, NULL, FERRY_FRAME_REPLY, 0, &reply, sizeof(reply),
                        place == NULL ? memory : old, piece->length);
    }
}

static void serve_revocable_layout(ferry_peer_t *peer, ferry_window_t *window,
                                   const ferry_piece_header_t *piece, const ferry_layout_t *place,
                                   const char *operand)
{
    if (ferry_window_is_dynamic(window) && !ferry_regions_cover(&window->regions, place)) {
        /* The origin finds the fault for itself. */
        revoke_word(window, ferry_applied_word(window, window->control, piece->neighbour));
        return;
    }
    bool is_adjacent = ferry_layout_is_contiguous(place);
    bool copies = (piece->flags & FERRY_PIECE_FETCHES) && (piece->update.atomic || !is_adjacent);
    char few[FERRY_MAX_ELEMENT];
    char *old = copies && piece->length > sizeof(few)
                    ? ferry_require_memory(malloc(piece->length), "a one-sided operation")
                    : few;
    serve_revocable(peer, window, piece, (char *)(place->base + place->only.start),
                    is_adjacent ? NULL : place, operand, old);
    if (old != few) {
        free(old);
    }
}

static FERRY_NOINLINE void serve_any(ferry_peer_t *peer, ferry_window_t *window,
                                     const ferry_piece_header_t *piece, const char *data)
{
    ferry_layout_t place;
    ferry_run_t runs[FERRY_MAX_PIECE_RUNS];
    size_t runs_size = piece->run_count * sizeof(*runs);
    if (piece->run_count > 0) {
        memcpy(runs, data, runs_size);
        place = (ferry_layout_t){.run_count = piece->run_count, .runs = runs};
        for (size_t i = 0; i < piece->run_count; i++) {
            place.size += ferry_run_size(&runs[i]);
        }
        data += runs_size;
    } else {
        ferry_piece_place(piece, &place);
    }
    place.base += (uintptr_t)window->base;
    (piece->flags & FERRY_PIECE_REVOCABLE ? serve_revocable_layout
                                          : serve_layout)(peer, window, piece, &place, data);
}

/* One element, or a few bytes. */
static FERRY_ALWAYS_INLINE void serve_short(ferry_peer_t *peer, ferry_window_t *window,
                                            const ferry_piece_header_t *piece, const char *operand)
{
    char *memory = window->base + piece->offset;
    char old[FERRY_MAX_ELEMENT];
    if (piece->flags & FERRY_PIECE_REVOCABLE) {
        serve_revocable(peer, window, piece, memory, NULL, operand, old);
        return;
    }
    bool fetches = (piece->flags & FERRY_PIECE_FETCHES) != 0;
    if (piece->update.atomic) {
        ferry_accumulate_lock_in_handler(window->control);
    }
    if (fetches) {
        ferry_copy(old, memory, piece->length);
    }
    ferry_update_adjacent(piece->update, memory, operand, piece->length);
    if (piece->update.atomic) {
        ferry_accumulate_unlock(window->control);
    }
    if (fetches) {
        ferry_reply_t reply = fetched(piece, MPI_SUCCESS);
        publish_stores();
        ferry_wire_send(peer, NULL, FERRY_FRAME_REPLY, FERRY_SEND_MAY_WAIT, &reply, sizeof(reply),
                        old, piece->length);
    } else {
        conclude(peer, piece, MPI_SUCCESS);
    }
}

void ferry_serve_piece(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    ferry_piece_header_t piece = {0};
    memcpy(&piece, header, FERRY_SHORT_PIECE_HEADER);
    bool strided = (piece.flags & FERRY_PIECE_STRIDED) != 0;
    if (strided) {
        memcpy(&piece, header, sizeof(piece));
    }
    size_t total =
        piece.run_count * sizeof(ferry_run_t) + ferry_operand_size(piece.update, piece.length);
    ferry_window_t *window = ferry_window_by_id(piece.window);
    if (FERRY_UNLIKELY(length < total)) {
        ferry_wire_assemble(peer, ferry_serve_piece, &piece, sizeof(piece), data, length, total);
    } else if (FERRY_UNLIKELY(window == NULL)) {
        if (!(piece.flags & FERRY_PIECE_REVOCABLE)) {
            conclude(peer, &piece, MPI_ERR_WIN);
        }
    } else if (piece.length <= FERRY_MAX_ELEMENT && !strided && piece.run_count == 0 &&
               window->plain) {
        serve_short(peer, window, &piece, data);
    } else {
        serve_any(peer, window, &piece, data);
    }
}

static void act_on(ferry_window_t *window, ferry_peer_t *peer, const ferry_note_t *note)
{
    if (note->kind == FERRY_NOTE_LOCK) {
        ferry_lock_queue_add(window, peer, note);
    } else if (note->kind == FERRY_NOTE_UNLOCK) {
        ferry_lock_queue_release(window, note);
    } else if (note->kind == FERRY_NOTE_POST && note->rank < window->rank_count) {
        atomic_fetch_add(&window->targets[note->rank].posts_heard, 1);
    } else if (note->kind == FERRY_NOTE_COMPLETE) {
        atomic_fetch_add(&window->control->completions, 1);
    } else if (note->kind == FERRY_NOTE_RESUME) {
        set_word(window,
                 ferry_applied_word(window, window->control,
                                    window->targets[note->rank].neighbour_index),
                 0);
    }
    ferry_lock_queue_serve(window);
}

void ferry_serve_note(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    ferry_note_t note;
    memcpy(&note, header, sizeof(note));
    ferry_window_t *window = ferry_window_by_id(note.window);
    if (window != NULL) {
        act_on(window, peer, &note);
    } else if (note.kind == FERRY_NOTE_LOCK) {
        ferry_wire_reply(peer, note.cookie, FERRY_REPLY_GRANT, MPI_ERR_WIN);
    }
    if (note.kind == FERRY_NOTE_ASK || note.kind == FERRY_NOTE_UNLOCK) {
        publish_stores();
        ferry_wire_reply(peer, note.cookie, FERRY_REPLY_ANSWER, MPI_SUCCESS);
    } else if (note.kind == FERRY_NOTE_RESUME) {
        ferry_wire_reply(peer, note.cookie, FERRY_REPLY_RESUMED, MPI_SUCCESS);
    }
}
