/* Taking and releasing a target's epoch lock: in its control words if they are mapped here, through
 * the NIC (rma/nic.h), or else by asking its owner (rma/lock_queue.h). */
#ifndef FERRY_RMA_LOCK_H
#define FERRY_RMA_LOCK_H

#include "rma/lockers.h"
#include "rma/requeue.h"
#include "rma/wait.h"

/* A rank's wait for one lock. */
typedef struct ferry_locker ferry_locker_t;
struct ferry_locker {
    ferry_rma_wait_t wait;
    bool exclusive;
    /* Unless NULL, called once when the wait has lasted `long_wait_ns`. It may block. */
    void (*on_long_wait)(ferry_locker_t *locker);
    int64_t long_wait_ns;

    uint64_t ticket;
    ferry_requeue_t requeue;
    int64_t since_ns;
    unsigned nudges;
    ferry_lockers_t lockers; /* as last heard, if the control words are not mapped */
};

/* Member by member, because most locks are free and never need the rest. */
static inline void ferry_locker_init(ferry_locker_t *locker, ferry_target_t *target, bool exclusive,
                                     const char *call)
{
    locker->wait = (ferry_rma_wait_t){call, target->window, target, FERRY_AWAIT_LOCK, NULL};
    locker->exclusive = exclusive;
    locker->on_long_wait = NULL;
    locker->requeue = (ferry_requeue_t){0};
    locker->since_ns = 0;
    locker->nudges = 0;
    locker->lockers.holders.count = 0;
    locker->lockers.waiters.count = 0;
}

int ferry_lock_take(ferry_locker_t *locker);
/* By message, the release is complete when the target has been completed again. */
int ferry_lock_release(ferry_target_t *target, bool exclusive, const char *call);

/* For each look that finds the lock taken. Returns the time. */
int64_t ferry_locker_idle(ferry_locker_t *locker);

#endif
