#include "p2p/rendezvous.h"

#include "link/attach.h"
#include "link/bulk.h"
#include "link/send.h"
#include "p2p/payloads.h"
#include "p2p/receive.h"
#include "p2p/shared_copy.h"

void ferry_rendezvous_accept(ferry_request_t *request, ferry_accept_header_t accept)
{
    accept.part.receive_id = ferry_request_id(request);
    ferry_send_header(&request->partner->peer, FERRY_P2P_ACCEPT, &accept, sizeof(accept),
                      ferry_request_hold(request));
}

/* The sender of early offers may compute, and leave a whole burst of answers unread. */
void ferry_rendezvous_say_done(ferry_request_t *request, const ferry_arrival_t *offer)
{
    ferry_send_header(&request->partner->peer, FERRY_P2P_DONE, &offer->send_id,
                      sizeof(offer->send_id), offer->is_early ? NULL : ferry_request_hold(request));
}

/* Its sender may count it as sent, and compute. So a receive with gaps reads it alone too. */
static bool read_early_offer(ferry_request_t *request, const ferry_arrival_t *offer, size_t length)
{
    void *packed = ferry_payload_new(length);
    if (packed == NULL) {
        return false;
    }
    bool is_read = ferry_attach_read(&offer->partner->peer, packed, offer->address, length);
    if (is_read) {
        ferry_counters.shared_copy_bytes += length;
        ferry_receive_take(&request->sink, packed, length);
        ferry_rendezvous_say_done(request, offer);
    }
    ferry_payload_free(packed, length);
    return is_read;
}

void ferry_rendezvous_answer(ferry_request_t *request, const ferry_arrival_t *offer)
{
    ferry_peer_t *peer = &offer->partner->peer;
    size_t length = FERRY_MIN(offer->size, request->buffer.size);
    request->remaining = length;
    ucs_status_t status = ferry_peer_connect(peer);
    if (status != UCS_OK) {
        ferry_request_fail(request, status);
        return;
    }

    if (length == 0 || (offer->address != 0 && ferry_peer_is_self(peer))) {
        ferry_receive_take(&request->sink, (const void *)(uintptr_t)offer->address, length);
        ferry_rendezvous_say_done(request, offer);
        return;
    }
    if (peer->attachable && offer->address != 0 && ferry_buffer_is_contiguous(&request->buffer)) {
        ferry_shared_copy(request, offer);
        return;
    }
    if (peer->attachable && offer->address != 0 && offer->is_early &&
        read_early_offer(request, offer, length)) {
        return;
    }
    /* A small message is offered only for want of credit, and is best sent as frames. */
    bool zero_copy = ferry_bulk_suits_buffer(peer, &request->buffer) && length > peer->eager_limit;
    ferry_rendezvous_accept(
        request,
        (ferry_accept_header_t){.part.length = length,
                                .send_id = offer->send_id,
                                .as_bulk = zero_copy && ferry_bulk_pays(peer, &request->buffer),
                                .is_last = true});
}

void ferry_rendezvous_fetch(ferry_request_t *request, const void *ticket, size_t length)
{
    ferry_peer_t *peer = &request->partner->peer;
    request->remaining = length;
    ferry_done_t *done = ferry_request_hold(request);
    ferry_request_stop_awaiting(request);
    if (ferry_bulk_suits_buffer(peer, &request->buffer) && length <= request->buffer.size) {
        ferry_bulk_fetch(peer, ticket, &request->buffer, length, done);
    } else {
        ferry_bulk_fetch_to_sink(peer, ticket, &request->sink, length, done);
    }
}

void ferry_rendezvous_send_part(ferry_request_t *request, ferry_part_header_t part, bool as_bulk)
{
    ferry_send(&request->partner->peer,
               &(ferry_parcel_t){.kind = as_bulk ? FERRY_P2P_BULK_DATA : FERRY_P2P_DATA,
                                 .flags = as_bulk ? FERRY_SEND_BULK : 0,
                                 .header = &part,
                                 .header_size = sizeof(part),
                                 .payload = &request->buffer,
                                 .offset = part.offset,
                                 .length = part.length,
                                 .done = ferry_request_hold(request)});
}

static void on_accept(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    ferry_accept_header_t accept;
    memcpy(&accept, header, sizeof(accept));
    ferry_request_t *request = ferry_request_by_id(accept.send_id);
    request->stage = FERRY_STAGE_SENDING;
    request->holds++;
    ferry_rendezvous_send_part(request, accept.part,
                               accept.as_bulk && peer->takes_bulk &&
                                   ferry_bulk_suits_buffer(peer, &request->buffer));
    if (accept.is_last) {
        ferry_request_stop_awaiting(request);
    }
    ferry_request_release(request);
}

static void on_data(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    ferry_part_header_t part;
    memcpy(&part, header, sizeof(part));
    if (part.receive_id & FERRY_ID_OF_MESSAGE) {
        ferry_message_on_data((ferry_message_t *)(uintptr_t)(part.receive_id - FERRY_ID_OF_MESSAGE),
                              data, length);
        return;
    }
    ferry_request_t *request = ferry_request_by_id(part.receive_id);
    request->cursor = part.offset;
    peer->sink = &request->sink;
    ferry_receive_take(&request->sink, data, length);
}

static void on_bulk_data(ferry_peer_t *peer, const void *header, const void *ticket, size_t length)
{
    (void)peer;
    ferry_part_header_t part;
    memcpy(&part, header, sizeof(part));
    ferry_rendezvous_fetch(ferry_request_by_id(part.receive_id), ticket, length);
}

static void on_done(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)peer, (void)data, (void)length;
    uint64_t send_id;
    memcpy(&send_id, header, sizeof(send_id));
    ferry_request_t *request = ferry_request_by_id(send_id);
    request->stage = FERRY_STAGE_SENDING;
    ferry_request_stop_awaiting(request);
}

void ferry_rendezvous_listen(void)
{
    ferry_link.handlers[FERRY_P2P_ACCEPT] = on_accept;
    ferry_link.handlers[FERRY_P2P_DATA] = on_data;
    ferry_link.handlers[FERRY_P2P_BULK_DATA] = on_bulk_data;
    ferry_link.handlers[FERRY_P2P_DONE] = on_done;
}
