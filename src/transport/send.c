#include "transport/send.h"

#include "core/helper.h"
#include "core/log.h"
#include "transport/pending.h"

#define SLOW_FRAGMENTS 2

void ferry_pending_send_release(ferry_pending_send_t *send, ucs_status_t status)
{
    if (status != UCS_OK) {
        send->status = status;
    }
    if (--send->refcount == 0) {
        ferry_completion_t *completion = send->completion;
        status = send->status;
        ferry_pool_put(&send->ep->iface->worker->pending_sends, send);
        ferry_completion_call(completion, status);
    }
}

static ferry_pending_send_t *first_pending(ferry_peer_t *peer)
{
    return ucs_list_is_empty(&peer->pending)
               ? NULL
               : ucs_list_head(&peer->pending, ferry_pending_send_t, in_pending);
}

static bool is_starting_slowly(const ferry_pending_send_t *send)
{
    return FERRY_UNLIKELY(send->flags & FERRY_SEND_STARTS_SLOWLY) &&
           send->offset < SLOW_FRAGMENTS * send->ep->max_fragment;
}

static unsigned flush(ferry_peer_t *peer)
{
    /* A completion may send again. That send is picked up by this loop, not by a nested one. */
    if (peer->is_flushing) {
        return 0;
    }
    peer->is_flushing = true;
    unsigned fragments = 0;
    ferry_pending_send_t *send;
    while ((send = first_pending(peer)) != NULL && peer->status == UCS_OK &&
           !(fragments > 0 && is_starting_slowly(send)) &&
           send->ep->ops->send_pending(send->ep, send)) {
        fragments++;
    }
    peer->is_flushing = false;
    peer->is_holding = false;
    ferry_send_review_pace(peer);
    if (send == NULL && peer->refill == NULL) {
        ferry_callback_cancel(&peer->flush);
    } else {
        ferry_worker_schedule(peer->worker, &peer->flush);
    }
    return fragments;
}

void ferry_send_when_drained(ferry_peer_t *peer, void (*refill)(ferry_peer_t *))
{
    peer->refill = refill;
    ferry_worker_schedule(peer->worker, &peer->flush);
}

unsigned ferry_pending_progress(ferry_callback_t *callback)
{
    ferry_peer_t *peer = ucs_container_of(callback, ferry_peer_t, flush);
    unsigned events = flush(peer);
    void (*refill)(ferry_peer_t *) = peer->refill;
    if (refill != NULL && ucs_list_is_empty(&peer->pending)) {
        peer->refill = NULL;
        refill(peer);
        events += peer->refill == NULL;
        ferry_send_review_pace(peer);
    }
    return events;
}

void ferry_pending_purge(ferry_peer_t *peer, ucs_status_t status)
{
    for (ferry_pending_send_t *send; (send = first_pending(peer)) != NULL;) {
        ucs_list_del(&send->in_pending);
        ferry_pending_send_release(send, status);
    }
}

static bool needs_base(const ferry_am_t *am)
{
    return (am->flags & (FERRY_SEND_RNDV | FERRY_SEND_ON_BASE)) != 0;
}

/* The common message needs no place in the queue. */
static bool send_at_once(ferry_peer_t *peer, const ferry_am_t *am)
{
    if (needs_base(am) || peer->status != UCS_OK ||
        !ferry_is_one_fragment(peer, am->header_size, am->length) ||
        (am->length > 0 && !ferry_buffer_is_contiguous(am->payload))) {
        return false;
    }
    ucs_status_t status = peer->ep->ops->send_immediate(
        peer->ep, am->type, am->flags, am->header, am->header_size,
        am->length > 0 ? am->payload->base + am->offset : NULL, am->length, am->completion);
    if (status == UCS_OK) {
        ferry_completion_call(am->completion, UCS_OK);
    }
    return status != UCS_ERR_NO_RESOURCE;
}

static ferry_pending_send_t *enqueue(ferry_peer_t *peer, const ferry_am_t *am)
{
    ferry_pending_send_t *send = ferry_require_memory(ferry_pool_get(&peer->worker->pending_sends),
                                                      "a message that waits to be sent");
    send->ep = needs_base(am) ? peer->base : peer->ep;
    send->next_in_batch = NULL;
    send->completion = am->completion;
    send->status = UCS_OK;
    send->refcount = 1;
    send->flags = am->flags;
    send->type = (uint8_t)am->type;
    send->header_size = (uint8_t)am->header_size;
    send->offset = am->offset;
    send->remaining = am->length;
    if (am->length > 0) {
        send->payload = *am->payload;
    } else {
        ferry_buffer_init(&send->payload, send->header, 0);
        send->offset = 0;
    }
    ferry_copy(send->header, am->header, am->header_size);
    ucs_list_add_tail(&peer->pending, &send->in_pending);
    return send;
}

void ferry_send(ferry_peer_t *peer, const ferry_am_t *am)
{
    ucs_status_t status = peer->worker->endpoints_closed         ? UCS_ERR_CANCELED
                          : FERRY_LIKELY(peer->status == UCS_OK) ? UCS_OK
                          : ferry_am_is_diagnostic(am->type)     ? ferry_peer_connect_quietly(peer)
                                                                 : ferry_peer_connect_slow(peer);
    if (status != UCS_OK) {
        ferry_completion_call(am->completion, status);
        return;
    }
    if (send_at_once(peer, am)) {
        return;
    }
    ferry_pending_send_t *send = enqueue(peer, am);
    if (send->ep->ops->holds != NULL && send->ep->ops->holds(send->ep, send)) {
        peer->is_holding = true;
        ferry_worker_schedule(peer->worker, &peer->flush);
        if (!ferry_peer_is_self(peer)) { /* for which nobody waits meanwhile */
            ferry_helper_bound_hold(peer->worker);
        }
    } else {
        flush(peer);
    }
}

void ferry_send_urgent(ferry_peer_t *peer, unsigned type, const void *header, size_t header_size)
{
    if (ucs_list_is_empty(&peer->pending) || peer->status != UCS_OK || ferry_peer_is_self(peer) ||
        peer->worker->endpoints_closed) {
        ferry_send_header(peer, type, header, header_size, NULL);
    } else {
        peer->base->ops->send_immediate(peer->base, type, FERRY_SEND_URGENT, header, header_size,
                                        NULL, 0, NULL);
    }
}
