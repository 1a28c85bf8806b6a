#include "p2p/send.h"

#include "link/bulk.h"
#include "link/distance.h"

static ferry_eager_header_t header_of(const ferry_request_t *request, bool wants_answer)
{
    const ferry_comm_t *comm = request->comm;
    return (ferry_eager_header_t){
        .envelope = {comm->context, comm->rank, request->posted.pattern.tag},
        .size = request->buffer.size,
        .send_id = wants_answer ? ferry_request_id(request) : 0};
}

static void send_eager(ferry_request_t *request)
{
    size_t size = request->buffer.size;
    request->partner->credit -= ferry_eager_cost(size);
    request->stage = request->synchronous ? FERRY_STAGE_OFFERED : FERRY_STAGE_SENDING;
    if (request->synchronous) {
        ferry_request_await_peer(request);
    }
    /* The lane, and with it the size of a frame, may change while the parcel waits. */
    bool is_short = size <= FERRY_MIN_FRAGMENT && !request->synchronous;
    ferry_eager_header_t header = header_of(request, request->synchronous);
    ferry_send(&request->partner->peer,
               &(ferry_parcel_t){.kind = is_short ? FERRY_P2P_SHORT : FERRY_P2P_LONG,
                                 .flags = request->send_flags,
                                 .header = &header,
                                 .header_size = is_short ? sizeof(header.envelope) : sizeof(header),
                                 .payload = &request->buffer,
                                 .length = size,
                                 .done = ferry_request_hold(request)});
}

/* The envelope rides on UCP's own rendezvous, which saves a round trip. Until it is matched it
 * pins one of UCX's buffers at the receiver, so it takes credit. */
static bool can_send_direct(const ferry_request_t *request)
{
    const ferry_peer_t *peer = &request->partner->peer;
    return peer->lane == peer->ucp_lane && !ferry_send_is_eager(request) &&
           ferry_bulk_pays(&request->partner->peer, &request->buffer) &&
           request->partner->credit >= FERRY_TICKET_BYTES;
}

static void on_direct_done(ferry_done_t *done, ucs_status_t status)
{
    ferry_request_t *request = ucs_container_of(done, ferry_request_t, direct_done);
    request->partner->tickets_out--;
    ferry_request_on_done(&request->done, status);
}

static void send_direct(ferry_request_t *request)
{
    request->partner->credit -= FERRY_TICKET_BYTES;
    request->partner->tickets_out++;
    request->stage = FERRY_STAGE_OFFERED;
    request->direct_done.call = on_direct_done;
    request->holds++;
    ferry_eager_header_t header = header_of(request, true);
    ferry_send(&request->partner->peer, &(ferry_parcel_t){.kind = FERRY_P2P_BULK_OFFER,
                                                          .flags = FERRY_SEND_BULK,
                                                          .header = &header,
                                                          .header_size = sizeof(header),
                                                          .payload = &request->buffer,
                                                          .length = request->buffer.size,
                                                          .done = &request->direct_done});
}

static void send_offer(ferry_request_t *request)
{
    request->stage = FERRY_STAGE_OFFERED;
    ferry_request_await_peer(request);
    bool contiguous = ferry_buffer_is_contiguous(&request->buffer);
    ferry_offer_header_t header = {header_of(request, true),
                                   contiguous ? (uintptr_t)request->buffer.base : 0};
    ferry_send_header(&request->partner->peer, FERRY_P2P_OFFER, &header, sizeof(header),
                      ferry_request_hold(request));
}

void ferry_send_launch(ferry_request_t *request)
{
    bool eager = ferry_send_is_eager(request) && !ferry_send_lacks_credit(request);
    ferry_count_send(eager ? FERRY_EAGER : FERRY_RENDEZVOUS, request->partner->peer.lane,
                     request->buffer.size);
    if (eager) {
        send_eager(request);
    } else if (can_send_direct(request)) {
        send_direct(request);
    } else {
        send_offer(request);
    }
}

void ferry_send_start(ferry_request_t *request)
{
    request->holds = 0;
    request->awaits_peer = false;
    ferry_distance_review(&request->partner->peer, request->buffer.size);
    if (FERRY_UNLIKELY(request->partner->asking || ferry_send_lacks_credit(request))) {
        ferry_credit_starve(request);
    } else {
        ferry_send_launch(request);
    }
}
