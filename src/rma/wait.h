/* Waiting, and serving other ranks from calls that need not wait. */
#ifndef FERRY_RMA_WAIT_H
#define FERRY_RMA_WAIT_H

#include "rma/window.h"

typedef enum ferry_goal {
    FERRY_AWAIT_PROGRESS, /* of the target, or of the network */
    FERRY_AWAIT_LOCK,
    FERRY_AWAIT_POST,
    FERRY_AWAIT_COMPLETIONS
} ferry_goal_t;

typedef struct ferry_rma_wait {
    const char *call; /* such as "MPI_Win_lock" */
    ferry_window_t *window;
    /* NULL for FERRY_AWAIT_COMPLETIONS. The condition may move it along. */
    ferry_target_t *target;
    ferry_goal_t goal;
    bool (*is_over)(struct ferry_rma_wait *wait);
} ferry_rma_wait_t;

/* Every blocking loop of src/rma. It lets go of the link's lock between looks at the condition.
 * Returns an error if a rank that the wait depends on has failed. */
int ferry_rma_await(ferry_rma_wait_t *wait);

/* Takes an accumulate lock under the link's lock. The caller releases it before the link's. */
int ferry_await_accumulate_lock(ferry_target_t *target, ferry_control_t *control, const char *call);

/* These return MPI_SUCCESS, so that a call can end with a jump to them. */
int ferry_rma_serve_fully(void);
int ferry_rma_serve_link(void);

/* A loop of calls that all finish at once must still let other ranks' operations and messages in.
 * These are for calls that do not hold the link's lock. */
#define FERRY_CALLS_PER_PROGRESS 256

static inline int ferry_rma_serve_sometimes(void)
{
    /* Threads may lose each other's counts, which is cheaper than keeping them. */
    unsigned calls = atomic_load_explicit(&ferry_rma.calls, memory_order_relaxed) + 1;
    atomic_store_explicit(&ferry_rma.calls, calls, memory_order_relaxed);
    return FERRY_UNLIKELY(calls % FERRY_CALLS_PER_PROGRESS == 0) ? ferry_rma_serve_fully()
                                                                 : MPI_SUCCESS;
}

/* For synchronisation calls, which a program may make just to let others in. */
static inline int ferry_rma_serve(void)
{
    return FERRY_UNLIKELY(atomic_load_explicit(&ferry_rma.served_windows, memory_order_relaxed) > 0)
               ? ferry_rma_serve_link()
               : ferry_rma_serve_sometimes();
}

#endif
