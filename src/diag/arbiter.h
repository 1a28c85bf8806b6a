/* One report for each stall. A rank that has something to report claims the right from rank 0,
 * which grants one claim in a while. If rank 0 is silent, a few others stand in, in a fixed order;
 * if all are, the claimant reports anyway.
 *
 * A long wait can end, and a rank that was denied for its sake may be in another stall. So the
 * holder of such a grant releases it when it goes on, and the arbiter tells those it denied. */
#ifndef FERRY_DIAG_ARBITER_H
#define FERRY_DIAG_ARBITER_H

#include "diag/watch.h"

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
/* This rank has no long wait that is reported, or about to be. */
void ferry_arbiter_withdraw(void);
/* The long wait for whose sake this rank was denied is over. */
bool ferry_arbiter_has_reopened(void);

#endif
