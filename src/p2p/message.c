#include "p2p/message.h"

#include <stdlib.h>

#include "link/bulk.h"
#include "link/say.h"
#include "p2p/credit.h"

#define PURPOSE "a message that arrived before its receive"

static void take(ferry_sink_t *sink, const void *data, size_t length)
{
    ferry_message_t *message = ucs_container_of(sink, ferry_message_t, sink);
    ferry_copy(message->data + message->arrived, data, length);
    message->arrived += length;
}

void ferry_message_construct(void *object)
{
    ferry_message_t *message = object;
    message->sink.take = take;
    message->data = message->small_data;
}

void ferry_message_destruct(void *object)
{
    ferry_message_t *message = object;
    if (message->data != message->small_data) {
        free(message->data);
        message->data = message->small_data;
    }
}

void ferry_message_keep(ferry_comm_t *comm, ferry_pattern_t envelope,
                        const ferry_arrival_t *arrival, const void *data, size_t length)
{
    ferry_message_t *message = ferry_require_memory(ferry_pool_get(&ferry_p2p.messages), PURPOSE);
    message->entry.envelope = envelope;
    message->arrival = *arrival;
    message->arrived = 0;
    if (arrival->form == FERRY_FORM_EAGER) {
        if (arrival->size > sizeof(message->small_data)) {
            message->data = ferry_require_memory(malloc(arrival->size), PURPOSE);
        }
        take(&message->sink, data, length);
        arrival->partner->peer.sink = &message->sink;
    } else if (arrival->form == FERRY_FORM_DIRECT) {
        arrival->partner->tickets_held++;
    }
    ferry_unexpected_append(&comm->unexpected, &message->entry);
    ferry_gauge_raise(&ferry_counters.unexpected);
}

void ferry_message_free(ferry_message_t *message)
{
    if (message->arrival.form == FERRY_FORM_DIRECT) {
        message->arrival.partner->tickets_held--;
    }
    ferry_message_destruct(message);
    ferry_pool_put(&ferry_p2p.messages, message);
}

void ferry_message_discard(ferry_message_t *message)
{
    ferry_partner_t *partner = message->arrival.partner;
    if (partner->peer.sink == &message->sink) {
        partner->peer.sink = NULL;
    }
    if (message->arrival.form == FERRY_FORM_EAGER) {
        ferry_credit_free(partner, ferry_eager_cost(message->arrival.size));
    } else if (message->arrival.form == FERRY_FORM_DIRECT) {
        /* Dropping a ticket answers on the endpoint. Without one, it goes with the worker. */
        if (!UCS_STATUS_IS_ERR(partner->peer.status)) {
            ferry_bulk_drop(message->arrival.ticket);
        }
        ferry_credit_free(partner, FERRY_TICKET_BYTES);
    }
    ferry_message_free(message);
}
