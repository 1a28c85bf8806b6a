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
#ifndef FERRY_RMA_REQUEUE_H
#define FERRY_RMA_REQUEUE_H

#include <stdbool.h>
#include <stdint.h>

#define FERRY_REQUEUE_FIRST_PERIOD_NS 1000000
/* Charged for each move to the end, or a writer that is seldom first might never stop moving. */
#define FERRY_REQUEUE_COST_NS 50000

/* Starts zeroed. */
typedef struct ferry_requeue {
    int64_t spent_ns;
    int64_t looked_ns; /* 0 unless the time since then counts */
    unsigned periods;  /* odd while it lets readers past */
} ferry_requeue_t;

/* For each look at a lock that the writer has not got yet. */
static inline bool ferry_requeue_is_due(ferry_requeue_t *requeue, int64_t now_ns, bool is_first,
                                        bool has_readers_behind)
{
    if (requeue->looked_ns != 0) {
        requeue->spent_ns += now_ns - requeue->looked_ns;
    }
    if (requeue->spent_ns >= (int64_t)FERRY_REQUEUE_FIRST_PERIOD_NS << requeue->periods / 2) {
        requeue->spent_ns = 0;
        requeue->periods++;
    }
    bool lets_past = requeue->periods % 2 != 0;
    bool is_due = is_first && has_readers_behind && lets_past;
    requeue->spent_ns += is_due ? FERRY_REQUEUE_COST_NS : 0;
    requeue->looked_ns = is_first && has_readers_behind != lets_past ? now_ns : 0;
    return is_due;
}

#endif
