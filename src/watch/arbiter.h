/* One report for each stall. A rank that has something to report claims the right from rank 0,
 * which grants one claim in a while. If rank 0 is silent, a few others stand in, in a fixed order;
 * if all are, the claimant reports anyway. */
#ifndef FERRY_WATCH_ARBITER_H
#define FERRY_WATCH_ARBITER_H

#include "watch/watch.h"

typedef enum ferry_ruling {
    FERRY_RULING_PENDING,
    FERRY_RULING_GRANTED,
    FERRY_RULING_DENIED
} ferry_ruling_t;

/* After a grant, claims for that occasion are denied for so long. */
void ferry_arbiter_listen(const uint64_t quiet_ms[FERRY_OCCASIONS]);
/* Replaces any earlier claim. */
void ferry_arbiter_claim(ferry_occasion_t occasion);
ferry_ruling_t ferry_arbiter_poll(void);

#endif
