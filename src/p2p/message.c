#include "p2p/message.h"

#include "link/attach.h"
#include "link/bulk.h"
#include "link/say.h"
#include "link/send.h"
#include "p2p/budget.h"
#include "p2p/leftovers.h"
#include "p2p/payloads.h"
#include "p2p/receive.h"

#define PURPOSE "a message that arrived before its receive"

static ferry_pool_t pool;

static void take(ferry_sink_t *sink, const void *data, size_t length)
{
    ferry_message_t *message = ucs_container_of(sink, ferry_message_t, sink);
    ferry_copy(message->data + message->arrived, data, length);
    message->arrived += length;
}

static void construct(void *object)
{
    ferry_message_t *message = object;
    message->sink.take = take;
    message->data = message->small_data;
    ucs_list_head_init(&message->in_early_offers);
}

static void free_data(void *object)
{
    ferry_message_t *message = object;
    if (message->data != message->small_data) {
        ferry_payload_free(message->data, message->arrival.size);
        message->data = message->small_data;
    }
}

void ferry_messages_init(void)
{
    ferry_payloads_init();
    ferry_pool_init(&pool, sizeof(ferry_message_t), construct, free_data);
}

void ferry_messages_cleanup(void)
{
    ferry_pool_cleanup(&pool);
    ferry_payloads_cleanup();
}

static void make_room(ferry_message_t *message)
{
    size_t size = message->arrival.size;
    if (size > sizeof(message->small_data)) {
        message->data = ferry_require_memory(ferry_payload_new(size), PURPOSE);
    }
    message->cost = ferry_eager_cost(size);
}

static void take_first_frame(ferry_message_t *message, const void *data, size_t length)
{
    take(&message->sink, data, length);
    message->arrival.partner->peer.sink = &message->sink;
}

void ferry_message_keep(ferry_comm_t *comm, ferry_pattern_t envelope,
                        const ferry_arrival_t *arrival, const void *data, size_t length)
{
    ferry_message_t *message = ferry_require_memory(ferry_pool_get(&pool), PURPOSE);
    message->entry.envelope = envelope;
    message->arrival = *arrival;
    message->arrived = 0;
    message->cost = 0;
    ferry_unexpected_append(&comm->unexpected, &message->entry);
    ferry_gauge_raise(&ferry_counters.unexpected);
    if (arrival->form == FERRY_FORM_EAGER) {
        make_room(message);
        take_first_frame(message, data, length);
    } else if (arrival->form == FERRY_FORM_DIRECT) {
        arrival->partner->tickets_held++;
        message->cost = FERRY_TICKET_BYTES;
    }
    if (message->cost > 0) {
        ferry_budget_take(arrival->partner, message->cost);
    } else if (arrival->is_early) {
        ferry_budget_admit(message);
    }
    if (FERRY_UNLIKELY(comm == ferry_comms.stale)) {
        ferry_leftovers_collect(comm);
    }
}

static void leave_early_offers(ferry_message_t *message)
{
    ucs_list_del(&message->in_early_offers);
    ucs_list_head_init(&message->in_early_offers);
}

/* Without the sender, who may be computing. */
static bool copy_offered(ferry_message_t *offer)
{
    const ferry_arrival_t *arrival = &offer->arrival;
    ferry_peer_t *peer = &arrival->partner->peer;
    if (arrival->size == 0 || (arrival->address != 0 && ferry_peer_is_self(peer))) {
        ferry_copy(offer->data, (const void *)(uintptr_t)arrival->address, arrival->size);
        return true;
    }
    bool is_copied = arrival->address != 0 && peer->attachable &&
                     ferry_attach_read(peer, offer->data, arrival->address, arrival->size);
    ferry_counters.shared_copy_bytes += is_copied ? arrival->size : 0;
    return is_copied;
}

void ferry_message_fetch(ferry_message_t *offer)
{
    ferry_arrival_t *arrival = &offer->arrival;
    ferry_peer_t *peer = &arrival->partner->peer;
    leave_early_offers(offer);
    /* Its receive, if one comes, tells of the failure. */
    if (UCS_STATUS_IS_ERR(peer->status) || ferry_peer_connect(peer) != UCS_OK) {
        return;
    }
    make_room(offer);
    ferry_budget_take(arrival->partner, offer->cost);
    uint64_t send_id = arrival->send_id;
    arrival->send_id = 0;
    if (copy_offered(offer)) {
        arrival->form = FERRY_FORM_EAGER;
        offer->arrived = arrival->size;
        ferry_send_header(peer, FERRY_P2P_DONE, &send_id, sizeof(send_id), NULL);
        return;
    }
    arrival->form = FERRY_FORM_FETCHING;
    offer->receive = NULL;
    offer->is_discarded = false;
    ferry_accept_header_t accept = {
        .part = {.receive_id = (uintptr_t)offer | FERRY_ID_OF_MESSAGE, .length = arrival->size},
        .send_id = send_id,
        .is_last = true};
    ferry_send_header(peer, FERRY_P2P_ACCEPT, &accept, sizeof(accept), NULL);
}

void ferry_message_on_data(ferry_message_t *message, const void *data, size_t length)
{
    ferry_peer_t *peer = &message->arrival.partner->peer;
    message->arrival.form = FERRY_FORM_EAGER;
    if (message->receive != NULL) {
        peer->sink = &message->receive->sink;
        ferry_receive_take(peer->sink, data, length);
        ferry_message_free(message);
    } else if (message->is_discarded) {
        peer->sink = NULL;
        ferry_message_free(message);
    } else {
        take_first_frame(message, data, length);
    }
}

void ferry_message_free(ferry_message_t *message)
{
    ferry_partner_t *partner = message->arrival.partner;
    size_t cost = message->cost;
    if (message->arrival.form == FERRY_FORM_DIRECT) {
        partner->tickets_held--;
    } else if (message->arrival.form == FERRY_FORM_OFFER) {
        leave_early_offers(message);
    }
    free_data(message);
    ferry_pool_put(&pool, message);
    ferry_budget_give_back(partner, cost);
}

void ferry_message_discard(ferry_message_t *message)
{
    ferry_partner_t *partner = message->arrival.partner;
    if (message->arrival.form == FERRY_FORM_FETCHING) {
        message->is_discarded = true;
        return;
    }
    if (partner->peer.sink == &message->sink) {
        partner->peer.sink = NULL;
    }
    /* Dropping a ticket answers on the endpoint. Without one, it goes with the worker. */
    if (message->arrival.form == FERRY_FORM_DIRECT && !UCS_STATUS_IS_ERR(partner->peer.status)) {
        ferry_bulk_drop(message->arrival.ticket);
    }
    ferry_message_free(message);
}
