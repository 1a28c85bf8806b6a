/* A lock for readers and writers that serves them in order of arrival, from two counters and
 * fetch-and-add alone, so that a CPU and a NIC can run the same algorithm.
 *
 *   | readers 32 | writers 32 |
 *
 * A rank adds its step to `requests`; the old value is its ticket. It unlocks by adding the same
 * step to `releases`. The writers' carry is harmless: whoever sees it in a ticket queues behind the
 * writer that caused it, whose release causes it again.
 *
 * The first writer may release a ticket that has not been served. The readers behind it then enter,
 * and later writers still wait for every reader before them. */
#ifndef FERRY_RMA_TICKET_H
#define FERRY_RMA_TICKET_H

#include <stdbool.h>
#include <stdint.h>

static inline uint64_t ferry_ticket_step(bool exclusive)
{
    return exclusive ? 1 : (uint64_t)1 << 32;
}

/* A writer behind a reader may have given up its place before the reader looks. */
static inline bool ferry_ticket_is_served(uint64_t ticket, uint64_t releases, bool exclusive)
{
    return exclusive ? releases == ticket : (int32_t)(releases - ticket) >= 0;
}

/* When a writer gives up its place in a lock's queue, and joins it again at the end.
 *
 * A queue alone would deadlock a program in which one rank keeps its shared lock until another has
 * had one, and a writer has come between them. Letting every reader past would starve the writer.
 * So the first writer of the queue takes turns: for one period it keeps the readers behind it
 * waiting, and for another it lets them past. Then the period doubles. In the end it outlasts any
 * holder that does not depend on those readers, and one that does loses at most half its time.
 *
 * Time passes only while the writer is first. Otherwise several writers could take their turns so
 * that one of them was always in the way. */
#define FERRY_REQUEUE_FIRST_PERIOD_NS 1000000
/* Charged for each move to the end, or a writer that is seldom first might never stop moving. */
#define FERRY_REQUEUE_COST_NS 50000

/* Starts zeroed. */
typedef struct ferry_requeue {
    int64_t spent_ns;
    int64_t polled_ns; /* 0 unless the time since then counts */
    unsigned periods;  /* odd while it lets readers past */
} ferry_requeue_t;

/* For each poll of a lock that the writer has not got yet. */
static inline bool ferry_requeue_is_due(ferry_requeue_t *requeue, int64_t now_ns, bool is_first,
                                        bool has_readers_behind)
{
    if (requeue->polled_ns != 0) {
        requeue->spent_ns += now_ns - requeue->polled_ns;
    }
    if (requeue->spent_ns >= (int64_t)FERRY_REQUEUE_FIRST_PERIOD_NS << requeue->periods / 2) {
        requeue->spent_ns = 0;
        requeue->periods++;
    }
    bool lets_past = requeue->periods % 2 != 0;
    bool is_due = is_first && has_readers_behind && lets_past;
    requeue->spent_ns += is_due ? FERRY_REQUEUE_COST_NS : 0;
    requeue->polled_ns = is_first && has_readers_behind != lets_past ? now_ns : 0;
    return is_due;
}

/* For a writer that has not been served: whether it is to release its ticket and take another. */
static inline bool ferry_ticket_must_requeue(ferry_requeue_t *requeue, int64_t now_ns,
                                             uint64_t ticket, uint64_t requests, uint64_t releases)
{
    return ferry_requeue_is_due(requeue, now_ns, ferry_ticket_is_served(ticket, releases, false),
                                requests >> 32 != (ticket + 1) >> 32);
}

#endif
