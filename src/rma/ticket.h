/* A lock for readers and writers that serves them in order of arrival, from two counters and
 * fetch-and-add alone, so that a CPU and a NIC can run the same algorithm.
 *
 *   | readers 32 | writers 32 |
 *
 * A locker adds its step to `requests`; the old value is its ticket. It unlocks by adding the same
 * step to `releases`. The writers' carry is harmless: whoever sees it in a ticket queues behind the
 * writer that caused it, whose release causes it again. */
#ifndef FERRY_RMA_TICKET_H
#define FERRY_RMA_TICKET_H

#include <stdbool.h>
#include <stdint.h>

static inline uint64_t ferry_ticket_step(bool exclusive)
{
    return exclusive ? 1 : (uint64_t)1 << 32;
}

static inline bool ferry_ticket_is_served(uint64_t ticket, uint64_t releases, bool exclusive)
{
    return exclusive ? releases == ticket : (uint32_t)releases == (uint32_t)ticket;
}

#endif
