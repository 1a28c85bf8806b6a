#include "rma/serve.h"

#include <stdlib.h>

#include "link/say.h"
#include "rma/device.h"
#include "rma/ticket.h"
#include "rma/wire.h"

typedef struct lock_request {
    ucs_list_link_t in_queue;
    ferry_peer_t *peer;
    uint64_t cookie;
    uint64_t ticket;
    bool exclusive;
} lock_request_t;

static FERRY_ALWAYS_INLINE ferry_reply_t fetched(const ferry_piece_header_t *piece, int error)
{
    return (ferry_reply_t){piece->cookie, piece->length, FERRY_REPLY_FETCHED, (uint16_t)error};
}

/* For a piece that gets no bytes back. */
static FERRY_ALWAYS_INLINE void conclude(ferry_peer_t *peer, const ferry_piece_header_t *piece,
                                         int error)
{
    if (FERRY_UNLIKELY(piece->flags & FERRY_PIECE_FETCHES)) {
        ferry_reply_t reply = fetched(piece, error);
        ferry_wire_send(peer, NULL, FERRY_FRAME_REPLY, 0, &reply, sizeof(reply), NULL, 0);
    } else if (piece->flags & FERRY_PIECE_ASKS) {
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
        ferry_accumulate_lock(window->control);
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
        ferry_payload_send(peer, FERRY_FRAME_REPLY, FERRY_SEND_MAY_WAIT, &reply, sizeof(reply),
                           old);
    } else {
        conclude(peer, piece, MPI_SUCCESS);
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
    } else if (piece->flags & FERRY_PIECE_STRIDED) {
        ferry_layout_init_run(
            &place, piece->offset,
            (ferry_run_t){0, piece->block, piece->length / piece->block, piece->stride});
    } else {
        ferry_layout_init(&place, piece->offset, piece->length);
    }
    place.base += (uintptr_t)window->base;
    serve_layout(peer, window, piece, &place, data);
}

/* One element, or a few bytes. */
static FERRY_ALWAYS_INLINE void serve_short(ferry_peer_t *peer, ferry_window_t *window,
                                            const ferry_piece_header_t *piece, const char *operand)
{
    char *memory = window->base + piece->offset;
    char old[FERRY_MAX_ELEMENT];
    bool fetches = (piece->flags & FERRY_PIECE_FETCHES) != 0;
    if (piece->update.atomic) {
        ferry_accumulate_lock(window->control);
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
        conclude(peer, &piece, MPI_ERR_WIN);
    } else if (piece.length <= FERRY_MAX_ELEMENT && !strided && piece.run_count == 0 &&
               window->plain) {
        serve_short(peer, window, &piece, data);
    } else {
        serve_any(peer, window, &piece, data);
    }
}

static void dequeue(ferry_window_t *window, lock_request_t *request)
{
    atomic_fetch_sub(&window->control->proxied, 1);
    ucs_list_del(&request->in_queue);
    free(request);
}

void ferry_serve_lock_queue(ferry_window_t *window)
{
    lock_request_t *request;
    lock_request_t *next;
    ucs_list_for_each_safe (request, next, &window->lock_queue, in_queue) {
        bool served = ferry_ticket_is_served(
            request->ticket, atomic_load(&window->control->releases), request->exclusive);
        if (!served && !window->broken) {
            return;
        }
        ferry_wire_reply(request->peer, request->cookie, FERRY_REPLY_GRANT,
                         served ? MPI_SUCCESS : MPI_ERR_OTHER);
        dequeue(window, request);
    }
}

void ferry_serve_forget(ferry_window_t *window)
{
    lock_request_t *request;
    lock_request_t *next;
    ucs_list_for_each_safe (request, next, &window->lock_queue, in_queue) {
        dequeue(window, request);
    }
}

static void enqueue(ferry_window_t *window, ferry_peer_t *peer, const ferry_note_t *note)
{
    lock_request_t *request = ferry_require_memory(malloc(sizeof(*request)), "a lock request");
    /* Sequentially consistent: a neighbour that unlocks either sees `proxied` and nudges us, or
     * has its release seen by the look that follows. */
    atomic_fetch_add(&window->control->proxied, 1);
    *request = (lock_request_t){
        .peer = peer,
        .cookie = note->cookie,
        .ticket = atomic_fetch_add(&window->control->requests, ferry_ticket_step(note->exclusive)),
        .exclusive = note->exclusive};
    ucs_list_add_tail(&window->lock_queue, &request->in_queue);
}

static void act_on(ferry_window_t *window, ferry_peer_t *peer, const ferry_note_t *note)
{
    if (note->kind == FERRY_NOTE_LOCK) {
        enqueue(window, peer, note);
    } else if (note->kind == FERRY_NOTE_UNLOCK) {
        atomic_fetch_add(&window->control->releases, ferry_ticket_step(note->exclusive));
    } else if (note->kind == FERRY_NOTE_POST && note->rank < window->rank_count) {
        atomic_fetch_add(&window->targets[note->rank].posts_heard, 1);
    } else if (note->kind == FERRY_NOTE_COMPLETE) {
        atomic_fetch_add(&window->control->completions, 1);
    }
    ferry_serve_lock_queue(window);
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
        /* What we stored must be visible to our neighbours before the origin tells them of it. */
        atomic_thread_fence(memory_order_release);
        ferry_wire_reply(peer, note.cookie, FERRY_REPLY_ANSWER, MPI_SUCCESS);
    }
}
