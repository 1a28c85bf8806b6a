#include "p2p/send.h"

#include "link/bulk.h"
#include "link/distance.h"
#include "p2p/payloads.h"

/* Above this, one copy by the receive beats two through the rank's own ring. */
#define SELF_EAGER_LIMIT 2048
/* Sends that are offered from a copy: the largest, and all together. */
#define MAX_COPIED_SIZE ((size_t)16 * 1024)
#define MAX_COPIED_BYTES ((size_t)8 * 1024 * 1024)

static bool is_blocking(const ferry_request_t *request)
{
    return !(request->send_flags & FERRY_SEND_MAY_WAIT) && !request->synchronous &&
           !request->orphaned;
}

/* Whether the send may complete before its receive is posted. Programs come to rely on that, so it
 * depends on nothing that changes as they run. */
static bool may_be_early(const ferry_request_t *request)
{
    const ferry_peer_t *peer = &request->partner->peer;
    bool is_pipelined = is_blocking(request) && ferry_buffer_is_contiguous(&request->buffer);
    return request->buffer.size <= (peer->lane == FERRY_LANE_RING
                                        ? ferry_link.settings.ring_eager_limit
                                    : is_pipelined ? ferry_peer_blocking_eager_limit(peer)
                                                   : peer->eager_limit);
}

static bool is_large_exchange(const ferry_request_t *request)
{
    const ferry_peer_t *peer = &request->partner->peer;
    return peer->lane == FERRY_LANE_RING && peer->attachable &&
           request->buffer.size > ferry_distance_exchange_limit(peer) &&
           !ucs_list_is_empty(&request->comm->posted.order);
}

/* Whether the receiver had better copy the data straight from the send's buffer. */
static bool is_better_offered(const ferry_request_t *request)
{
    const ferry_peer_t *peer = &request->partner->peer;
    size_t size = request->buffer.size;
    if (peer->lane == FERRY_LANE_RING && size > peer->eager_limit) {
        return true;
    }
    return ferry_buffer_is_contiguous(&request->buffer) &&
           ((peer->lane == FERRY_LANE_SELF && size > SELF_EAGER_LIMIT) ||
            is_large_exchange(request));
}

static bool is_eager(const ferry_request_t *request)
{
    return may_be_early(request) && !is_better_offered(request);
}

static ferry_eager_header_t header_of(const ferry_request_t *request, bool wants_answer)
{
    const ferry_comm_t *comm = request->comm;
    return (ferry_eager_header_t){
        .envelope = {ferry_comm_context_for(comm, request->posted.pattern.source), comm->rank,
                     request->posted.pattern.tag},
        .is_early = request->is_early_offer,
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
    return peer->lane == peer->ucp_lane && !may_be_early(request) &&
           !ferry_send_would_connect(peer, request->buffer.size) &&
           ferry_bulk_pays(&request->partner->peer, &request->buffer);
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
    request->is_early_offer = may_be_early(request) && !request->synchronous;
    request->partner->early_offers_out += request->is_early_offer;
    bool contiguous = ferry_buffer_is_contiguous(&request->buffer);
    ferry_offer_header_t header = {header_of(request, true),
                                   contiguous ? (uintptr_t)request->buffer.base : 0};
    ferry_send_header(&request->partner->peer, FERRY_P2P_OFFER, &header, sizeof(header),
                      ferry_request_hold(request));
}

FERRY_NOINLINE bool ferry_send_to_self(ferry_peer_t *self, ferry_envelope_t envelope,
                                       const void *data, size_t size)
{
    if (ferry_ring_peek(&self->inlet->reader) != NULL) {
        return false;
    }
    ferry_link_dispatch(self, FERRY_P2P_SHORT, &envelope, data, size);
    return true;
}

size_t ferry_send_cost(const ferry_request_t *request)
{
    return is_eager(request)          ? ferry_eager_cost(request->buffer.size)
           : can_send_direct(request) ? FERRY_TICKET_BYTES
                                      : 0;
}

void ferry_send_launch(ferry_request_t *request)
{
    size_t cost = ferry_send_cost(request);
    bool has_credit = cost <= request->partner->credit;
    bool eager = has_credit && is_eager(request);
    ferry_counters.credit_stalls += !has_credit;
    ferry_count_send(eager ? FERRY_EAGER : FERRY_RENDEZVOUS, request->partner->peer.lane,
                     request->buffer.size);
    if (eager) {
        send_eager(request);
    } else if (has_credit && cost > 0) {
        send_direct(request);
    } else {
        send_offer(request);
    }
}

static bool can_copy(const ferry_request_t *request)
{
    return !request->orphaned && !ferry_host_is_persistent(&request->host) &&
           request->buffer.size <= MAX_COPIED_SIZE &&
           ferry_p2p.copied_bytes + request->buffer.size <= MAX_COPIED_BYTES;
}

static void take_copy(ferry_request_t *request)
{
    size_t size = request->buffer.size;
    request->copy = ferry_payload_new(size);
    if (request->copy == NULL) {
        return;
    }
    ferry_p2p.copied_bytes += size;
    ferry_buffer_pack(&request->buffer, 0, request->copy, size);
    ferry_buffer_release(&request->buffer);
    ferry_buffer_init(&request->buffer, request->copy, size);
}

void ferry_request_free_copy(ferry_request_t *request)
{
    ferry_p2p.copied_bytes -= request->buffer.size;
    ferry_payload_free(request->copy, request->buffer.size);
    request->copy = NULL;
}

/* True if the request goes on with no owner. That takes an offer which has left: the receiver's
 * queue in UCX is shared by all its senders, and may be full. */
static bool offer_to_neighbour(ferry_request_t *request)
{
    ferry_peer_t *peer = &request->partner->peer;
    if (can_copy(request)) {
        take_copy(request);
    }
    ferry_count_send(FERRY_RENDEZVOUS, peer->lane, request->buffer.size);
    send_offer(request);
    ferry_send_push(peer);
    if (request->copy == NULL || ferry_has_unsent(peer)) {
        return false;
    }
    request->orphaned = true;
    return true;
}

/* Whether the data would have to wait here for the receiver, and then for our next call, although
 * the receiver could fetch it alone from an offer. */
static bool lane_would_hold(ferry_request_t *request)
{
    ferry_peer_t *peer = &request->partner->peer;
    size_t size = request->buffer.size;
    if (!peer->attachable || size <= FERRY_MIN_FRAGMENT || request->synchronous ||
        request->partner->is_full || !may_be_early(request) || ferry_peer_is_foreign(peer) ||
        !(can_copy(request) ||
          (!is_blocking(request) && ferry_buffer_is_contiguous(&request->buffer)))) {
        return false;
    }
    return ferry_send_would_connect(peer, size) ||
           (is_eager(request) && !ferry_send_await_room(peer, size));
}

bool ferry_send_start(ferry_request_t *request)
{
    ferry_partner_t *partner = request->partner;
    bool pushes = !is_blocking(request);
    request->holds = 0;
    request->awaits_peer = false;
    ferry_distance_review(&partner->peer, request->buffer.size);
    bool is_next = ucs_list_is_empty(&partner->queued);
    if (FERRY_UNLIKELY(is_next && lane_would_hold(request))) {
        return offer_to_neighbour(request);
    }
    if (FERRY_UNLIKELY(!is_next || ferry_send_cost(request) > partner->credit)) {
        ferry_credit_renew(request);
    } else {
        ferry_send_launch(request);
    }
    if (pushes) {
        ferry_send_push(&partner->peer);
    }
    return false;
}
