#include "p2p/receive.h"

#include "link/bulk.h"
#include "link/distance.h"
#include "p2p/receive_at_once.h"
#include "p2p/rendezvous.h"
#include "p2p/send.h"

ferry_waiter_t ferry_waiter;

/* False if the message does not fit. */
static FERRY_ALWAYS_INLINE bool set_status(ferry_request_t *request, ferry_pattern_t envelope,
                                           size_t size)
{
    bool fits = FERRY_LIKELY(size <= request->buffer.size);
    ferry_host_set_envelope(&request->host, envelope.source, envelope.tag,
                            fits ? size : request->buffer.size);
    return fits;
}

static FERRY_ALWAYS_INLINE void receive_whole(ferry_request_t *request, ferry_pattern_t envelope,
                                              const void *data, size_t size)
{
    if (!set_status(request, envelope, size)) {
        ferry_host_set_error(&request->host, UCS_ERR_MESSAGE_TRUNCATED);
    }
    ferry_buffer_unpack(&request->buffer, 0, data, size);
    ferry_request_finish(request);
}

void ferry_receive_take(ferry_sink_t *sink, const void *data, size_t length)
{
    ferry_request_t *request = ucs_container_of(sink, ferry_request_t, sink);
    ferry_buffer_unpack(&request->buffer, request->cursor, data, length);
    request->cursor += length;
    ferry_receive_advance(request, length);
}

static void receive_eager(ferry_request_t *request, const ferry_arrival_t *arrival,
                          const void *data, size_t length)
{
    ferry_peer_t *peer = &arrival->partner->peer;
    if (arrival->send_id != 0) {
        /* The receive lasts until the answer has left: the program's next step may be one that
         * makes no progress, such as MPI_Comm_accept. */
        ferry_send_header(peer, FERRY_P2P_DONE, &arrival->send_id, sizeof(arrival->send_id),
                          ferry_request_hold(request));
    }
    if (length < arrival->size) {
        peer->sink = &request->sink;
    }
    request->remaining = arrival->size;
    ferry_receive_take(&request->sink, data, length);
}

static void receive(ferry_request_t *request, ferry_pattern_t envelope,
                    const ferry_arrival_t *arrival, const void *data, size_t length)
{
    if (!set_status(request, envelope, arrival->size)) {
        request->failure = UCS_ERR_MESSAGE_TRUNCATED;
    }
    request->stage = FERRY_STAGE_RECEIVING;
    request->partner = arrival->partner;
    request->cursor = 0;
    request->holds = 1;
    ferry_request_await_peer(request);
    if (FERRY_UNLIKELY(arrival->partner->peer.written_off)) {
        ferry_request_fail(request, arrival->partner->peer.status);
    } else if (arrival->form == FERRY_FORM_EAGER) {
        receive_eager(request, arrival, data, length);
    } else if (arrival->form == FERRY_FORM_OFFER) {
        ferry_rendezvous_answer(request, arrival);
    } else if (arrival->form == FERRY_FORM_DIRECT) {
        ferry_rendezvous_fetch(request, arrival->ticket, arrival->size);
    } else {
        request->remaining = arrival->size;
    }
    ferry_request_release(request);
}

void ferry_receive_message(ferry_request_t *request, ferry_message_t *message)
{
    const ferry_arrival_t *arrival = &message->arrival;
    if (arrival->send_id == 0 && message->arrived == arrival->size) {
        receive_whole(request, message->entry.envelope, message->data, arrival->size);
    } else {
        receive(request, message->entry.envelope, arrival, message->data, message->arrived);
    }
    if (FERRY_UNLIKELY(arrival->form == FERRY_FORM_FETCHING)) {
        message->receive = request;
    } else {
        ferry_message_free(message);
    }
}

bool ferry_receive_refuse_failed(ferry_request_t *request)
{
    int source = request->posted.pattern.source;
    if (source == FERRY_ANY_SOURCE) {
        return false;
    }
    request->partner = ferry_comm_partner(request->comm, source);
    if (!request->partner->peer.written_off) {
        return false;
    }
    request->holds = 0;
    ferry_request_await_peer(request);
    ferry_request_fail(request, request->partner->peer.status);
    return true;
}

static FERRY_ALWAYS_INLINE ferry_request_t *take_posted(ferry_comm_t *comm,
                                                        ferry_pattern_t envelope)
{
    ferry_posted_t *posted = ferry_posted_find(&comm->posted, envelope);
    if (posted == NULL) {
        return NULL;
    }
    ferry_request_t *request = ucs_container_of(posted, ferry_request_t, posted);
    ferry_receive_unpost(request);
    return request;
}

static FERRY_NOINLINE void match_short(ferry_peer_t *peer, const void *header, const void *data,
                                       size_t length)
{
    ferry_envelope_t wire = ferry_envelope_read(header);
    ferry_comm_t *comm = ferry_comm_of_message(peer, wire);
    ferry_pattern_t envelope = {wire.source, wire.tag};
    ferry_request_t *request = take_posted(comm, envelope);
    if (FERRY_LIKELY(request != NULL)) {
        receive_whole(request, envelope, data, length);
    } else if (ferry_waiter.comm != comm ||
               !ferry_waiter_take(&ferry_waiter, envelope, data, length)) {
        ferry_arrival_t arrival = {
            .partner = ferry_partner_of(peer), .size = length, .context = wire.context};
        ferry_message_keep(comm, envelope, &arrival, data, length);
    }
}

/* Completes the oldest posted receive, if the message is for it and needs only to be copied. */
static FERRY_ALWAYS_INLINE bool receive_plainly(ferry_comm_t *comm, ferry_pattern_t envelope,
                                                const void *data, size_t length)
{
    ferry_request_t *request = ucs_list_head(&comm->posted.order, ferry_request_t, posted.order);
    if (!ferry_pattern_matches(request->posted.pattern, envelope) ||
        request->posted.age_rank != 0 || length > request->buffer.size ||
        request->buffer.shape != FERRY_SHAPE_CONTIGUOUS || request->orphaned ||
        !ferry_host_is_unwatched(&request->host.base)) {
        return false;
    }
    ucs_list_del(&request->posted.order);
    ferry_counters.posted.depth--;
    ferry_host_set_envelope(&request->host, envelope.source, envelope.tag, length);
    ferry_copy(request->buffer.base, data, length);
    request->stage = FERRY_STAGE_IDLE;
    ferry_host_signal_unwatched(&request->host.base);
    return true;
}

/* The time of a tiny message is this path's length. It makes no call but its last. */
static void on_short(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    ferry_envelope_t wire = ferry_envelope_read(header);
    ferry_pattern_t envelope = {wire.source, wire.tag};
    ferry_comm_t *comm = ferry_comm_of_known_sender(peer, wire);
    bool received =
        comm != NULL && FERRY_IS_COPIED_INLINE(length) &&
        (ucs_list_is_empty(&comm->posted.order)
             ? ferry_waiter.comm == comm && ferry_waiter_take(&ferry_waiter, envelope, data, length)
             : receive_plainly(comm, envelope, data, length));
    if (!received) {
        match_short(peer, header, data, length);
    }
}

static void arrive(ferry_peer_t *peer, const void *header, ferry_arrival_t *arrival,
                   const void *data, size_t length)
{
    ferry_eager_header_t wire;
    memcpy(&wire, header, sizeof(wire));
    arrival->partner = ferry_partner_of(peer);
    arrival->size = wire.size;
    arrival->send_id = wire.send_id;
    arrival->context = wire.envelope.context;
    arrival->is_early = wire.is_early;
    ferry_distance_echo(peer, wire.size);
    ferry_comm_t *comm = ferry_comm_of_message(peer, wire.envelope);
    ferry_pattern_t envelope = {wire.envelope.source, wire.envelope.tag};
    ferry_request_t *request = take_posted(comm, envelope);
    if (request != NULL) {
        receive(request, envelope, arrival, data, length);
    } else {
        ferry_message_keep(comm, envelope, arrival, data, length);
    }
}

static void on_long(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    arrive(peer, header, &(ferry_arrival_t){.form = FERRY_FORM_EAGER}, data, length);
}

static void on_offer(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    ferry_offer_header_t offer;
    memcpy(&offer, header, sizeof(offer));
    arrive(peer, header, &(ferry_arrival_t){.form = FERRY_FORM_OFFER, .address = offer.address},
           NULL, 0);
}

static void on_bulk_offer(ferry_peer_t *peer, const void *header, const void *ticket, size_t length)
{
    (void)length;
    arrive(peer, header, &(ferry_arrival_t){.form = FERRY_FORM_DIRECT, .ticket = ticket}, NULL, 0);
}

void ferry_receive_listen(void)
{
    ferry_link.handlers[FERRY_P2P_SHORT] = on_short;
    ferry_link.handlers[FERRY_P2P_LONG] = on_long;
    ferry_link.handlers[FERRY_P2P_OFFER] = on_offer;
    ferry_link.handlers[FERRY_P2P_BULK_OFFER] = on_bulk_offer;
}
