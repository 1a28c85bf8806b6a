/* Flow control, at the sender. pt2pt/budget.h is the receiver's side, and test/models/credit.pml
 * models both.
 *
 * Credit is the right to take up memory at the receiver with an unexpected message. A receiver that
 * computes cannot grant any, so the sender takes it unasked, one step at a time. Before each it
 * polls for the receiver's word that it is full, and lets its pending queue empty; sends queue
 * meanwhile. What gets through while that word is late is thus what the transport holds, and one
 * step. To a full receiver each send goes as an eager RTS, which needs no credit, so that matching
 * always goes on.
 *
 * The kernel lets a socket hold tens of megabytes. So on TCP a ping follows every few steps, and
 * the transport counts as full while several lie unread. */
#ifndef FERRY_PT2PT_CREDIT_H
#define FERRY_PT2PT_CREDIT_H

#include "pt2pt/request.h"
#include "transport/rndv.h"

/* What an unexpected message costs beside its payload. */
#define FERRY_MESSAGE_OVERHEAD 256
/* The steps of credit that the RGETs to one peer may take, until they complete. */
#define FERRY_RGET_STEPS 8

void ferry_credit_init(ferry_worker_t *worker);
/* For a send that lacks credit, or follows one that does. It polls, so not for handlers. */
void ferry_credit_queue(ferry_request_t *request);
/* Asks a full receiver to go past its budget, because a cycle of waits depends on that. */
FERRY_INTERNAL void ferry_credit_request(ferry_peer_t *peer);

/* By default, as much as a ring holds. */
static inline size_t ferry_credit_step(const ferry_worker_t *worker)
{
    return FERRY_MAX(worker->config.credit_allowance, worker->config.credit_budget / 128);
}

/* A transport takes any number of RGETs, full or not, so only this limits their descriptors. */
static inline bool ferry_credit_allows_rget(const ferry_proc_t *proc)
{
    return (size_t)proc->rgets_sent * FERRY_RNDV_DESCRIPTOR_BYTES <=
           FERRY_RGET_STEPS * ferry_credit_step(proc->peer.worker);
}

static inline size_t ferry_eager_cost(size_t size)
{
    return size + FERRY_MESSAGE_OVERHEAD;
}

#endif
