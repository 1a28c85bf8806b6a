/* The control block of a rank's part of a window: its locks and counters. It lies in shared memory
 * if the window has other ranks on the node. The owner updates it for all that cannot map it. */
#ifndef FERRY_RMA_CONTROL_H
#define FERRY_RMA_CONTROL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hints.h"

typedef struct ferry_control {
    /* A spinlock, with its holder's process id. The holder never waits for anything. It also guards
     * the regions of a dynamic window, which local peers read. */
    _Alignas(FERRY_CACHE_PAD) _Atomic int32_t accumulate_lock;
    uint64_t regions; /* the root of their tree, in the owner's process */
    _Atomic uint64_t detach_count;
    atomic_bool is_freed; /* by its owner alone, at MPI_Finalize or after a failure */

    /* The epoch lock (rma/ticket.h) */
    _Alignas(FERRY_CACHE_PAD) _Atomic uint64_t requests;
    _Atomic uint64_t releases;
    _Atomic uint32_t queued; /* tickets that the owner holds for other ranks, not yet served */

    _Atomic uint32_t completions;   /* calls of MPI_Win_complete that named the owner */
    _Atomic uint32_t lock_states[]; /* for stall reports alone (rma/lock.h) */
} ferry_control_t;

static inline bool ferry_accumulate_trylock(ferry_control_t *control, int32_t pid)
{
    int32_t unlocked = 0;
    return atomic_compare_exchange_strong_explicit(&control->accumulate_lock, &unlocked, pid,
                                                   memory_order_acquire, memory_order_relaxed);
}

/* For a loop: it leaves the cache line with the holder. */
static inline bool ferry_accumulate_retry_lock(ferry_control_t *control, int32_t pid)
{
    return atomic_load_explicit(&control->accumulate_lock, memory_order_relaxed) == 0 &&
           ferry_accumulate_trylock(control, pid);
}

static inline void ferry_accumulate_unlock(ferry_control_t *control)
{
    atomic_store_explicit(&control->accumulate_lock, 0, memory_order_release);
}

#endif
