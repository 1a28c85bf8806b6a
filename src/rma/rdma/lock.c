/* The two locks in a target's state. Both serve readers and writers in order of arrival, but for
 * the requeueing of rma/ticket.h.
 *
 * With atomics, a lock is a ticket lock (rma/ticket.h). Without, it is Lamport's bakery, which
 * needs only reads and writes, and is right even if a read sees half of a write. */
#include <stdlib.h>

#include "rma/flush.h"
#include "rma/rdma/rdma.h"

#define EXCLUSIVE_BIT 1 /* of a bakery number */
#define STATES_READ_NS 100000000

/* A wait that keeps one read of the state outstanding, and tests each as it completes. */
typedef struct poller poller_t;
struct poller {
    ferry_rma_wait_t wait;
    ferry_rma_request_t *request;
    void (*read)(poller_t *poller);
    bool (*is_over)(poller_t *poller);
    size_t offset;
    uint64_t *words;
    uint64_t mine; /* ticket or number */
    bool exclusive;
    int next_rank; /* the ranks before it are out of our way */

    ferry_lock_request_t
        *lock_request; /* NULL for the accumulate lock, whose holders wait for nobody */
    bool must_requeue;
    bool has_requests; /* the read included words[1] */
    _Atomic uint32_t *states;
    bool has_states;
    int64_t states_due_ns;
};

/* The host takes each read for progress, and would never let the lock's holder run. */
static ferry_rma_wait_t lock_wait(ferry_target_t *target, ferry_rma_condition_t *is_over,
                                  const char *call)
{
    return (ferry_rma_wait_t){.call = call,
                              .window = target->window,
                              .target = target,
                              .reason = FERRY_WAIT_LOCK,
                              .is_over = is_over,
                              .yields = true};
}

static bool is_poll_over(ferry_rma_wait_t *wait)
{
    poller_t *poller = ucs_container_of(wait, poller_t, wait);
    if (poller->request->parts > 1) {
        return false;
    }
    if (poller->request->error != FERRY_RMA_OK || poller->is_over(poller)) {
        return true;
    }
    /* A flush by another thread should not wait for our lock. */
    ferry_rma_request_release(poller->request, FERRY_RMA_OK);
    poller->request = ferry_rma_request_new(wait->target, NULL);
    poller->read(poller);
    return false;
}

static int poll_state(poller_t *poller, ferry_target_t *target, const char *call)
{
    poller->wait = lock_wait(target, is_poll_over, call);
    poller->request = ferry_rma_request_new(target, NULL);
    poller->next_rank = 0;
    poller->must_requeue = false;
    poller->read(poller);
    int error = ferry_rma_wait(&poller->wait);
    error = ferry_first_error(error, ferry_rma_request_wait(poller->request, call));
    ferry_memory_fence();
    return error;
}

static size_t ticket_offset(ferry_rdma_lock_t lock, bool releases)
{
    return offsetof(ferry_rdma_state_t, tickets) + (2 * lock + releases) * sizeof(uint64_t);
}

static void write_lock_state(ferry_rma_request_t *request, ferry_lock_state_t state)
{
    const ferry_target_t *target = request->target;
    size_t slot = (unsigned)target->window->rank % FERRY_LOCK_SLOTS;
    ferry_rdma_write(request, &ferry_rdma_target(target)->state,
                     offsetof(ferry_rdma_state_t, rows) + slot * sizeof(uint32_t),
                     &ferry_rdma_window(target->window)->lock_words[state], sizeof(uint32_t));
}

/* Nothing waits for it until the release. */
static void post_lock_state(ferry_target_t *target, ferry_lock_state_t state)
{
    ferry_rma_request_t *request = ferry_rma_request_new(target, NULL);
    write_lock_state(request, state);
    ferry_rma_request_release(request, FERRY_RMA_OK);
}

static int add_step(ferry_target_t *target, size_t offset, bool exclusive, uint64_t *old,
                    const char *call)
{
    uint64_t step = ferry_ticket_step(exclusive);
    ferry_rma_request_t *request = ferry_rma_request_new(target, NULL);
    ferry_rdma_fetch_add(request, offset, &step, old);
    return ferry_rma_request_wait(request, call);
}

static int release_ticket(ferry_target_t *target, ferry_rdma_lock_t lock, bool exclusive,
                          const char *call)
{
    uint64_t step = ferry_ticket_step(exclusive);
    uint64_t old;
    ferry_rma_request_t *request = ferry_rma_request_new(target, NULL);
    ferry_rdma_fetch_add(request, ticket_offset(lock, true), &step, &old);
    if (lock == FERRY_RDMA_EPOCH_LOCK) {
        write_lock_state(request, FERRY_LOCK_STATE_NONE);
        ferry_rdma_flush(request);
    }
    return ferry_rma_request_wait(request, call);
}

static void read_tickets(poller_t *poller)
{
    static const uint64_t nothing = 0;
    const ferry_target_t *target = poller->wait.target;
    ferry_rdma_fetch_add(poller->request, poller->offset, &nothing, &poller->words[0]);
    if (poller->has_requests) {
        ferry_rdma_fetch_add(poller->request, ticket_offset(FERRY_RDMA_EPOCH_LOCK, false), &nothing,
                             &poller->words[1]);
    }
    if (poller->has_states) {
        ferry_rdma_read(poller->request, &ferry_rdma_target(target)->state,
                        offsetof(ferry_rdma_state_t, rows), (void *)poller->states,
                        ferry_lock_slots(target->window) * sizeof(uint32_t));
    }
}

/* Keeps the lock request's list of users fresh, by a read of the states now and then. */
static void follow_states(poller_t *poller, int64_t now_ns)
{
    const ferry_window_t *window = poller->wait.window;
    if (poller->has_states) {
        poller->lock_request->users = ferry_lock_users_read(window, poller->states);
    }
    if (poller->states == NULL) {
        poller->states =
            ferry_require_memory(calloc(ferry_lock_slots(window), sizeof(uint32_t)), "a lock");
        poller->states_due_ns = now_ns + STATES_READ_NS;
        post_lock_state(poller->wait.target, ferry_lock_state(false, poller->exclusive));
    }
    poller->has_states = now_ns >= poller->states_due_ns;
    if (poller->has_states) {
        poller->states_due_ns = now_ns + STATES_READ_NS;
    }
}

static bool ticket_is_served(poller_t *poller)
{
    bool served = ferry_ticket_is_served(poller->mine, poller->words[0], poller->exclusive);
    if (served || poller->lock_request == NULL) {
        return served;
    }
    int64_t now_ns = ferry_lock_request_idle(poller->lock_request);
    follow_states(poller, now_ns);
    poller->must_requeue =
        poller->has_requests &&
        ferry_ticket_must_requeue(&poller->lock_request->ticket.requeue, now_ns, poller->mine,
                                  poller->words[1], poller->words[0]);
    poller->has_requests = poller->exclusive;
    return poller->must_requeue;
}

static ferry_lock_request_t *lock_request_of(const ferry_target_t *target, ferry_rdma_lock_t lock)
{
    return lock == FERRY_RDMA_EPOCH_LOCK ? target->lock_request : NULL;
}

static int lock_by_ticket(ferry_target_t *target, ferry_rdma_lock_t lock, bool exclusive,
                          const char *call)
{
    uint64_t words[2];
    poller_t poller = {.read = read_tickets,
                       .is_over = ticket_is_served,
                       .offset = ticket_offset(lock, true),
                       .words = words,
                       .exclusive = exclusive,
                       .lock_request = lock_request_of(target, lock)};
    int error;
    do {
        error = poller.must_requeue
                    ? add_step(target, ticket_offset(lock, true), true, &words[0], call)
                    : FERRY_RMA_OK;
        if (error == FERRY_RMA_OK) {
            error = add_step(target, ticket_offset(lock, false), exclusive, &poller.mine, call);
        }
        error = error != FERRY_RMA_OK ? error : poll_state(&poller, target, call);
    } while (error == FERRY_RMA_OK && poller.must_requeue);
    if (error == FERRY_RMA_OK && poller.lock_request != NULL) {
        post_lock_state(target, ferry_lock_state(true, exclusive));
    }
    free((void *)poller.states);
    return error;
}

static size_t bakery_offset(const ferry_window_t *window, ferry_rdma_lock_t lock, bool numbers)
{
    return offsetof(ferry_rdma_state_t, rows) +
           (2 * lock + numbers) * (size_t)window->rank_count * sizeof(uint64_t);
}

static void read_row(poller_t *poller)
{
    const ferry_target_t *target = poller->wait.target;
    ferry_rdma_read(poller->request, &ferry_rdma_target(target)->state, poller->offset,
                    poller->words, target->window->rank_count * sizeof(uint64_t));
}

static bool none_is_choosing(poller_t *poller)
{
    int count = poller->wait.window->rank_count;
    while (poller->next_rank < count && poller->words[poller->next_rank] == 0) {
        poller->next_rank++;
    }
    return poller->next_rank == count;
}

/* Between two ranks that have numbers. */
static bool comes_before(uint64_t number, int rank, uint64_t other_number, int other_rank)
{
    uint64_t remote = number | EXCLUSIVE_BIT;
    uint64_t other_place = other_number | EXCLUSIVE_BIT;
    return remote < other_place || (remote == other_place && rank < other_rank);
}

static bool is_ahead(const poller_t *poller, int rank)
{
    uint64_t theirs = poller->words[rank];
    return theirs != 0 && (poller->exclusive || (theirs & EXCLUSIVE_BIT)) &&
           comes_before(theirs, rank, poller->mine, poller->wait.window->rank);
}

/* Lists the lock's users, and tells whether we are a writer that is to choose a new number. */
static bool inspect_numbers(poller_t *poller)
{
    const ferry_window_t *window = poller->wait.window;
    const uint64_t *numbers = poller->words;
    int first = -1;
    int first_writer = -1;
    for (int rank = 0; rank < window->rank_count; rank++) {
        if (numbers[rank] != 0 &&
            (first < 0 || comes_before(numbers[rank], rank, numbers[first], first))) {
            first = rank;
        }
        if ((numbers[rank] & EXCLUSIVE_BIT) &&
            (first_writer < 0 ||
             comes_before(numbers[rank], rank, numbers[first_writer], first_writer))) {
            first_writer = rank;
        }
    }
    bool has_readers_waiting = false;
    poller->lock_request->users = (ferry_lock_users_t){0};
    for (int rank = 0; rank < window->rank_count; rank++) {
        bool exclusive = (numbers[rank] & EXCLUSIVE_BIT) != 0;
        bool holds = rank == first || first_writer < 0 ||
                     comes_before(numbers[rank], rank, numbers[first_writer], first_writer);
        if (numbers[rank] != 0) {
            ferry_lock_users_add(&poller->lock_request->users, rank,
                                 ferry_lock_state(holds, exclusive));
            has_readers_waiting |= !exclusive && !holds;
        }
    }
    int64_t now_ns = ferry_lock_request_idle(poller->lock_request);
    return poller->exclusive &&
           ferry_requeue_is_due(&poller->lock_request->ticket.requeue, now_ns,
                                first_writer == window->rank, has_readers_waiting);
}

static bool none_is_ahead(poller_t *poller)
{
    int count = poller->wait.window->rank_count;
    while (poller->next_rank < count && !is_ahead(poller, poller->next_rank)) {
        poller->next_rank++;
    }
    poller->must_requeue =
        poller->next_rank < count && poller->lock_request != NULL && inspect_numbers(poller);
    return poller->next_rank == count || poller->must_requeue;
}

static int choose_number(ferry_target_t *target, ferry_rdma_lock_t lock, poller_t *poller,
                         const char *call)
{
    const ferry_window_t *window = target->window;
    size_t flags = bakery_offset(window, lock, false);
    size_t numbers = bakery_offset(window, lock, true);
    size_t own = window->rank * sizeof(uint64_t);
    int error = ferry_rdma_write_state(target, flags + own, 1, call);
    if (error == FERRY_RMA_OK) {
        error = ferry_rdma_read_state(target, numbers, poller->words,
                                      window->rank_count * sizeof(uint64_t), call);
    }
    if (error != FERRY_RMA_OK) {
        return error;
    }
    uint64_t highest = 0;
    for (int rank = 0; rank < window->rank_count; rank++) {
        highest = FERRY_MAX(highest, poller->words[rank]);
    }
    poller->mine = (highest | EXCLUSIVE_BIT) + 1 + (poller->exclusive ? EXCLUSIVE_BIT : 0);
    error = ferry_rdma_write_state(target, numbers + own, poller->mine, call);
    return error != FERRY_RMA_OK ? error : ferry_rdma_write_state(target, flags + own, 0, call);
}

static int lock_by_bakery(ferry_target_t *target, ferry_rdma_lock_t lock, bool exclusive,
                          const char *call)
{
    const ferry_window_t *window = target->window;
    poller_t poller = {
        .read = read_row,
        .words = ferry_require_memory(calloc(window->rank_count, sizeof(uint64_t)), "a lock"),
        .exclusive = exclusive,
        .lock_request = lock_request_of(target, lock)};
    int error;
    do {
        error = choose_number(target, lock, &poller, call);
        poller.is_over = none_is_choosing;
        poller.offset = bakery_offset(window, lock, false);
        error = error != FERRY_RMA_OK ? error : poll_state(&poller, target, call);
        poller.is_over = none_is_ahead;
        poller.offset = bakery_offset(window, lock, true);
        error = error != FERRY_RMA_OK ? error : poll_state(&poller, target, call);
    } while (error == FERRY_RMA_OK && poller.must_requeue);
    free(poller.words);
    return error;
}

static bool no_thread_accumulates(ferry_rma_wait_t *wait)
{
    return !ferry_rdma_target(wait->target)->accumulating;
}

int ferry_rdma_lock(ferry_target_t *target, ferry_rdma_lock_t lock, bool exclusive,
                    const char *call)
{
    ferry_window_t *window = target->window;
    int error = ferry_rdma_open(target, call);
    if (error != FERRY_RMA_OK) {
        return error;
    }
    /* A process has one place in the queue. MPI itself keeps threads apart for the epoch lock. */
    if (lock == FERRY_RDMA_ACCUMULATE_LOCK) {
        ferry_rma_wait_t wait = lock_wait(target, no_thread_accumulates, call);
        error = ferry_rma_wait(&wait);
        if (error != FERRY_RMA_OK) {
            return error;
        }
        ferry_rdma_target(target)->accumulating = true;
    }
    error = ferry_rdma_window(window)->has_atomics ? lock_by_ticket(target, lock, exclusive, call)
                                                   : lock_by_bakery(target, lock, exclusive, call);
    if (error != FERRY_RMA_OK && lock == FERRY_RDMA_ACCUMULATE_LOCK) {
        ferry_rdma_target(target)->accumulating = false;
    }
    return error;
}

int ferry_rdma_unlock(ferry_target_t *target, ferry_rdma_lock_t lock, bool exclusive,
                      const char *call)
{
    const ferry_window_t *window = target->window;
    ferry_memory_fence();
    int error = ferry_rdma_window(window)->has_atomics
                    ? release_ticket(target, lock, exclusive, call)
                    : ferry_rdma_write_state(target,
                                             bakery_offset(window, lock, true) +
                                                 window->rank * sizeof(uint64_t),
                                             0, call);
    if (lock == FERRY_RDMA_ACCUMULATE_LOCK) {
        ferry_rdma_target(target)->accumulating = false;
    }
    return error;
}
