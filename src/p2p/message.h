/* A message that arrived before its receive. Eager data is copied here; otherwise this is only the
 * envelope. */
#ifndef FERRY_P2P_MESSAGE_H
#define FERRY_P2P_MESSAGE_H

#include "p2p/counters.h"
#include "p2p/request.h"

typedef enum ferry_form {
    FERRY_FORM_EAGER,
    FERRY_FORM_OFFER,
    FERRY_FORM_DIRECT,
    FERRY_FORM_FETCHING /* an early offer that becomes an eager message when its data comes */
} ferry_form_t;

/* What a receive needs to know of the message that it matched. */
typedef struct ferry_arrival {
    ferry_partner_t *partner;
    size_t size;
    uint64_t send_id;
    ferry_form_t form;
    uint32_t context;
    bool is_early; /* of an offer (p2p/wire.h) */
    union {
        uint64_t address;   /* of an offer */
        const void *ticket; /* of a direct rendezvous */
    };
} ferry_arrival_t;

typedef struct ferry_message {
    ferry_unexpected_t entry;
    ferry_arrival_t arrival;
    ferry_sink_t sink;
    size_t arrived; /* of eager data */
    size_t cost;    /* to the budget */
    ucs_list_link_t in_early_offers;
    /* While it is fetching */
    ferry_request_t *receive; /* that has matched it meanwhile */
    bool is_discarded;
    char *data;
    char small_data[48];
} ferry_message_t;

void ferry_messages_init(void);
void ferry_messages_cleanup(void);
/* Queues it, with the first `length` bytes of its eager data. */
void ferry_message_keep(ferry_comm_t *comm, ferry_pattern_t envelope,
                        const ferry_arrival_t *arrival, const void *data, size_t length);
/* Gets the data of an early offer without a receive, which completes its send. */
void ferry_message_fetch(ferry_message_t *offer);
/* The first frame of that data. */
void ferry_message_on_data(ferry_message_t *message, const void *data, size_t length);
void ferry_message_free(ferry_message_t *message);
/* Frees one that no receive will take. */
void ferry_message_discard(ferry_message_t *message);

static inline ferry_message_t *ferry_message_find(ferry_comm_t *comm, ferry_pattern_t pattern)
{
    return (ferry_message_t *)ferry_unexpected_find(&comm->unexpected, pattern);
}

static inline void ferry_message_unqueue(ferry_comm_t *comm, ferry_message_t *message)
{
    ferry_unexpected_remove(&comm->unexpected, &message->entry);
    ferry_counters.unexpected.depth--;
}

#endif
