/* One-sided calls from several threads of each rank at once. */
#include "window.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    THREADS = 3,
    SLOT_BYTES = 20000
};

struct worker {
    pthread_t thread;
    int index;
    enum flavor flavor;
    const struct window *window;
    MPI_Comm comm; /* the thread's own */
};

static void run_threads(void *(*body)(void *), enum flavor flavor, const struct window *window)
{
    struct worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.index = i, .flavor = flavor, .window = window};
        MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].comm);
    }
    for (int i = 0; i < THREADS; i++) {
        CHECK_EQ(pthread_create(&workers[i].thread, NULL, body, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        CHECK_EQ(pthread_join(workers[i].thread, NULL), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_free(&workers[i].comm);
    }
}

static int rounds(void)
{
    return test_scaled(120 / test_size);
}

/* A window starts with one counter, and then has a slot for each thread of the previous rank. */
static size_t slot(int thread)
{
    return 64 + (size_t)thread * SLOT_BYTES;
}

/* Another thread's flush must neither stand in for this one's nor hold it up for ever. */
static void *write_read_and_count(void *argument)
{
    const struct worker *worker = argument;
    const struct window *window = worker->window;
    MPI_Win win = window->win;
    int rank = next_rank();
    MPI_Aint place = at(window, rank, slot(worker->index));
    char *local = test_alloc(SLOT_BYTES);
    int64_t one = 1;
    int64_t last = -1;
    for (int round = 0; round < rounds(); round++) {
        int bytes = round % 3 ? 24 : SLOT_BYTES;
        uint64_t seed = round * THREADS + worker->index;
        int64_t ticket;
        MPI_Request request;
        test_fill(local, bytes, seed);
        MPI_Put(local, bytes, MPI_BYTE, rank, place, bytes, MPI_BYTE, win);
        MPI_Accumulate(&one, 1, MPI_INT64_T, 0, at(window, 0, 0), 1, MPI_INT64_T, MPI_SUM, win);
        MPI_Fetch_and_op(&one, &ticket, MPI_INT64_T, 0, at(window, 0, 0), MPI_SUM, win);
        MPI_Win_flush_all(win);
        CHECK_GE(ticket, last + 2);
        last = ticket;
        test_fill(local, bytes, 0);
        MPI_Rget(local, bytes, MPI_BYTE, rank, place, bytes, MPI_BYTE, win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_FILLED(local, bytes, seed);
    }
    free(local);
    return NULL;
}

FLAVOR_CASE(threads_share_a_passive_epoch)
{
    struct window window = window_open(flavor, slot(THREADS));
    epoch_begin(&window, LOCK_ALL);
    run_threads(write_read_and_count, flavor, &window);
    epoch_end(&window, LOCK_ALL);
    CHECK_EQ(*(int64_t *)window.base, test_rank == 0 ? 2 * rounds() * THREADS * test_size : 0);
    window_close(&window);
}

static void *add_to_every_second(void *argument)
{
    const struct window *window = ((const struct worker *)argument)->window;
    static const double ones[4] = {1, 1, 1, 1};
    for (int round = 0; round < rounds() * test_size; round++) {
        int rank = round % test_size;
        MPI_Datatype type;
        MPI_Type_vector(4, 1, 2, MPI_DOUBLE, &type);
        MPI_Type_commit(&type);
        MPI_Accumulate(ones, 4, MPI_DOUBLE, rank, at(window, rank, 0), 1, type, MPI_SUM,
                       window->win);
        MPI_Type_free(&type);
    }
    return NULL;
}

FLAVOR_CASE(threads_share_an_active_epoch)
{
    struct window window = window_open(flavor, 8 * sizeof(double));
    for (enum epoch epoch = FENCE; epoch <= POST_START; epoch++) {
        epoch_begin(&window, epoch);
        run_threads(add_to_every_second, flavor, &window);
        epoch_end(&window, epoch);
    }
    for (int i = 0; i < 8; i++) {
        CHECK_EQ(((double *)window.base)[i], i % 2 ? 0 : 2 * rounds() * THREADS * test_size);
    }
    window_close(&window);
}

/* A process may hold one lock on a target, so each thread has targets of its own. */
static void *increment_under_locks(void *argument)
{
    const struct worker *worker = argument;
    const struct window *window = worker->window;
    for (int round = 0; round < rounds(); round++) {
        for (int rank = worker->index; rank < test_size; rank += THREADS) {
            int value;
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window->win);
            MPI_Get(&value, 1, MPI_INT, rank, at(window, rank, 0), 1, MPI_INT, window->win);
            MPI_Win_flush(rank, window->win);
            value++;
            MPI_Put(&value, 1, MPI_INT, rank, at(window, rank, 0), 1, MPI_INT, window->win);
            MPI_Win_unlock(rank, window->win);
        }
    }
    return NULL;
}

FLAVOR_CASE(threads_lock_different_targets)
{
    struct window window = window_open(flavor, sizeof(int));
    run_threads(increment_under_locks, flavor, &window);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(*(int *)window.base, rounds() * test_size);
    window_close(&window);
}

static void *use_windows_of_its_own(void *argument)
{
    const struct worker *worker = argument;
    int rank = next_rank();
    for (enum epoch epoch = 0; epoch < EPOCHS; epoch++) {
        struct window window =
            window_open_on(worker->comm, worker->flavor, sizeof(int), 1, MPI_INFO_NULL);
        int value = 10 * worker->index + (int)epoch + 1;
        epoch_begin(&window, epoch);
        MPI_Put(&value, 1, MPI_INT, rank, at(&window, rank, 0), 1, MPI_INT, window.win);
        epoch_end(&window, epoch);
        CHECK_EQ(*(int *)window.base, value);
        window_close(&window);
    }
    return NULL;
}

FLAVOR_CASE(threads_make_windows_at_once)
{
    run_threads(use_windows_of_its_own, flavor, NULL);
}

static void *attach_use_and_detach(void *argument)
{
    const struct worker *worker = argument;
    MPI_Win win = worker->window->win;
    for (int round = 0; round < rounds(); round++) {
        int *region = test_alloc(sizeof(int));
        MPI_Aint theirs = (MPI_Aint)region;
        MPI_Win_attach(win, region, sizeof(int));
        MPI_Sendrecv_replace(&theirs, 1, MPI_AINT, previous_rank(), 0, next_rank(), 0, worker->comm,
                             MPI_STATUS_IGNORE);
        int value = round * THREADS + worker->index + 1;
        MPI_Put(&value, 1, MPI_INT, next_rank(), theirs, 1, MPI_INT, win);
        MPI_Win_flush(next_rank(), win);
        MPI_Barrier(worker->comm);
        MPI_Win_detach(win, region);
        CHECK_EQ(*region, value);
        free(region);
    }
    return NULL;
}

static void threads_attach_regions_at_once(void)
{
    struct window window = window_open(DYNAMIC, 1);
    epoch_begin(&window, LOCK_ALL);
    run_threads(attach_use_and_detach, DYNAMIC, &window);
    epoch_end(&window, LOCK_ALL);
    window_close(&window);
}

static const struct test_case cases[] = {
    TEST_CASE(threads_share_a_passive_epoch),  TEST_CASE(threads_share_an_active_epoch),
    TEST_CASE(threads_lock_different_targets), TEST_CASE(threads_make_windows_at_once),
    TEST_CASE(threads_attach_regions_at_once), TEST_END};

int main(int argc, char **argv)
{
    return test_main(argc, argv, MPI_THREAD_MULTIPLE, cases);
}
