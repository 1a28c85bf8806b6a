/* The target's side of operations and control messages. */
#include <stdlib.h>

#include "rma/am/fragment.h"

/* For a fragment that gets no bytes back. */
static FERRY_ALWAYS_INLINE void acknowledge(ferry_peer_t *peer, const ferry_op_header_t *header,
                                            int error)
{
    if (FERRY_UNLIKELY(header->flags & FERRY_RMA_AM_FETCH)) {
        ferry_reply_header_t reply = {header->cookie, header->length, FERRY_REPLY_DATA,
                                      (uint16_t)error};
        ferry_rma_am_send(peer, NULL, FERRY_RMA_AM_REPLY, 0, &reply, sizeof(reply), NULL, 0);
    } else if (header->flags & FERRY_RMA_AM_WANTS_ACK) {
        ferry_publish_stores();
        ferry_rma_am_reply(peer, header->cookie, FERRY_REPLY_ACK, error);
    } else if (FERRY_UNLIKELY(error != FERRY_RMA_OK)) {
        ferry_rma_am_reply(peer, header->cookie, FERRY_REPLY_ERROR, error);
    }
}

static FERRY_ALWAYS_INLINE int apply(const ferry_op_fragment_t *fragment, char *old)
{
    const ferry_window_t *window = fragment->window;
    bool atomic = fragment->header.update.atomic;
    /* The holder may be the program's own thread, whose core the helper thread has taken. */
    if (atomic && !ferry_accumulate_lock(window, window->control, window->worker->is_helping)) {
        return FERRY_RMA_ERR_OTHER;
    }
    ferry_op_fragment_apply(fragment, old);
    if (atomic) {
        ferry_accumulate_unlock(window->control);
    }
    return FERRY_RMA_OK;
}

static void fetch(ferry_peer_t *peer, const ferry_op_fragment_t *fragment)
{
    const ferry_op_header_t *header = &fragment->header;
    ferry_reply_header_t reply = {header->cookie, header->length, FERRY_REPLY_DATA, FERRY_RMA_OK};
    char element[FERRY_MAX_ELEMENT];
    bool is_short = header->length <= sizeof(element);
    const char *address = ferry_op_fragment_address(fragment);
    if (!is_short && !header->update.atomic && address != NULL) {
        /* The origin's epoch, and with it our memory, lasts until this has arrived. */
        ferry_rma_am_send_zcopy(peer, FERRY_RMA_AM_REPLY, FERRY_SEND_MAY_WAIT, &reply,
                                sizeof(reply), address, header->length, NULL);
        return;
    }
    ferry_bounce_t *bounce = is_short ? NULL : ferry_bounce_new(NULL, header->length);
    int error = apply(fragment, is_short ? element : bounce->bytes);
    ferry_publish_stores();
    if (FERRY_UNLIKELY(error != FERRY_RMA_OK)) {
        free(bounce);
        acknowledge(peer, header, error);
    } else if (is_short) {
        ferry_rma_am_send(peer, NULL, FERRY_RMA_AM_REPLY, FERRY_SEND_MAY_WAIT, &reply,
                          sizeof(reply), element, header->length);
    } else {
        ferry_rma_am_send_zcopy(peer, FERRY_RMA_AM_REPLY, FERRY_SEND_MAY_WAIT, &reply,
                                sizeof(reply), bounce->bytes, bounce->size, &bounce->completion);
    }
}

void ferry_rma_am_on_op(ferry_peer_t *peer, const void *wire, const void *data, size_t length)
{
    ferry_op_fragment_t fragment;
    const ferry_op_header_t *header = &fragment.header;
    if (!ferry_op_fragment_read(&fragment, ferry_rma_am_on_op, peer, wire, data, length)) {
        return;
    }
    peer->worker->rma->needs_helper = true;
    int error = FERRY_RMA_OK;
    if (FERRY_UNLIKELY(fragment.window == NULL)) {
        error = FERRY_RMA_ERR_WIN;
    } else if (!ferry_window_holds(fragment.window, &fragment.memory)) {
        error = FERRY_RMA_ERR_RANGE;
    } else if (!(header->flags & FERRY_RMA_AM_FETCH)) {
        error = apply(&fragment, NULL);
    } else if (header->length > 0) {
        fetch(peer, &fragment);
        return;
    }
    acknowledge(peer, header, error);
}

static void handle_control(ferry_window_t *window, ferry_peer_t *peer,
                           const ferry_control_header_t *header)
{
    if (header->kind == FERRY_CONTROL_LOCK) {
        ferry_lock_queue_add(window, peer, header);
    } else if (header->kind == FERRY_CONTROL_UNLOCK) {
        ferry_ticket_release(window->control, header->rank, header->exclusive);
    } else if (header->kind == FERRY_CONTROL_POST && header->rank < window->rank_count) {
        atomic_fetch_add(&ferry_window_target(window, header->rank)->posts_received, 1);
    } else if (header->kind == FERRY_CONTROL_COMPLETE) {
        atomic_fetch_add(&window->control->completions, 1);
    }
    ferry_lock_queue_progress(window);
}

void ferry_rma_am_on_control(ferry_peer_t *peer, const void *wire, const void *data, size_t length)
{
    (void)data, (void)length;
    ferry_control_header_t header;
    memcpy(&header, wire, sizeof(header));
    ferry_window_t *window = ferry_rma_find_window(peer, header.window);
    peer->worker->rma->needs_helper = true;
    if (window != NULL) {
        handle_control(window, peer, &header);
    } else if (header.kind == FERRY_CONTROL_LOCK) {
        ferry_rma_am_reply(peer, header.cookie, FERRY_REPLY_GRANT, FERRY_RMA_ERR_WIN);
    }
    if (header.kind == FERRY_CONTROL_FLUSH || header.kind == FERRY_CONTROL_UNLOCK) {
        ferry_publish_stores();
        ferry_rma_am_reply(peer, header.cookie, FERRY_REPLY_ACK, FERRY_RMA_OK);
    }
}
