/* MPI's synchronisation calls. Assertions are MPI_MODE_* bits; groups are ranks of the window. */
#ifndef FERRY_RMA_EPOCH_H
#define FERRY_RMA_EPOCH_H

#include "rma/complete.h"
#include "rma/wait.h"

/* active.c */
int ferry_fence(ferry_window_t *window, int assertions);
/* Both take over the array, which came from malloc even if it is empty. */
int ferry_post(ferry_window_t *window, int *ranks, int count, int assertions);
int ferry_start(ferry_window_t *window, int *ranks, int count, int assertions);
int ferry_end_access(ferry_window_t *window);
int ferry_end_exposure(ferry_window_t *window);
int ferry_test_exposure(ferry_window_t *window, int *ended);

/* passive.c */
int ferry_lock(ferry_window_t *window, int rank, bool exclusive, int assertions);
int ferry_unlock(ferry_window_t *window, int rank);
int ferry_lock_all(ferry_window_t *window, int assertions);
int ferry_unlock_all(ferry_window_t *window);
int ferry_flush_slow(ferry_window_t *window, int rank, ferry_reach_t reach);
int ferry_flush_all(ferry_window_t *window, ferry_reach_t reach);
/* For a window that is still locked at MPI_Finalize. */
void ferry_unlock_abandoned(ferry_window_t *window);

/* Refuses a call inside any access epoch. */
int ferry_check_no_epoch(const ferry_window_t *window, const char *call);
/* Refuses a call inside any epoch, of access or exposure, but a fence's. */
int ferry_check_closed(const ferry_window_t *window, const char *call);
/* Completes this rank's operations at their targets. */
int ferry_finish_fence_epoch(ferry_window_t *window, const char *call);

/* Orders this rank's loads and stores of window memory, stores before loads included. */
static inline void ferry_memory_fence(void)
{
    atomic_thread_fence(memory_order_seq_cst);
}

/* For completion at the origin: the loads of a get come before whatever the program does next. So
 * do the stores of a put before its later stores. It is no instruction on x86. */
static inline void ferry_local_fence(void)
{
    atomic_thread_fence(memory_order_acq_rel);
}

static FERRY_ALWAYS_INLINE int ferry_flush(ferry_window_t *window, int rank, ferry_reach_t reach)
{
    if (FERRY_UNLIKELY((unsigned)rank >= (unsigned)window->rank_count ||
                       window->targets[rank].control == NULL ||
                       window->targets[rank].lock == FERRY_UNLOCKED)) {
        return ferry_flush_slow(window, rank, reach);
    }
    if (reach == FERRY_AT_TARGET) {
        ferry_memory_fence();
    } else {
        ferry_local_fence();
    }
    return ferry_rma_serve();
}

#endif
