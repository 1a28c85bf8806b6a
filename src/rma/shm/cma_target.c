/* The target's side of fragments that their origin may revoke. */
#include <stdlib.h>

#include "rma/am/fragment.h"
#include "rma/shm/cma.h"

/* Longer than a holder of the accumulate lock takes, unless it has lost its core. */
#define SPINS_BEFORE_REVOKING 1024

static void revoke_word(ferry_applied_word_t word)
{
    atomic_fetch_or(word.value, FERRY_APPLIED_REVOKED);
    atomic_fetch_or(word.copy, FERRY_APPLIED_REVOKED);
}

/* Under the accumulate lock, or for an origin that waits to resume. */
static FERRY_ALWAYS_INLINE void set_word(ferry_applied_word_t word, uint64_t value)
{
    /* Release: the origin takes the count as proof of our stores. */
    atomic_store_explicit(word.copy, value, memory_order_release);
    atomic_store_explicit(word.value, value, memory_order_relaxed);
}

/* Takes the accumulate lock if the fragment is ours to apply. */
static FERRY_ALWAYS_INLINE bool claim(const ferry_window_t *window, ferry_applied_word_t word)
{
    for (unsigned spins = 0; !ferry_accumulate_retry_lock(window->control, window->pid); spins++) {
        if (spins == SPINS_BEFORE_REVOKING || (atomic_load(word.value) & FERRY_APPLIED_REVOKED)) {
            revoke_word(word);
            return false;
        }
        ferry_cpu_pause();
    }
    if (FERRY_UNLIKELY(atomic_load_explicit(word.value, memory_order_relaxed) &
                       FERRY_APPLIED_REVOKED)) {
        ferry_accumulate_unlock(window->control);
        return false;
    }
    return true;
}

/* An accumulate's reply may not wait for our next call, because the origin cannot do without it. */
static FERRY_ALWAYS_INLINE bool reply_now(ferry_peer_t *peer, const ferry_reply_header_t *reply,
                                          const char *old)
{
    ferry_publish_stores();
    return peer->base->outstanding == 0 &&
           ferry_send_immediate(peer, FERRY_RMA_CMA_REPLY, 0, reply, sizeof(*reply), old,
                                reply->length, NULL) == UCS_OK;
}

/* `old` is NULL unless the fragment fetches and its bytes must be copied. */
static FERRY_ALWAYS_INLINE void apply(ferry_peer_t *peer, const ferry_op_fragment_t *fragment,
                                      ferry_applied_word_t word, char *old)
{
    const ferry_op_header_t *header = &fragment->header;
    if (!claim(fragment->window, word)) {
        return;
    }
    ferry_op_fragment_apply(fragment, old);
    ferry_reply_header_t reply = {header->cookie, header->length, FERRY_REPLY_DATA, FERRY_RMA_OK};
    if (old == NULL || !header->update.atomic || FERRY_LIKELY(reply_now(peer, &reply, old))) {
        set_word(word, atomic_load_explicit(word.value, memory_order_relaxed) +
                           ((uint64_t)header->length << FERRY_APPLIED_SHIFT));
    } else {
        /* No accumulate has seen the new values, so they can be taken back. */
        if (header->update.op != FERRY_OP_NONE) {
            ferry_cursor_t memory = ferry_cursor(&fragment->memory);
            ferry_cursor_scatter(&memory, old, header->length);
        }
        revoke_word(word);
    }
    ferry_accumulate_unlock(fragment->window->control);
    /* A copy, because an origin that has revoked the get lets us detach the memory. */
    if ((header->flags & FERRY_RMA_AM_FETCH) && !header->update.atomic) {
        ferry_rma_am_send(peer, NULL, FERRY_RMA_CMA_REPLY, 0, &reply, sizeof(reply),
                          old != NULL ? old : ferry_op_fragment_address(fragment), header->length);
    }
}

void ferry_rma_cma_on_op(ferry_peer_t *peer, const void *wire, const void *data, size_t length)
{
    ferry_op_fragment_t fragment;
    if (!ferry_op_fragment_read(&fragment, ferry_rma_cma_on_op, peer, wire, data, length) ||
        FERRY_UNLIKELY(fragment.window == NULL)) {
        return;
    }
    const ferry_window_t *window = fragment.window;
    const ferry_op_header_t *header = &fragment.header;
    ferry_applied_word_t word = ferry_applied_word(window, window->control, header->local_rank);
    if (!ferry_window_holds(window, &fragment.memory)) {
        revoke_word(word); /* the origin finds the fault for itself */
        return;
    }
    char element[FERRY_MAX_ELEMENT];
    bool copies = (header->flags & FERRY_RMA_AM_FETCH) &&
                  (header->update.atomic || ferry_op_fragment_address(&fragment) == NULL);
    bool allocates = copies && header->length > sizeof(element);
    char *old =
        allocates ? ferry_require_memory(malloc(header->length), "a one-sided operation") : element;
    apply(peer, &fragment, word, copies ? old : NULL);
    if (allocates) {
        free(old);
    }
}

void ferry_rma_cma_on_resume(ferry_peer_t *peer, const void *wire, const void *data, size_t length)
{
    (void)data, (void)length;
    ferry_resume_header_t header;
    memcpy(&header, wire, sizeof(header));
    const ferry_window_t *window = ferry_rma_find_window(peer, header.window);
    if (window != NULL) {
        set_word(ferry_applied_word(window, window->control, header.local_rank), 0);
    }
    ferry_reply_header_t reply = {.cookie = header.cookie, .kind = FERRY_REPLY_ACK};
    ferry_rma_am_send(peer, NULL, FERRY_RMA_CMA_REPLY, 0, &reply, sizeof(reply), NULL, 0);
}
