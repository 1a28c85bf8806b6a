#include "link/backlog.h"

#include "link/am.h"
#include "link/pool.h"
#include "link/ring_lane.h"
#include "link/say.h"
#include "link/warming.h"

static ferry_pool_t outgoing_pool;

static void on_more(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)header;
    if (peer->sink != NULL) {
        peer->sink->take(peer->sink, data, length);
    }
}

void ferry_backlog_init(void)
{
    ferry_pool_init(&outgoing_pool, sizeof(ferry_outgoing_t), NULL, NULL);
    ferry_link.handlers[FERRY_FRAME_MORE] = on_more;
}

void ferry_backlog_cleanup(void)
{
    ferry_pool_cleanup(&outgoing_pool);
}

void ferry_outgoing_release(ferry_outgoing_t *outgoing, ucs_status_t status)
{
    if (status != UCS_OK) {
        outgoing->status = status;
    }
    if (--outgoing->holds == 0) {
        ferry_done_t *done = outgoing->done;
        status = outgoing->status;
        ferry_pool_put(&outgoing_pool, outgoing);
        ferry_done_call(done, status);
    }
}

static bool write_frame(ferry_peer_t *peer, ferry_outgoing_t *outgoing)
{
    size_t length = FERRY_MIN(outgoing->remaining, peer->fragment);
    char *payload = ferry_ring_reserve(&peer->outlet, outgoing->header_size, length);
    if (payload == NULL) {
        return false;
    }
    ferry_buffer_pack(&outgoing->payload, outgoing->offset, payload, length);
    ferry_ring_publish(&peer->outlet, outgoing->kind, outgoing->header, outgoing->header_size,
                       length);
    bool is_long = outgoing->kind == FERRY_FRAME_MORE;
    if (ferry_outgoing_advance(outgoing, length)) {
        if (is_long) {
            ferry_warming_start(&peer->outlet, outgoing->offset);
        }
        ferry_outgoing_release(outgoing, UCS_OK);
    }
    return true;
}

static bool send_frame(ferry_peer_t *peer)
{
    ferry_outgoing_t *outgoing = ucs_list_head(&peer->backlog, ferry_outgoing_t, in_backlog);
    unsigned flags = outgoing->flags;
    if (flags & FERRY_SEND_CLOSES_RING) {
        ferry_ring_lane_leave(peer);
    }
    if (peer->outlet.ring != NULL && !(flags & FERRY_SEND_BULK)) {
        return write_frame(peer, outgoing);
    }
    if (!ferry_am_send_frame(peer, outgoing)) {
        return false;
    }
    if (flags & FERRY_SEND_OPENS_RING) {
        ferry_ring_lane_enter(peer);
    }
    return true;
}

static void leave_backlogged(ferry_peer_t *peer)
{
    ucs_list_del(&peer->in_backlogged);
    ucs_list_head_init(&peer->in_backlogged);
}

static void join_backlogged(ferry_peer_t *peer)
{
    if (ucs_list_is_empty(&peer->in_backlogged)) {
        ucs_list_add_tail(&ferry_link.backlogged, &peer->in_backlogged);
    }
}

static unsigned flush(ferry_peer_t *peer)
{
    /* A completion may send again. Its parcel is picked up by this loop, not by a nested one. */
    if (peer->flushing) {
        return 0;
    }
    peer->flushing = true;
    peer->held_bytes = 0;
    unsigned frames = 0;
    while (!ucs_list_is_empty(&peer->backlog) && peer->status == UCS_OK && send_frame(peer)) {
        frames++;
    }
    peer->flushing = false;
    ferry_send_review_pace(peer);
    if (ucs_list_is_empty(&peer->backlog) && peer->refill == NULL) {
        leave_backlogged(peer);
    } else {
        join_backlogged(peer);
    }
    return frames;
}

void ferry_send_when_drained(ferry_peer_t *peer, void (*refill)(ferry_peer_t *))
{
    peer->refill = refill;
    join_backlogged(peer);
}

/* Whether that was the last. */
static bool refill(ferry_peer_t *peer)
{
    void (*send_more)(ferry_peer_t *) = peer->refill;
    if (send_more == NULL || !ucs_list_is_empty(&peer->backlog)) {
        return false;
    }
    peer->refill = NULL;
    send_more(peer);
    return peer->refill == NULL;
}

unsigned ferry_backlog_progress(void)
{
    /* Completions may add and remove any peer meanwhile, so take them one at a time. */
    UCS_LIST_HEAD(waiting);
    ucs_list_splice_tail(&waiting, &ferry_link.backlogged);
    ucs_list_head_init(&ferry_link.backlogged);
    unsigned frames = 0;
    while (!ucs_list_is_empty(&waiting)) {
        ferry_peer_t *peer = ucs_list_head(&waiting, ferry_peer_t, in_backlogged);
        leave_backlogged(peer);
        frames += flush(peer);
        frames += refill(peer);
        ferry_send_review_pace(peer);
    }
    return frames;
}

void ferry_backlog_fail(ferry_peer_t *peer, ucs_status_t status)
{
    while (!ucs_list_is_empty(&peer->backlog)) {
        ferry_outgoing_t *outgoing = ucs_list_head(&peer->backlog, ferry_outgoing_t, in_backlog);
        ucs_list_del(&outgoing->in_backlog);
        ferry_outgoing_release(outgoing, status);
    }
    if (peer->refill == NULL) {
        leave_backlogged(peer);
    }
}

static bool write_whole(ferry_peer_t *peer, const ferry_parcel_t *parcel)
{
    char *payload = ferry_ring_reserve(&peer->outlet, parcel->header_size, parcel->length);
    if (payload == NULL) {
        return false;
    }
    ferry_buffer_pack(parcel->payload, parcel->offset, payload, parcel->length);
    ferry_ring_publish(&peer->outlet, parcel->kind, parcel->header, parcel->header_size,
                       parcel->length);
    ferry_done_call(parcel->done, UCS_OK);
    return true;
}

void ferry_send(ferry_peer_t *peer, const ferry_parcel_t *parcel)
{
    ucs_status_t status = ferry_link.muted ? UCS_ERR_CANCELED : ferry_peer_connect(peer);
    if (status != UCS_OK) {
        ferry_done_call(parcel->done, status);
        return;
    }
    /* The common parcel needs no backlog entry. */
    if ((parcel->flags & ~FERRY_SEND_MAY_WAIT) == 0 && peer->outlet.ring != NULL &&
        ferry_is_one_frame(peer, parcel->length) && write_whole(peer, parcel)) {
        return;
    }

    ferry_outgoing_t *outgoing =
        ferry_require_memory(ferry_pool_get(&outgoing_pool), "a message that waits to be sent");
    outgoing->next_in_batch = NULL;
    outgoing->done = parcel->done;
    outgoing->status = UCS_OK;
    outgoing->holds = 1;
    outgoing->flags = parcel->flags;
    outgoing->kind = (uint8_t)parcel->kind;
    outgoing->header_size = (uint8_t)parcel->header_size;
    outgoing->offset = parcel->offset;
    outgoing->remaining = parcel->length;
    if (parcel->length > 0) {
        outgoing->payload = *parcel->payload;
    } else {
        ferry_buffer_init(&outgoing->payload, outgoing->header, 0);
        outgoing->offset = 0;
    }
    ferry_copy(outgoing->header, parcel->header, parcel->header_size);
    ucs_list_add_tail(&peer->backlog, &outgoing->in_backlog);

    if (ferry_am_hold(peer, outgoing)) {
        join_backlogged(peer);
    } else {
        flush(peer);
    }
}

void ferry_send_urgent(ferry_peer_t *peer, unsigned kind, const void *header, size_t header_size)
{
    if (ucs_list_is_empty(&peer->backlog) || peer->status != UCS_OK || peer->ep == NULL ||
        ferry_link.muted) {
        ferry_send_header(peer, kind, header, header_size, NULL);
    } else {
        ferry_am_send_unordered(peer, kind, header, header_size);
    }
}
