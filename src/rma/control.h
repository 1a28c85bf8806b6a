/* The words through which a rank and its neighbours synchronise on the rank's part of a window.
 * They lie in shared memory if it has neighbours. The owner acts on them for everyone else.
 *
 *   | ferry_control_t | a locker state for each rank | posts | pad | applied | pad | its copy |
 *
 * The last three have a word for each neighbour: its calls of MPI_Win_post that named the owner,
 * and how far the owner has got with its pieces (rma/neighbour.h). */
#ifndef FERRY_RMA_CONTROL_H
#define FERRY_RMA_CONTROL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hints.h"

typedef struct ferry_control {
    /* The accumulate lock. It also guards a dynamic window's regions, which neighbours read. */
    _Alignas(FERRY_CACHE_PAD) atomic_bool accumulating;
    uint64_t regions; /* the root of their tree, in the owner's process */
    _Atomic uint64_t detachments;
    atomic_bool is_dropped; /* the owner has freed the window without the other ranks */

    /* The epoch lock (rma/ticket.h) */
    _Alignas(FERRY_CACHE_PAD) _Atomic uint64_t requests;
    _Atomic uint64_t releases;
    _Atomic uint32_t proxied; /* tickets that the owner holds for other ranks, not yet served */

    _Atomic uint32_t completions; /* calls of MPI_Win_complete that named the owner */
    _Atomic uint8_t lockers[];    /* ferry_locker_state_t, for stall reports alone */
} ferry_control_t;

/* Offsets from the start of the control words. */
typedef struct ferry_control_shape {
    size_t posts;
    size_t applied;
    size_t applied_copy;
    size_t size;
} ferry_control_shape_t;

static inline size_t ferry_round_up(size_t size, size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static inline ferry_control_shape_t ferry_control_shape(size_t ranks, size_t neighbours)
{
    ferry_control_shape_t shape;
    shape.posts = ferry_round_up(offsetof(ferry_control_t, lockers) + ranks, sizeof(uint32_t));
    shape.applied = ferry_round_up(shape.posts + neighbours * sizeof(uint32_t), FERRY_CACHE_PAD);
    size_t row = ferry_round_up(neighbours * sizeof(uint64_t), FERRY_CACHE_PAD);
    shape.applied_copy = shape.applied + row;
    shape.size = shape.applied_copy + row;
    return shape;
}

void ferry_accumulate_lock_contended(ferry_control_t *control, bool may_yield);

static inline bool ferry_accumulate_try_lock(ferry_control_t *control)
{
    return !atomic_exchange_explicit(&control->accumulating, true, memory_order_acquire);
}

/* For a loop: it leaves the cache line with the holder. */
static inline bool ferry_accumulate_retry_lock(ferry_control_t *control)
{
    return !atomic_load_explicit(&control->accumulating, memory_order_relaxed) &&
           ferry_accumulate_try_lock(control);
}

/* Outside the link's lock. */
static inline void ferry_accumulate_lock(ferry_control_t *control)
{
    if (FERRY_UNLIKELY(!ferry_accumulate_try_lock(control))) {
        ferry_accumulate_lock_contended(control, true);
    }
}

/* The holder never waits for anything, so a handler may spin for it under the link's lock. */
static inline void ferry_accumulate_lock_in_handler(ferry_control_t *control)
{
    if (FERRY_UNLIKELY(!ferry_accumulate_try_lock(control))) {
        ferry_accumulate_lock_contended(control, false);
    }
}

static inline void ferry_accumulate_unlock(ferry_control_t *control)
{
    atomic_store_explicit(&control->accumulating, false, memory_order_release);
}

#endif
