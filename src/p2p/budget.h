/* Flow control, at the receiver. p2p/credit.h is the sender's side.
 *
 * Early messages may take the budget in all, and each peer its allowance whatever the others take.
 * A peer that goes past both is stopped, by a notice. Its sends then come as early offers. Once
 * there is room again their data is fetched, which completes them, and a second notice lets the
 * peer go on. */
#ifndef FERRY_P2P_BUDGET_H
#define FERRY_P2P_BUDGET_H

#include "p2p/message.h"

void ferry_budget_listen(void);
/* A message of the partner's takes up memory here, or no longer does. */
void ferry_budget_take(ferry_partner_t *partner, size_t cost);
void ferry_budget_give_back(ferry_partner_t *partner, size_t cost);
/* Fetches the data of an unexpected early offer, now or when there is room. */
void ferry_budget_admit(ferry_message_t *offer);

#endif
