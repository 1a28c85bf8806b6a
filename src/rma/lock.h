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

/* A rank's place in the queue of a control block's lock (rma/ticket.h). */
typedef struct ferry_ticket {
    uint64_t number;
    int rank;
    bool exclusive;
    ferry_requeue_t requeue; /* starts zeroed */
} ferry_ticket_t;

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
    ferry_ticket_t ticket;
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
    request->ticket.requeue = (ferry_requeue_t){0};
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

/* A lock's users say what they do in a row of words, | rank 29 | ferry_lock_state_t 3 |. In a large
 * window ranks share a word, so a report may miss some of them. */
#define FERRY_LOCK_SLOTS 256U

static inline size_t ferry_lock_slots(const ferry_window_t *window)
{
    return FERRY_MIN((unsigned)window->rank_count, FERRY_LOCK_SLOTS);
}

static inline uint32_t ferry_lock_word(int rank, ferry_lock_state_t state)
{
    return (uint32_t)rank << 3 | state;
}

static inline void ferry_lock_set_state(ferry_control_t *control, int rank,
                                        ferry_lock_state_t state)
{
    _Atomic uint32_t *slot = &control->lock_states[(unsigned)rank % FERRY_LOCK_SLOTS];
    uint32_t word = atomic_load_explicit(slot, memory_order_relaxed);
    /* A report needs a holder more than a waiter. */
    if (word >> 3 == (uint32_t)rank || (word & 7) < FERRY_LOCK_HOLDS_SHARED) {
        atomic_store_explicit(slot, ferry_lock_word(rank, state), memory_order_relaxed);
    }
}

static inline void ferry_ticket_take(ferry_control_t *control, ferry_ticket_t *ticket, int rank,
                                     bool exclusive)
{
    ticket->rank = rank;
    ticket->exclusive = exclusive;
    ticket->number = atomic_fetch_add(&control->requests, ferry_ticket_step(exclusive));
    ferry_lock_set_state(control, rank, ferry_lock_state(false, exclusive));
}

/* True once its rank holds the lock. */
static inline bool ferry_ticket_test(ferry_control_t *control, const ferry_ticket_t *ticket)
{
    if (!ferry_ticket_is_served(ticket->number, atomic_load(&control->releases),
                                ticket->exclusive)) {
        return false;
    }
    ferry_lock_set_state(control, ticket->rank, ferry_lock_state(true, ticket->exclusive));
    return true;
}

static inline void ferry_ticket_release(ferry_control_t *control, int rank, bool exclusive)
{
    ferry_lock_set_state(control, rank, FERRY_LOCK_STATE_NONE);
    atomic_fetch_add(&control->releases, ferry_ticket_step(exclusive));
}

/* After each test that fails. True if it is a writer's, and has moved to the end of the queue. */
bool ferry_ticket_requeue(ferry_control_t *control, ferry_ticket_t *ticket, int64_t now_ns);

void ferry_lock_users_add(ferry_lock_users_t *users, int rank, ferry_lock_state_t state);
ferry_lock_users_t ferry_lock_users_read(const ferry_window_t *window,
                                         const _Atomic uint32_t *words);

#endif
