/* The locks on a board. Both kinds serve readers and writers in order of arrival, but for
 * rma/requeue.h.
 *
 * With atomics, a lock is a ticket lock (rma/ticket.h). Without, it is Lamport's bakery, which
 * needs only reads and writes, and is right even if a read sees half of a write. */
#include <stdlib.h>

#include "rma/epoch.h"
#include "rma/lock.h"
#include "rma/nic_state.h"
#include "rma/ticket.h"

#define EXCLUSIVE_BIT 1 /* of a bakery number */
#define LOCKERS_READ_NS 100000000

/* A wait that keeps one read of the board in flight, and judges each as it lands. */
typedef struct watch watch_t;
struct watch {
    ferry_rma_wait_t wait;
    ferry_pending_t *pending;
    void (*read)(watch_t *watch);
    bool (*judge)(watch_t *watch);
    size_t offset;
    uint64_t *words;
    uint64_t mine; /* ticket or number */
    bool exclusive;
    int next_rank; /* the ranks before it are out of our way */

    ferry_locker_t *locker; /* NULL for the accumulate lock, whose holders wait for nobody */
    bool must_requeue;
    bool has_requests; /* the read included words[1] */
    uint8_t *states;
    bool has_states;
    int64_t states_due_ns;
};

static bool has_seen_enough(ferry_rma_wait_t *wait)
{
    watch_t *watch = ucs_container_of(wait, watch_t, wait);
    if (watch->pending->parts > 1) {
        return false;
    }
    if (watch->pending->error != MPI_SUCCESS || watch->judge(watch)) {
        return true;
    }
    /* A flush by another thread should not wait for our lock. */
    ferry_pending_release(watch->pending, MPI_SUCCESS);
    watch->pending = ferry_pending_open(wait->target, NULL);
    watch->read(watch);
    return false;
}

static int watch_board(watch_t *watch, ferry_target_t *target, const char *call)
{
    watch->wait =
        (ferry_rma_wait_t){call, target->window, target, FERRY_AWAIT_LOCK, has_seen_enough};
    watch->pending = ferry_pending_open(target, NULL);
    watch->next_rank = 0;
    watch->must_requeue = false;
    watch->read(watch);
    int error = ferry_rma_await(&watch->wait);
    error = ferry_first_error(error, ferry_pending_await(watch->pending, call));
    ferry_memory_fence();
    return error;
}

static size_t ticket_offset(ferry_nic_lock_t lock, bool releases)
{
    return offsetof(ferry_board_t, tickets) + (2 * lock + releases) * sizeof(uint64_t);
}

static void add_to_board(ferry_pending_t *pending, size_t offset, const uint64_t *term,
                         uint64_t *old)
{
    ferry_rdma_add(pending, &ferry_nic_target(pending->target)->board,
                   ferry_board_address(pending->target, offset), term, old);
}

static void write_state(ferry_pending_t *pending, ferry_locker_state_t state)
{
    static const uint8_t states[] = {FERRY_LOCKER_NONE, FERRY_LOCKER_WANTS_SHARED,
                                     FERRY_LOCKER_WANTS_EXCLUSIVE, FERRY_LOCKER_HOLDS_SHARED,
                                     FERRY_LOCKER_HOLDS_EXCLUSIVE};
    const ferry_target_t *target = pending->target;
    ferry_rdma_write(
        pending, &ferry_nic_target(target)->board,
        ferry_board_address(target, offsetof(ferry_board_t, rows) + target->window->rank),
        &states[state], 1);
}

/* Nothing waits for it until the release. */
static void post_state(ferry_target_t *target, ferry_locker_state_t state)
{
    ferry_pending_t *pending = ferry_pending_open(target, NULL);
    write_state(pending, state);
    ferry_pending_release(pending, MPI_SUCCESS);
}

static int add_step(ferry_target_t *target, size_t offset, bool exclusive, uint64_t *old,
                    const char *call)
{
    uint64_t step = ferry_ticket_step(exclusive);
    ferry_pending_t *pending = ferry_pending_open(target, NULL);
    add_to_board(pending, offset, &step, old);
    return ferry_pending_await(pending, call);
}

static int release_ticket(ferry_target_t *target, ferry_nic_lock_t lock, bool exclusive,
                          const char *call)
{
    uint64_t step = ferry_ticket_step(exclusive);
    uint64_t old;
    ferry_pending_t *pending = ferry_pending_open(target, NULL);
    add_to_board(pending, ticket_offset(lock, true), &step, &old);
    if (lock == FERRY_NIC_EPOCH_LOCK) {
        write_state(pending, FERRY_LOCKER_NONE);
        ferry_rdma_flush(pending);
    }
    return ferry_pending_await(pending, call);
}

static void read_tickets(watch_t *watch)
{
    static const uint64_t nothing = 0;
    const ferry_target_t *target = watch->wait.target;
    add_to_board(watch->pending, watch->offset, &nothing, &watch->words[0]);
    if (watch->has_requests) {
        add_to_board(watch->pending, ticket_offset(FERRY_NIC_EPOCH_LOCK, false), &nothing,
                     &watch->words[1]);
    }
    if (watch->has_states) {
        ferry_rdma_read(watch->pending, &ferry_nic_target(target)->board,
                        ferry_board_address(target, offsetof(ferry_board_t, rows)), watch->states,
                        target->window->rank_count);
    }
}

/* Keeps the locker's list fresh, by a read of the states now and then. */
static void follow_states(watch_t *watch, int64_t now_ns)
{
    int count = watch->wait.window->rank_count;
    if (watch->has_states) {
        watch->locker->lockers = (ferry_lockers_t){0};
        for (int rank = 0; rank < count; rank++) {
            ferry_lockers_add(&watch->locker->lockers, rank, watch->states[rank]);
        }
    }
    if (watch->states == NULL) {
        watch->states = ferry_require_memory(calloc(count, 1), "a lock");
        watch->states_due_ns = now_ns + LOCKERS_READ_NS;
        post_state(watch->wait.target, ferry_locker_state(false, watch->exclusive));
    }
    watch->has_states = now_ns >= watch->states_due_ns;
    if (watch->has_states) {
        watch->states_due_ns = now_ns + LOCKERS_READ_NS;
    }
}

static bool ticket_is_served(watch_t *watch)
{
    bool served = ferry_ticket_is_served(watch->mine, watch->words[0], watch->exclusive);
    if (served || watch->locker == NULL) {
        return served;
    }
    int64_t now_ns = ferry_locker_idle(watch->locker);
    follow_states(watch, now_ns);
    watch->must_requeue = watch->has_requests &&
                          ferry_ticket_must_requeue(&watch->locker->requeue, now_ns, watch->mine,
                                                    watch->words[1], watch->words[0]);
    watch->has_requests = watch->exclusive;
    return watch->must_requeue;
}

static ferry_locker_t *locker_of(const ferry_target_t *target, ferry_nic_lock_t lock)
{
    return lock == FERRY_NIC_EPOCH_LOCK ? target->locker : NULL;
}

static int lock_by_ticket(ferry_target_t *target, ferry_nic_lock_t lock, bool exclusive,
                          const char *call)
{
    uint64_t words[2];
    watch_t watch = {.read = read_tickets,
                     .judge = ticket_is_served,
                     .offset = ticket_offset(lock, true),
                     .words = words,
                     .exclusive = exclusive,
                     .locker = locker_of(target, lock)};
    int error;
    do {
        error = watch.must_requeue
                    ? add_step(target, ticket_offset(lock, true), true, &words[0], call)
                    : MPI_SUCCESS;
        if (error == MPI_SUCCESS) {
            error = add_step(target, ticket_offset(lock, false), exclusive, &watch.mine, call);
        }
        error = error != MPI_SUCCESS ? error : watch_board(&watch, target, call);
    } while (error == MPI_SUCCESS && watch.must_requeue);
    if (error == MPI_SUCCESS && watch.locker != NULL) {
        post_state(target, ferry_locker_state(true, exclusive));
    }
    free(watch.states);
    return error;
}

static size_t bakery_offset(const ferry_window_t *window, ferry_nic_lock_t lock, bool numbers)
{
    return offsetof(ferry_board_t, rows) +
           (2 * lock + numbers) * (size_t)window->rank_count * sizeof(uint64_t);
}

static void read_row(watch_t *watch)
{
    const ferry_target_t *target = watch->wait.target;
    ferry_rdma_read(watch->pending, &ferry_nic_target(target)->board,
                    ferry_board_address(target, watch->offset), watch->words,
                    target->window->rank_count * sizeof(uint64_t));
}

static bool none_is_choosing(watch_t *watch)
{
    int count = watch->wait.window->rank_count;
    while (watch->next_rank < count && watch->words[watch->next_rank] == 0) {
        watch->next_rank++;
    }
    return watch->next_rank == count;
}

/* Between two ranks that have numbers. */
static bool comes_before(uint64_t number, int rank, uint64_t other_number, int other_rank)
{
    uint64_t place = number | EXCLUSIVE_BIT;
    uint64_t other_place = other_number | EXCLUSIVE_BIT;
    return place < other_place || (place == other_place && rank < other_rank);
}

static bool is_ahead(const watch_t *watch, int rank)
{
    uint64_t theirs = watch->words[rank];
    return theirs != 0 && (watch->exclusive || (theirs & EXCLUSIVE_BIT)) &&
           comes_before(theirs, rank, watch->mine, watch->wait.window->rank);
}

/* Lists the lockers, and tells whether we are a writer that is to choose a new number. */
static bool survey_numbers(watch_t *watch)
{
    const ferry_window_t *window = watch->wait.window;
    const uint64_t *numbers = watch->words;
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
    watch->locker->lockers = (ferry_lockers_t){0};
    for (int rank = 0; rank < window->rank_count; rank++) {
        bool exclusive = (numbers[rank] & EXCLUSIVE_BIT) != 0;
        bool holds = rank == first || first_writer < 0 ||
                     comes_before(numbers[rank], rank, numbers[first_writer], first_writer);
        if (numbers[rank] != 0) {
            ferry_lockers_add(&watch->locker->lockers, rank, ferry_locker_state(holds, exclusive));
            has_readers_waiting |= !exclusive && !holds;
        }
    }
    int64_t now_ns = ferry_locker_idle(watch->locker);
    return watch->exclusive &&
           ferry_requeue_is_due(&watch->locker->requeue, now_ns, first_writer == window->rank,
                                has_readers_waiting);
}

static bool none_is_ahead(watch_t *watch)
{
    int count = watch->wait.window->rank_count;
    while (watch->next_rank < count && !is_ahead(watch, watch->next_rank)) {
        watch->next_rank++;
    }
    watch->must_requeue =
        watch->next_rank < count && watch->locker != NULL && survey_numbers(watch);
    return watch->next_rank == count || watch->must_requeue;
}

static int choose_number(ferry_target_t *target, ferry_nic_lock_t lock, watch_t *watch,
                         const char *call)
{
    const ferry_window_t *window = target->window;
    size_t flags = bakery_offset(window, lock, false);
    size_t numbers = bakery_offset(window, lock, true);
    size_t own = window->rank * sizeof(uint64_t);
    int error = ferry_board_write(target, flags + own, 1, call);
    if (error == MPI_SUCCESS) {
        error = ferry_board_read(target, numbers, watch->words,
                                 window->rank_count * sizeof(uint64_t), call);
    }
    if (error != MPI_SUCCESS) {
        return error;
    }
    uint64_t highest = 0;
    for (int rank = 0; rank < window->rank_count; rank++) {
        highest = FERRY_MAX(highest, watch->words[rank]);
    }
    watch->mine = (highest | EXCLUSIVE_BIT) + 1 + (watch->exclusive ? EXCLUSIVE_BIT : 0);
    error = ferry_board_write(target, numbers + own, watch->mine, call);
    return error != MPI_SUCCESS ? error : ferry_board_write(target, flags + own, 0, call);
}

static int lock_by_bakery(ferry_target_t *target, ferry_nic_lock_t lock, bool exclusive,
                          const char *call)
{
    const ferry_window_t *window = target->window;
    watch_t watch = {
        .read = read_row,
        .words = ferry_require_memory(calloc(window->rank_count, sizeof(uint64_t)), "a lock"),
        .exclusive = exclusive,
        .locker = locker_of(target, lock)};
    int error;
    do {
        error = choose_number(target, lock, &watch, call);
        watch.judge = none_is_choosing;
        watch.offset = bakery_offset(window, lock, false);
        error = error != MPI_SUCCESS ? error : watch_board(&watch, target, call);
        watch.judge = none_is_ahead;
        watch.offset = bakery_offset(window, lock, true);
        error = error != MPI_SUCCESS ? error : watch_board(&watch, target, call);
    } while (error == MPI_SUCCESS && watch.must_requeue);
    free(watch.words);
    return error;
}

static bool no_thread_accumulates(ferry_rma_wait_t *wait)
{
    return !ferry_nic_target(wait->target)->accumulating;
}

int ferry_nic_lock(ferry_target_t *target, ferry_nic_lock_t lock, bool exclusive, const char *call)
{
    ferry_window_t *window = target->window;
    /* A process has one place in the queue. MPI itself keeps threads apart for the epoch lock. */
    if (lock == FERRY_NIC_ACCUMULATE_LOCK) {
        int error = ferry_rma_await(
            &(ferry_rma_wait_t){call, window, target, FERRY_AWAIT_LOCK, no_thread_accumulates});
        if (error != MPI_SUCCESS) {
            return error;
        }
        ferry_nic_target(target)->accumulating = true;
    }
    int error = window->nic->has_atomics ? lock_by_ticket(target, lock, exclusive, call)
                                         : lock_by_bakery(target, lock, exclusive, call);
    if (error != MPI_SUCCESS && lock == FERRY_NIC_ACCUMULATE_LOCK) {
        ferry_nic_target(target)->accumulating = false;
    }
    return error;
}

int ferry_nic_unlock(ferry_target_t *target, ferry_nic_lock_t lock, bool exclusive,
                     const char *call)
{
    const ferry_window_t *window = target->window;
    ferry_memory_fence();
    int error =
        window->nic->has_atomics
            ? release_ticket(target, lock, exclusive, call)
            : ferry_board_write(target,
                                bakery_offset(window, lock, true) + window->rank * sizeof(uint64_t),
                                0, call);
    if (lock == FERRY_NIC_ACCUMULATE_LOCK) {
        ferry_nic_target(target)->accumulating = false;
    }
    return error;
}
