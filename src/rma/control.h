/* The words through which a rank and its neighbours synchronise on the rank's part of a window.
 * They lie in shared memory if the part does. The owner acts on them for everyone else. */
#ifndef FERRY_RMA_CONTROL_H
#define FERRY_RMA_CONTROL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hints.h"

/* Cores fetch cache lines in pairs. */
#define FERRY_CONTROL_ALIGNMENT 128

typedef struct ferry_control {
    _Alignas(FERRY_CONTROL_ALIGNMENT) atomic_bool accumulating;

    /* The epoch lock (rma/ticket.h) */
    _Alignas(FERRY_CONTROL_ALIGNMENT) _Atomic uint64_t requests;
    _Atomic uint64_t releases;
    _Atomic uint32_t proxied; /* tickets that the owner holds for other ranks, not yet served */

    _Atomic uint32_t completions; /* calls of MPI_Win_complete that named the owner */
    _Atomic uint32_t posts[];     /* by neighbour: its calls of MPI_Win_post that named the owner */
} ferry_control_t;

static inline size_t ferry_control_size(size_t neighbours)
{
    size_t size = offsetof(ferry_control_t, posts) + neighbours * sizeof(uint32_t);
    return (size + FERRY_CONTROL_ALIGNMENT - 1) & ~(size_t)(FERRY_CONTROL_ALIGNMENT - 1);
}

void ferry_accumulate_lock_contended(ferry_control_t *control);

static inline bool ferry_accumulate_try_lock(ferry_control_t *control)
{
    return !atomic_exchange_explicit(&control->accumulating, true, memory_order_acquire);
}

/* The holder never waits for anything, so a handler may take this lock too. */
static inline void ferry_accumulate_lock(ferry_control_t *control)
{
    if (FERRY_UNLIKELY(!ferry_accumulate_try_lock(control))) {
        ferry_accumulate_lock_contended(control);
    }
}

static inline void ferry_accumulate_unlock(ferry_control_t *control)
{
    atomic_store_explicit(&control->accumulating, false, memory_order_release);
}

#endif
