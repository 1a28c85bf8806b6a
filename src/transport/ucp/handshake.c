#include "transport/ucp/handshake.h"

#include <stdlib.h>

#include "core/log.h"
#include "transport/ucp/batch.h"

#define MAX_PIECE ((size_t)2048)
#define OVERHEAD (sizeof(ferry_ucp_prefix_t) + sizeof(piece_header_t))

typedef struct piece_header {
    uint16_t size;
    uint8_t type;
    uint8_t header_size;
} piece_header_t;

static void finish(ferry_ucp_ep_t *ep)
{
    ep->needs_handshake = false;
    ep->plain_limit =
        ep->fast_completion != 0 ? ep->limits->ucp.forced_zcopy_threshold - 1 : SIZE_MAX;
}

/* From a callback of its own, since UCP may destroy the endpoint at once. */
static unsigned close_interim(ferry_callback_t *callback)
{
    ferry_ucp_ep_t *ep = ucs_container_of(callback, ferry_ucp_ep_t, close_interim);
    if (ep->sent_in_pieces > 0) {
        ferry_worker_schedule(ep->super.iface->worker, callback);
        return 0;
    }
    finish(ep);
    ucs_status_ptr_t request = ucp_ep_close_nbx(ep->interim, &(ucp_request_param_t){0});
    if (UCS_PTR_IS_PTR(request)) {
        ucp_request_free(request);
    }
    ep->interim = NULL;
    return 1;
}

static void on_done(ferry_completion_t *completion, ucs_status_t status)
{
    ferry_ucp_ep_t *ep = ucs_container_of(completion, ferry_ucp_ep_t, handshake_done);
    if (status == UCS_OK && ep->interim != NULL) {
        ep->has_answer = true;
        ferry_worker_schedule(ep->super.iface->worker, &ep->close_interim);
    } else {
        finish(ep);
    }
}

/* A message that may be replied to carries the id, so it leaves when that is known. */
static void start(ferry_ucp_ep_t *ep)
{
    ep->has_started_handshake = true;
    ferry_ucp_operation_t *operation = ferry_ucp_operation_start(
        ferry_ucp_operation_get(ferry_ucp_iface_of(ep)), ep, &ep->handshake_done);
    ucp_request_param_t params = ferry_ucp_send_params(operation);
    params.flags |= UCP_AM_SEND_FLAG_REPLY;
    ferry_ucp_operation_posted(
        operation, ucp_am_send_nbx(ep->handle, FERRY_UCP_ID_HANDSHAKE, NULL, 0, NULL, 0, &params));
}

void ferry_ucp_handshake_init(ferry_ucp_ep_t *ep)
{
    const ferry_ucp_protocols_t *ucp = &ep->limits->ucp;
    const ferry_peer_t *peer = ep->super.peer;
    ep->handshake_done.call = on_done;
    ferry_callback_init(&ep->close_interim, close_interim);
    finish(ep);
    /* Another job may end at any time, and must not leave a handshake unanswered. */
    if (ucp->needs_wireup || peer->prefers_cma || ferry_peer_is_foreign(peer)) {
        return;
    }
    if ((ep->super.flags & FERRY_EP_SOCKET) || strncmp(ucp->transport, "ud_", strlen("ud_")) == 0) {
        start(ep);
    } else if (ucp->max_short >= 2 * OVERHEAD) {
        ep->needs_handshake = true;
        ep->plain_limit = ucp->max_short;
    }
}

bool ferry_ucp_needs_pieces(ferry_ucp_ep_t *ep, const ferry_pending_send_t *send)
{
    /* UCP holds these until the handshake is over. A rendezvous waits for the peer in any case, and
     * device memory cannot be packed again if a piece finds no room. */
    if ((send->flags & FERRY_SEND_RNDV) ||
        (!ferry_buffer_is_contiguous(&send->payload) && ep->super.iface->worker->devices != NULL)) {
        return false;
    }
    size_t size = ferry_ucp_prefix_size(ep->id) + send->header_size + send->remaining;
    if (!ep->has_started_handshake && (size > ep->plain_limit || ferry_ucp_starts_batch(send))) {
        start(ep);
        if (ep->needs_handshake && ferry_ucp_create_handle(ep, &ep->interim) == UCS_OK) {
            ep->plain_limit = 0;
        }
    }
    return ep->interim != NULL;
}

bool ferry_ucp_send_pieces(ferry_ucp_ep_t *ep, ferry_pending_send_t *send)
{
    if (ep->has_answer && ep->sent_in_pieces == 0) {
        return false; /* until close_interim, within this poll or the next */
    }
    size_t length = FERRY_MIN(send->remaining, ep->super.max_fragment_after_envelope);
    piece_header_t header = {(uint16_t)(send->header_size + length), send->type, send->header_size};
    size_t room = FERRY_MIN(ep->limits->ucp.max_short - OVERHEAD, MAX_PIECE);
    char piece[MAX_PIECE];
    do {
        size_t at = ep->sent_in_pieces;
        size_t size = FERRY_MIN(room, header.size - at);
        size_t of_header = at < header.header_size ? FERRY_MIN(size, header.header_size - at) : 0;
        if (of_header > 0) {
            memcpy(piece, send->header + at, of_header);
        }
        ferry_buffer_pack(&send->payload, send->offset + at + of_header - header.header_size,
                          piece + of_header, size - of_header);
        if (!ferry_ucp_send_on(ep, ep->interim, FERRY_AM_PIECE, &header, sizeof(header), piece,
                               size)) {
            return false;
        }
        ep->sent_in_pieces += size;
    } while (ep->sent_in_pieces < header.size);
    ep->sent_in_pieces = 0;
    ferry_pending_send_advance(send, length);
    ferry_pending_send_release(send, UCS_OK);
    return true;
}

void ferry_ucp_on_piece(ferry_peer_t *peer, const void *wire, const void *data, size_t length)
{
    ferry_ucp_ep_t *ep = (ferry_ucp_ep_t *)peer->base;
    piece_header_t header;
    memcpy(&header, wire, sizeof(header));
    if (ep->pieces == NULL) {
        ep->pieces = ferry_require_memory(malloc((size_t)header.size + 1), "a first message");
        ep->received_in_pieces = 0;
    }
    ferry_copy(ep->pieces + ep->received_in_pieces, data, length);
    ep->received_in_pieces += length;
    if (ep->received_in_pieces == header.size) {
        char *whole = ep->pieces;
        ep->pieces = NULL;
        ferry_worker_dispatch(peer->worker, peer, header.type, whole, whole + header.header_size,
                              (size_t)header.size - header.header_size);
        free(whole);
    }
}

void ferry_ucp_handshake_purge(ferry_ucp_ep_t *ep)
{
    if (ep->interim != NULL) {
        ferry_callback_cancel(&ep->close_interim);
    }
    free(ep->pieces);
    ep->pieces = NULL;
}
