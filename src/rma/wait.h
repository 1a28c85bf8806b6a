/* Waiting, and making progress from calls that need not wait. */
#ifndef FERRY_RMA_WAIT_H
#define FERRY_RMA_WAIT_H

#include "rma/window.h"

typedef enum ferry_wait_reason {
    FERRY_WAIT_PROGRESS, /* of the target, or of the network */
    FERRY_WAIT_LOCK,
    FERRY_WAIT_POST,
    FERRY_WAIT_COMPLETIONS
} ferry_wait_reason_t;

typedef struct ferry_rma_wait ferry_rma_wait_t;
typedef bool ferry_rma_condition_t(ferry_rma_wait_t *wait);

struct ferry_rma_wait {
    const char *call; /* such as "MPI_Win_lock" */
    ferry_window_t *window;
    /* NULL for FERRY_WAIT_COMPLETIONS. The condition may move it along. */
    ferry_target_t *target;
    ferry_wait_reason_t reason;
    ferry_rma_condition_t *is_over;
    void *argument; /* for the condition */
    bool yields;    /* on a shared core; for a wait whose own traffic looks like progress */
};

/* Every blocking loop of src/rma. It releases the worker's lock between tests of the condition.
 * Returns an error if a rank that the wait depends on has failed. */
int ferry_rma_wait(ferry_rma_wait_t *wait);
int ferry_target_wait(ferry_target_t *target, ferry_rma_condition_t *is_over, void *argument,
                      const char *call);

/* Takes an accumulate lock under the worker's lock. The caller releases it before the worker's. */
int ferry_accumulate_wait_lock(ferry_target_t *target, ferry_control_t *control, const char *call);
bool ferry_accumulate_lock_contended(const ferry_window_t *window, ferry_control_t *control,
                                     bool may_yield);
int ferry_accumulate_lock_error(const ferry_target_t *target, const char *call);

/* Spins for an accumulate lock. A handler may too, but yields only on the helper thread. False if
 * the holder has died, and may have left an element half written. */
static inline bool ferry_accumulate_lock(const ferry_window_t *window, ferry_control_t *control,
                                         bool may_yield)
{
    return FERRY_LIKELY(ferry_accumulate_trylock(control, window->pid)) ||
           ferry_accumulate_lock_contended(window, control, may_yield);
}

/* The rest is for calls that do not hold the worker's lock. All return FERRY_RMA_OK, so that a call
 * can end with a jump to them. */
int ferry_window_progress_host(ferry_window_t *window);
int ferry_window_progress_worker(ferry_window_t *window);

#define FERRY_CALLS_PER_PROGRESS 256

/* A loop of calls that all finish at once must still let other ranks' messages in. */
static inline int ferry_window_progress_periodically(ferry_window_t *window)
{
    /* Threads may lose each other's counts, which is cheaper than keeping them. */
    unsigned calls = atomic_load_explicit(&window->calls, memory_order_relaxed) + 1;
    atomic_store_explicit(&window->calls, calls, memory_order_relaxed);
    return FERRY_UNLIKELY(calls % FERRY_CALLS_PER_PROGRESS == 0)
               ? ferry_window_progress_host(window)
               : FERRY_RMA_OK;
}

/* For synchronisation calls, which a program may make just to let others in. */
static inline int ferry_window_progress(ferry_window_t *window)
{
    unsigned polled = atomic_load_explicit(&window->rma->polled_windows, memory_order_relaxed);
    return FERRY_UNLIKELY(polled > 0) ? ferry_window_progress_worker(window)
                                      : ferry_window_progress_periodically(window);
}

#endif
