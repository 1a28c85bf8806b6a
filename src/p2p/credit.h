/* Flow control, at the sender. p2p/budget.h is the receiver's side, and test/models/credit.pml
 * models both.
 *
 * Credit is the right to take up memory at the receiver with a message that it has not asked for.
 * A receiver that computes cannot grant any, so the sender takes it unasked, one step at a
 * time. Before each it polls for the receiver's notice that it is full, and lets its lane empty;
 * sends queue meanwhile. What a late notice lets through is thus what the lane holds, and one
 * step. To a full receiver sends go as early offers, which need no credit, so that matching
 * always goes on.
 *
 * The kernel lets a socket hold tens of megabytes. So on TCP a ping follows every few steps, and
 * the lane counts as full while several lie unread. */
#ifndef FERRY_P2P_CREDIT_H
#define FERRY_P2P_CREDIT_H

#include "p2p/request.h"

/* What a waiting message costs beside its payload. */
#define FERRY_MESSAGE_OVERHEAD 256

void ferry_credit_listen(void);
/* For a send that lacks credit, or follows one that does. It polls, so not for handlers. */
void ferry_credit_renew(ferry_request_t *request);
/* Asks a full receiver to go past its budget, because a cycle of waits depends on that. */
void ferry_credit_ask(ferry_peer_t *peer);

/* By default, as much as a ring holds. */
static inline size_t ferry_credit_step(void)
{
    return FERRY_MAX(ferry_p2p.settings.credit_allowance, ferry_p2p.settings.credit_budget / 128);
}

static inline size_t ferry_eager_cost(size_t size)
{
    return size + FERRY_MESSAGE_OVERHEAD;
}

#endif
