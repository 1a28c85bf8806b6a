/* The two locks in a target's state. Both serve readers and writers in order of arrival, but for
 * the requeueing of rma/ticket.h.
 *
 * With atomics, a lock is a ticket lock (rma/ticket.h). Without, it is Lamport's bakery, which
 * needs only reads and writes. Each rank has a word in it, which is 0 outside the queue:
 *
 *   | number 56 | unused 6 | IN_QUEUE 1 | EXCLUSIVE 1 |
 *
 * The number 0 comes before all others, and is Lamport's flag of a rank that is choosing. A rank
 * that has written it, and then sees nobody in its way, enters without a number. A read that sees
 * half of a write is harmless: the flags stay in their byte, and a number only seems too small. */
#include <stdlib.h>

#include "rma/flush.h"
#include "rma/rdma/rdma.h"

#define EXCLUSIVE_BIT 1
#define IN_QUEUE_BIT 2
#define NUMBER_SHIFT 8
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

static void fetch_add(ferry_rma_request_t *request, size_t offset, const uint64_t *term,
                      uint64_t *old)
{
    ferry_rdma_atomic(request, &ferry_rdma_target(request->target)->state, offset,
                      UCP_ATOMIC_OP_ADD, sizeof(*term), term, old);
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
    fetch_add(request, offset, &step, old);
    return ferry_rma_request_wait(request, call);
}

/* Both in one round trip. Should the read come first, it only misses some releases. */
static int take_ticket(ferry_target_t *target, ferry_rdma_lock_t lock, poller_t *poller,
                       const char *call)
{
    static const uint64_t nothing = 0;
    uint64_t step = ferry_ticket_step(poller->exclusive);
    ferry_rma_request_t *request = ferry_rma_request_new(target, NULL);
    fetch_add(request, ticket_offset(lock, false), &step, &poller->mine);
    fetch_add(request, ticket_offset(lock, true), &nothing, &poller->words[0]);
    int error = ferry_rma_request_wait(request, call);
    ferry_memory_fence();
    return error;
}

static int release_ticket(ferry_target_t *target, ferry_rdma_lock_t lock, bool exclusive,
                          const char *call)
{
    uint64_t step = ferry_ticket_step(exclusive);
    uint64_t old;
    ferry_rma_request_t *request = ferry_rma_request_new(target, NULL);
    fetch_add(request, ticket_offset(lock, true), &step, &old);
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
    fetch_add(poller->request, poller->offset, &nothing, &poller->words[0]);
    if (poller->has_requests) {
        fetch_add(poller->request, ticket_offset(FERRY_RDMA_EPOCH_LOCK, false), &nothing,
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
        error = error != FERRY_RMA_OK ? error : take_ticket(target, lock, &poller, call);
        poller.must_requeue = false;
        if (error == FERRY_RMA_OK && !ferry_ticket_is_served(poller.mine, words[0], exclusive)) {
            error = poll_state(&poller, target, call);
        }
    } while (error == FERRY_RMA_OK && poller.must_requeue);
    if (error == FERRY_RMA_OK && poller.lock_request != NULL) {
        post_lock_state(target, ferry_lock_state(true, exclusive));
    }
    free((void *)poller.states);
    return error;
}

static size_t bakery_offset(const ferry_window_t *window, ferry_rdma_lock_t lock, int rank)
{
    return offsetof(ferry_rdma_state_t, rows) +
           (lock * (size_t)window->rank_count + rank) * sizeof(uint64_t);
}

static void read_row(poller_t *poller)
{
    const ferry_target_t *target = poller->wait.target;
    ferry_rdma_read(poller->request, &ferry_rdma_target(target)->state, poller->offset,
                    poller->words, target->window->rank_count * sizeof(uint64_t));
}

static bool comes_before(uint64_t word, int rank, uint64_t other_word, int other_rank)
{
    uint64_t number = word >> NUMBER_SHIFT;
    uint64_t other_number = other_word >> NUMBER_SHIFT;
    return number < other_number || (number == other_number && rank < other_rank);
}

static bool conflicts(const poller_t *poller, uint64_t theirs)
{
    return (theirs & IN_QUEUE_BIT) && (poller->exclusive || (theirs & EXCLUSIVE_BIT));
}

static bool is_ahead(const poller_t *poller, int rank)
{
    uint64_t theirs = poller->words[rank];
    return conflicts(poller, theirs) &&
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

/* Leaves the number at 0 if nobody is in our way. */
static int choose_number(ferry_target_t *target, ferry_rdma_lock_t lock, poller_t *poller,
                         const char *call)
{
    const ferry_window_t *window = target->window;
    size_t own = bakery_offset(window, lock, window->rank);
    poller->mine = IN_QUEUE_BIT | (poller->exclusive ? EXCLUSIVE_BIT : 0);
    int error = ferry_rdma_write_state(target, own, poller->mine, call);
    if (error == FERRY_RMA_OK) {
        error = ferry_rdma_read_state(target, poller->offset, poller->words,
                                      window->rank_count * sizeof(uint64_t), call);
    }
    ferry_memory_fence();
    uint64_t highest = 0;
    bool must_queue = false;
    for (int rank = 0; rank < window->rank_count; rank++) {
        highest = FERRY_MAX(highest, poller->words[rank] >> NUMBER_SHIFT);
        must_queue |= rank != window->rank && conflicts(poller, poller->words[rank]);
    }
    if (error != FERRY_RMA_OK || !must_queue) {
        return error;
    }
    poller->mine |= (highest + 1) << NUMBER_SHIFT;
    return ferry_rdma_write_state(target, own, poller->mine, call);
}

static int lock_by_bakery(ferry_target_t *target, ferry_rdma_lock_t lock, bool exclusive,
                          const char *call)
{
    const ferry_window_t *window = target->window;
    poller_t poller = {
        .read = read_row,
        .is_over = none_is_ahead,
        .offset = bakery_offset(window, lock, 0),
        .words = ferry_require_memory(calloc(window->rank_count, sizeof(uint64_t)), "a lock"),
        .exclusive = exclusive,
        .lock_request = lock_request_of(target, lock)};
    int64_t start_ns = ferry_fine_ns();
    int error;
    do {
        error = choose_number(target, lock, &poller, call);
        poller.must_requeue = false;
        if (error == FERRY_RMA_OK && poller.mine >> NUMBER_SHIFT != 0) {
            error = poll_state(&poller, target, call);
        }
    } while (error == FERRY_RMA_OK && poller.must_requeue);
    if (poller.mine >> NUMBER_SHIFT == 0) {
        int64_t *least_ns = &ferry_rdma_target(target)->least_lock_ns;
        int64_t taken_ns = ferry_fine_ns() - start_ns;
        *least_ns = *least_ns == 0 ? taken_ns : FERRY_MIN(*least_ns, taken_ns);
    }
    free(poller.words);
    return error;
}

static bool no_thread_accumulates(ferry_rma_wait_t *wait)
{
    return !ferry_rdma_target(wait->target)->accumulating;
}

int ferry_rdma_claim(ferry_target_t *target, const char *call)
{
    ferry_rma_wait_t wait = lock_wait(target, no_thread_accumulates, call);
    int error = ferry_rdma_open(target, call);
    error = error != FERRY_RMA_OK ? error : ferry_rma_wait(&wait);
    if (error == FERRY_RMA_OK) {
        ferry_rdma_target(target)->accumulating = true;
    }
    return error;
}

void ferry_rdma_unclaim(ferry_target_t *target)
{
    ferry_rdma_target(target)->accumulating = false;
}

int ferry_rdma_lock(ferry_target_t *target, ferry_rdma_lock_t lock, bool exclusive,
                    const char *call)
{
    return ferry_rdma_window(target->window)->has_atomics
               ? lock_by_ticket(target, lock, exclusive, call)
               : lock_by_bakery(target, lock, exclusive, call);
}

int ferry_rdma_unlock(ferry_target_t *target, ferry_rdma_lock_t lock, bool exclusive,
                      const char *call)
{
    const ferry_window_t *window = target->window;
    ferry_memory_fence();
    return ferry_rdma_window(window)->has_atomics
               ? release_ticket(target, lock, exclusive, call)
               : ferry_rdma_write_state(target, bakery_offset(window, lock, window->rank), 0, call);
}

static _Atomic uint64_t *own_row(const ferry_window_t *window)
{
    return (_Atomic uint64_t *)((char *)ferry_rdma_window(window)->state +
                                bakery_offset(window, FERRY_RDMA_ACCUMULATE_LOCK, 0));
}

bool ferry_rdma_trylock_own(const ferry_window_t *window)
{
    const ferry_rdma_target_t *self = ferry_rdma_target(ferry_window_self(window));
    if (self != NULL && self->accumulating) {
        return false;
    }
    _Atomic uint64_t *row = own_row(window);
    atomic_store(&row[window->rank], IN_QUEUE_BIT | EXCLUSIVE_BIT);
    for (int rank = 0; rank < window->rank_count; rank++) {
        if (rank != window->rank && atomic_load(&row[rank]) != 0) {
            ferry_rdma_unlock_own(window);
            return false;
        }
    }
    return true;
}

void ferry_rdma_unlock_own(const ferry_window_t *window)
{
    atomic_store(&own_row(window)[window->rank], 0);
}
