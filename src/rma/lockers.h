/* Who holds an epoch lock and who waits for it, for stall reports. */
#ifndef FERRY_RMA_LOCKERS_H
#define FERRY_RMA_LOCKERS_H

#include "diag/wait.h"
#include "rma/window.h"

#define FERRY_NAMED_LOCKERS 6

typedef enum ferry_locker_state {
    FERRY_LOCKER_NONE,
    FERRY_LOCKER_WANTS_SHARED,
    FERRY_LOCKER_WANTS_EXCLUSIVE,
    FERRY_LOCKER_HOLDS_SHARED,
    FERRY_LOCKER_HOLDS_EXCLUSIVE
} ferry_locker_state_t;

typedef struct ferry_locker_list {
    uint32_t count; /* may be more than are named */
    int32_t ranks[FERRY_NAMED_LOCKERS];
    uint32_t exclusive; /* a bit for each that is named */
} ferry_locker_list_t;

/* Starts zeroed. It travels as it is. */
typedef struct ferry_lockers {
    ferry_locker_list_t holders;
    ferry_locker_list_t waiters;
} ferry_lockers_t;

static inline ferry_locker_state_t ferry_locker_state(bool holds, bool exclusive)
{
    return (holds ? FERRY_LOCKER_HOLDS_SHARED : FERRY_LOCKER_WANTS_SHARED) + exclusive;
}

static inline void ferry_lockers_set(ferry_control_t *control, int rank, ferry_locker_state_t state)
{
    atomic_store_explicit(&control->lockers[rank], state, memory_order_relaxed);
}

void ferry_lockers_add(ferry_lockers_t *lockers, int rank, ferry_locker_state_t state);
ferry_lockers_t ferry_lockers_read(const ferry_window_t *window, const ferry_control_t *control);
/* Adds lines to the report, and the holders to the need that was opened last. */
void ferry_lockers_describe(const ferry_window_t *window, const ferry_lockers_t *lockers,
                            ferry_wait_desc_t *desc);

#endif
