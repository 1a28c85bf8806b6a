/* A lock for readers and writers that serves them in order of arrival, from two counters and
 * fetch-and-add alone, so that a CPU and a NIC can run the same algorithm.
 *
 *   | readers 32 | writers 32 |
 *
 * A locker adds its step to `requests`; the old value is its ticket. It unlocks by adding the same
 * step to `releases`. The writers' carry is harmless: whoever sees it in a ticket queues behind the
 * writer that caused it, whose release causes it again.
 *
 * The first writer may release a ticket that has not been served. The readers behind it then enter,
 * and later writers still wait for every reader before them. */
#ifndef FERRY_RMA_TICKET_H
#define FERRY_RMA_TICKET_H

#include "rma/requeue.h"

static inline uint64_t ferry_ticket_step(bool exclusive)
{
    return exclusive ? 1 : (uint64_t)1 << 32;
}

/* A writer behind a reader may have given up its place before the reader looks. */
static inline bool ferry_ticket_is_served(uint64_t ticket, uint64_t releases, bool exclusive)
{
    return exclusive ? releases == ticket : (int32_t)(releases - ticket) >= 0;
}

/* For a writer that has not been served: whether it is to release its ticket and take another. */
static inline bool ferry_ticket_must_requeue(ferry_requeue_t *requeue, int64_t now_ns,
                                             uint64_t ticket, uint64_t requests, uint64_t releases)
{
    return ferry_requeue_is_due(requeue, now_ns, ferry_ticket_is_served(ticket, releases, false),
                                requests >> 32 != (ticket + 1) >> 32);
}

#endif
