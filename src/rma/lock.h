/* A rank's request for a target's epoch lock, and what stall reports say about that lock. */
#ifndef FERRY_RMA_LOCK_H
#define FERRY_RMA_LOCK_H

#include "rma/ticket.h"
#include "rma/wait.h"

#define FERRY_LOCK_NAMED_RANKS 6

typedef enum ferry_lock_state {
    FERRY_LOCK_STATE_NONE,
    FERRY_LOCK_WANTS_SHARED,
    FERRY_LOCK_WANTS_EXCLUSIVE,
    FERRY_LOCK_HOLDS_SHARED,
    FERRY_LOCK_HOLDS_EXCLUSIVE
} ferry_lock_state_t;

typedef struct ferry_lock_ranks {
    uint32_t count; /* may be more than are named */
    int32_t ranks[FERRY_LOCK_NAMED_RANKS];
    uint32_t exclusive; /* a bit for each that is named */
} ferry_lock_ranks_t;

/* Starts zeroed. It travels as it is. */
typedef struct ferry_lock_users {
    ferry_lock_ranks_t holders;
    ferry_lock_ranks_t waiters;
} ferry_lock_users_t;

struct ferry_lock_request {
    ferry_rma_wait_t wait;
    bool exclusive;
    /* Unless NULL, called once when the wait has lasted `timeout_ns`. It may block. */
    void (*on_timeout)(ferry_lock_request_t *request);
    int64_t timeout_ns;
    int64_t since_ns;

    /* For the back end */
    bool is_granted;
    unsigned wakeups;
    uint64_t ticket;
    ferry_requeue_t requeue;
    ferry_lock_users_t users; /* as last heard, if the control block is not mapped */
};

/* Member by member, because most locks are free and never need the rest. */
static inline void ferry_lock_request_init(ferry_lock_request_t *request, ferry_target_t *target,
                                           bool exclusive, const char *call)
{
    request->wait = (ferry_rma_wait_t){.call = call,
                                       .window = target->window,
                                       .target = target,
                                       .reason = FERRY_WAIT_LOCK,
                                       .argument = request};
    request->exclusive = exclusive;
    request->on_timeout = NULL;
    request->since_ns = 0;
    request->is_granted = false;
    request->wakeups = 0;
    request->requeue = (ferry_requeue_t){0};
    request->users.holders.count = 0;
    request->users.waiters.count = 0;
}

/* For each poll that finds the lock taken. Returns the time. */
int64_t ferry_lock_request_idle(ferry_lock_request_t *request);
/* Adds lines to a stall report, and the holders to the dependency that was added last. */
void ferry_lock_request_describe(const ferry_lock_request_t *request, ferry_wait_desc_t *desc);

static inline ferry_lock_state_t ferry_lock_state(bool holds, bool exclusive)
{
    return (holds ? FERRY_LOCK_HOLDS_SHARED : FERRY_LOCK_WANTS_SHARED) + exclusive;
}

static inline void ferry_lock_set_state(ferry_control_t *control, int rank,
                                        ferry_lock_state_t state)
{
    atomic_store_explicit(&control->lock_states[rank], state, memory_order_relaxed);
}

void ferry_lock_users_add(ferry_lock_users_t *users, int rank, ferry_lock_state_t state);
ferry_lock_users_t ferry_lock_users_read(const ferry_window_t *window,
                                         const ferry_control_t *control);

#endif
