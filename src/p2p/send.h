/* Starting a send: the choice of protocol, and the eager one. */
#ifndef FERRY_P2P_SEND_H
#define FERRY_P2P_SEND_H

#include "link/send.h"
#include "p2p/counters.h"
#include "p2p/credit.h"
#include "p2p/wire.h"

static inline bool ferry_send_can_be_eager(const ferry_partner_t *partner, size_t size)
{
    return size <= partner->peer.eager_limit && ferry_eager_cost(size) <= partner->credit;
}

/* A frame of this size would wait for a handshake, which takes a poll at each end. An offer does
 * not, and its receiver can copy the data alone. */
static inline bool ferry_send_would_connect(const ferry_peer_t *peer, size_t size)
{
    return FERRY_UNLIKELY(peer->sent_sequence < peer->short_frames) && size > FERRY_MIN_FRAGMENT &&
           peer->lane == FERRY_LANE_UCP;
}

static inline void ferry_send_pay(ferry_partner_t *partner, size_t size)
{
    partner->credit -= ferry_eager_cost(size);
    ferry_count_send(FERRY_EAGER, partner->peer.lane, size);
}

/* Delivers it here and now, unless something waits in the rank's own ring. */
bool ferry_send_to_self(ferry_peer_t *self, ferry_envelope_t envelope, const void *data,
                        size_t size);

/* A whole standard-mode send with no request, if the peer's ring takes it this instant. */
static FERRY_ALWAYS_INLINE bool ferry_send_at_once(const ferry_comm_t *comm,
                                                   ferry_partner_t *partner, int rank, int tag,
                                                   const void *data, size_t size)
{
    ferry_peer_t *peer = &partner->peer;
    ferry_envelope_t envelope = {ferry_comm_context_for(comm, rank), comm->rank, tag};
    if (peer->outlet.ring == NULL || !ferry_send_can_be_eager(partner, size) ||
        !ferry_is_one_frame(peer, size) ||
        !(FERRY_UNLIKELY(peer->lane == FERRY_LANE_SELF)
              ? ferry_send_to_self(peer, envelope, data, size)
              : ferry_ring_send_now(peer, FERRY_P2P_SHORT, &envelope, sizeof(envelope), data,
                                    size))) {
        return false;
    }
    ferry_send_pay(partner, size);
    return true;
}

/* The same through UCP, which does not promise to be done at once. If the send is FERRY_IN_FLIGHT,
 * a request must go to ferry_send_adopt. */
static FERRY_ALWAYS_INLINE ferry_lent_t ferry_send_lend(const ferry_comm_t *comm,
                                                        ferry_partner_t *partner, int rank, int tag,
                                                        const void *data, size_t size,
                                                        unsigned flags)
{
    if (!ferry_send_can_be_eager(partner, size) || !ferry_am_can_lend(&partner->peer, size) ||
        ferry_send_would_connect(&partner->peer, size)) {
        return FERRY_NOT_SENT;
    }
    ferry_envelope_t *envelope = ferry_link.lent_header;
    *envelope = (ferry_envelope_t){ferry_comm_context_for(comm, rank), comm->rank, tag};
    ferry_lent_t lent =
        ferry_am_lend(&partner->peer, FERRY_P2P_SHORT, flags, sizeof(*envelope), data, size);
    if (FERRY_LIKELY(lent != FERRY_NOT_SENT)) {
        ferry_send_pay(partner, size);
    }
    return lent;
}

static inline void ferry_send_adopt(ferry_request_t *request)
{
    request->stage = FERRY_STAGE_SENDING;
    request->holds = 0;
    request->awaits_peer = false;
    ferry_am_adopt(&request->partner->peer, ferry_request_hold(request));
    if (request->send_flags & FERRY_SEND_MAY_WAIT) {
        ferry_send_push(&request->partner->peer);
    }
}

/* The credit that its best protocol takes. */
size_t ferry_send_cost(const ferry_request_t *request);
/* The request's partner is connected, and its buffer described. It may poll. True if it has
 * copied the data: the send is then complete for its caller, who no longer owns the request. */
bool ferry_send_start(ferry_request_t *request);
/* Sends it with the credit that there is, or without. */
void ferry_send_launch(ferry_request_t *request);

#endif
