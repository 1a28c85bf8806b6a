/* Flow control. Credit is the right to take up memory at the receiver with a message that it has
 * not asked for. test/models/credit.pml models the protocol.
 *
 * Each peer starts with an allowance. The receiver returns credit as messages are received, and
 * lends more from its budget to peers that use theirs up; they give it back when idle. A sender
 * that runs out asks once, and its sends queue until the answer. If the answer is not enough, they
 * go as offers, which need no credit, so that matching always goes on. */
#ifndef FERRY_P2P_CREDIT_H
#define FERRY_P2P_CREDIT_H

#include "p2p/request.h"

/* What a waiting message costs beside its payload. */
#define FERRY_MESSAGE_OVERHEAD 256

void ferry_credit_listen(void);
void ferry_credit_init_partner(ferry_partner_t *partner);
/* Queues the send until the receiver has said whether there is more. */
void ferry_credit_starve(ferry_request_t *request);
void ferry_credit_return(ferry_partner_t *partner);

static inline size_t ferry_eager_cost(size_t size)
{
    return size + FERRY_MESSAGE_OVERHEAD;
}

/* A message no longer takes up memory here. */
static inline void ferry_credit_free(ferry_partner_t *partner, size_t cost)
{
    partner->owed += cost;
    if (FERRY_UNLIKELY(partner->owed >= partner->return_threshold)) {
        ferry_credit_return(partner);
    }
}

#endif
