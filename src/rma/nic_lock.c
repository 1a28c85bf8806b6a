/* The locks on a board. Both kinds serve readers and writers in order of arrival.
 *
 * With atomics, a lock is a ticket lock (rma/ticket.h). Without, it is Lamport's bakery, which
 * needs only reads and writes, and is right even if a read sees half of a write. */
#include <stdlib.h>

#include "rma/epoch.h"
#include "rma/nic_state.h"
#include "rma/ticket.h"

#define EXCLUSIVE_BIT 1 /* of a bakery number */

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

static int add_step(ferry_target_t *target, size_t offset, bool exclusive, uint64_t *old,
                    const char *call)
{
    uint64_t step = ferry_ticket_step(exclusive);
    ferry_pending_t *pending = ferry_pending_open(target, NULL);
    ferry_rdma_add(pending, &ferry_nic_target(target)->board, ferry_board_address(target, offset),
                   &step, old);
    return ferry_pending_await(pending, call);
}

static void read_releases(watch_t *watch)
{
    static const uint64_t nothing = 0;
    const ferry_target_t *target = watch->wait.target;
    ferry_rdma_add(watch->pending, &ferry_nic_target(target)->board,
                   ferry_board_address(target, watch->offset), &nothing, watch->words);
}

static bool ticket_is_served(watch_t *watch)
{
    return ferry_ticket_is_served(watch->mine, *watch->words, watch->exclusive);
}

static int lock_by_ticket(ferry_target_t *target, ferry_nic_lock_t lock, bool exclusive,
                          const char *call)
{
    uint64_t releases;
    watch_t watch = {.read = read_releases,
                     .judge = ticket_is_served,
                     .offset = ticket_offset(lock, true),
                     .words = &releases,
                     .exclusive = exclusive};
    int error = add_step(target, ticket_offset(lock, false), exclusive, &watch.mine, call);
    return error != MPI_SUCCESS ? error : watch_board(&watch, target, call);
}

static size_t bakery_offset(const ferry_window_t *window, ferry_nic_lock_t lock, bool numbers)
{
    return offsetof(ferry_board_t, bakery) +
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

static bool is_ahead(const watch_t *watch, int rank)
{
    uint64_t theirs = watch->words[rank];
    uint64_t place = theirs | EXCLUSIVE_BIT;
    uint64_t our_place = watch->mine | EXCLUSIVE_BIT;
    return theirs != 0 && (watch->exclusive || (theirs & EXCLUSIVE_BIT)) &&
           (place < our_place || (place == our_place && rank < watch->wait.window->rank));
}

static bool none_is_ahead(watch_t *watch)
{
    int count = watch->wait.window->rank_count;
    while (watch->next_rank < count && !is_ahead(watch, watch->next_rank)) {
        watch->next_rank++;
    }
    return watch->next_rank == count;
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
        .judge = none_is_choosing,
        .offset = bakery_offset(window, lock, false),
        .words = ferry_require_memory(calloc(window->rank_count, sizeof(uint64_t)), "a lock"),
        .exclusive = exclusive};
    int error = choose_number(target, lock, &watch, call);
    error = error != MPI_SUCCESS ? error : watch_board(&watch, target, call);
    watch.judge = none_is_ahead;
    watch.offset = bakery_offset(window, lock, true);
    error = error != MPI_SUCCESS ? error : watch_board(&watch, target, call);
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
    uint64_t old;
    ferry_memory_fence();
    int error =
        window->nic->has_atomics
            ? add_step(target, ticket_offset(lock, true), exclusive, &old, call)
            : ferry_board_write(target,
                                bakery_offset(window, lock, true) + window->rank * sizeof(uint64_t),
                                0, call);
    if (lock == FERRY_NIC_ACCUMULATE_LOCK) {
        ferry_nic_target(target)->accumulating = false;
    }
    return error;
}
