/* Starting a send: the choice of protocol, and the eager one. */
#ifndef FERRY_P2P_SEND_H
#define FERRY_P2P_SEND_H

#include "link/send.h"
#include "p2p/counters.h"
#include "p2p/credit.h"
#include "p2p/wire.h"

/* A whole standard-mode send with no request, if it can leave this instant. */
static FERRY_ALWAYS_INLINE bool ferry_send_at_once(const ferry_comm_t *comm,
                                                   ferry_partner_t *partner, int tag,
                                                   const void *data, size_t size, unsigned flags)
{
    ferry_envelope_t envelope = {comm->context, comm->rank, tag};
    if (size > partner->peer.eager_limit || ferry_eager_cost(size) > partner->credit ||
        !ferry_send_now(&partner->peer, FERRY_P2P_SHORT, flags, &envelope, sizeof(envelope), data,
                        size)) {
        return false;
    }
    partner->credit -= ferry_eager_cost(size);
    ferry_count_send(FERRY_EAGER, partner->peer.lane, size);
    return true;
}

static inline bool ferry_send_is_eager(const ferry_request_t *request)
{
    return request->buffer.size <= request->partner->peer.eager_limit;
}

static inline bool ferry_send_lacks_credit(const ferry_request_t *request)
{
    return ferry_send_is_eager(request) &&
           ferry_eager_cost(request->buffer.size) > request->partner->credit;
}

/* The request's partner is connected, and its buffer described. */
void ferry_send_start(ferry_request_t *request);
/* Sends it with the credit that there is, or without. */
void ferry_send_launch(ferry_request_t *request);

#endif
