/* Flow control, at the receiver. pt2pt/credit.h is the sender's side.
 *
 * Unexpected messages may take the budget in all, and each peer its allowance whatever the others
 * take. A peer that goes past both is stopped, by FERRY_AM_CREDIT. Each of its sends then comes as
 * an eager RTS. Once there is room again their data is fetched, which completes them, and a second
 * FERRY_AM_CREDIT lets the peer go on. */
#ifndef FERRY_PT2PT_BUDGET_H
#define FERRY_PT2PT_BUDGET_H

#include "pt2pt/message.h"

void ferry_budget_init(ferry_pt2pt_t *pt2pt);
/* A message of the proc's takes up memory here, or no longer does. */
void ferry_budget_take(ferry_proc_t *proc, size_t cost);
void ferry_budget_give_back(ferry_proc_t *proc, size_t cost);
/* Fetches the data of an unexpected eager RTS, now or when there is room. */
void ferry_budget_admit(ferry_message_t *message);

#endif
