/* Programs that a lock which only served in order of arrival would deadlock. They need three ranks
 * or more. */
#include "window.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    READY,
    PING,
    DONE,
    PINGS = 20
};

static void tell(int rank, int tag)
{
    MPI_Send(NULL, 0, MPI_BYTE, rank, tag, MPI_COMM_WORLD);
}

static void hear(int rank, int tag)
{
    MPI_Recv(NULL, 0, MPI_BYTE, rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* The caller's next call is a lock. Only a wait inside that call can answer so many pings. */
static void offer_pings(int observer, MPI_Request *pings)
{
    for (int i = 0; i < PINGS; i++) {
        MPI_Irecv(NULL, 0, MPI_BYTE, observer, PING, MPI_COMM_WORLD, &pings[i]);
    }
    tell(observer, READY);
}

static void await_blocking_of(int rank)
{
    hear(rank, READY);
    for (int i = 0; i < PINGS; i++) {
        MPI_Ssend(NULL, 0, MPI_BYTE, rank, PING, MPI_COMM_WORLD);
    }
}

static void share(const struct window *window, bool all)
{
    if (all) {
        MPI_Win_lock_all(0, window->win);
    } else {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win);
    }
}

static void stop_sharing(const struct window *window, bool all)
{
    if (all) {
        MPI_Win_unlock_all(window->win);
    } else {
        MPI_Win_unlock(0, window->win);
    }
}

static int read_counter(const struct window *window)
{
    int value;
    MPI_Get(&value, 1, MPI_INT, 0, at(window, 0, 0), 1, MPI_INT, window->win);
    MPI_Win_flush(0, window->win);
    return value;
}

static void write_behind(const struct window *window, int observer)
{
    MPI_Request pings[PINGS];
    offer_pings(observer, pings);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
    int value = read_counter(window) + 1;
    MPI_Put(&value, 1, MPI_INT, 0, at(window, 0, 0), 1, MPI_INT, window->win);
    MPI_Win_unlock(0, window->win);
    MPI_Waitall(PINGS, pings, MPI_STATUSES_IGNORE);
}

static void await_writers(int holder, int reader)
{
    for (int rank = 0; rank < test_size; rank++) {
        if (rank != holder && rank != reader) {
            await_blocking_of(rank);
        }
    }
}

/* All other ranks are writers. Each part falls to the lock's owner in turn. */
FLAVOR_CASE(a_holder_may_wait_for_readers_that_came_after_writers)
{
    struct window window = window_open(flavor, sizeof(int));
    for (int round = 0; round < 2 * test_size; round++) {
        int holder = round % test_size;
        int reader = (holder + 1) % test_size;
        bool all = round >= test_size;
        int written = round * (test_size - 2);
        flavor_context("round %d", round);
        if (test_rank == holder) {
            share(&window, all);
            /* MPI_Win_lock_all may wait for this to lock. */
            CHECK_EQ(read_counter(&window), written);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        if (test_rank == holder) {
            hear(reader, DONE);
            CHECK_EQ(read_counter(&window), written);
            stop_sharing(&window, all);
        } else if (test_rank == reader) {
            await_writers(holder, reader);
            for (int i = 0; i < (round == 0 ? 40 : 2); i++) {
                share(&window, all);
                CHECK_EQ(read_counter(&window), written);
                stop_sharing(&window, all);
            }
            tell(holder, DONE);
        } else {
            write_behind(&window, reader);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    CHECK(test_rank != 0 || *(int *)window.base == 2 * test_size * (test_size - 2));
    window_close(&window);
}

/* Each of two readers lets go only once the other has the lock again. */
FLAVOR_CASE(readers_may_hand_over_while_writers_wait)
{
    struct window window = window_open(flavor, sizeof(int));
    if (test_rank == 0) {
        share(&window, false);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (test_rank == 1) {
        await_writers(0, 1);
    } else if (test_rank > 1) {
        write_behind(&window, 1);
    }
    for (int turn = 0; test_rank < 2 && turn < 30; turn++) {
        if (turn % 2 == test_rank) {
            hear(1 - test_rank, DONE);
            CHECK_EQ(read_counter(&window), 0);
            stop_sharing(&window, false);
            tell(1 - test_rank, READY);
        } else {
            share(&window, false);
            tell(1 - test_rank, DONE);
            hear(1 - test_rank, READY);
        }
    }
    if (test_rank == 0) {
        stop_sharing(&window, false);
    }
    window_close(&window);
}

/* It waits only for a rank that it shares memory with. Any other is locked on first use. */
FLAVOR_CASE(lock_all_does_not_block_the_writer_that_it_waits_for)
{
    struct window window = window_open(flavor, sizeof(int));
    int last = test_size - 1;
    if (test_rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last, 0, window.win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (test_rank == 0) {
        MPI_Request pings[PINGS];
        offer_pings(1, pings);
        MPI_Win_lock_all(0, window.win);
        CHECK_EQ(read_counter(&window),
                 flavor == SHARED || getenv("FERRY_TEST_LOCKS_ARE_MAPPED") != NULL);
        MPI_Win_unlock_all(window.win);
        MPI_Waitall(PINGS, pings, MPI_STATUSES_IGNORE);
    } else if (test_rank == 1) {
        await_blocking_of(0);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win);
        MPI_Put(&test_rank, 1, MPI_INT, 0, at(&window, 0, 0), 1, MPI_INT, window.win);
        MPI_Win_unlock(0, window.win);
        MPI_Win_unlock(last, window.win);
    }
    window_close(&window);
}

static void take_file(const char *name, bool inside_mpi)
{
    for (double deadline = deadline_from_now(); unlink(name) != 0; usleep(200)) {
        check_before(deadline, name);
        if (inside_mpi) {
            progress_for(0.001);
        }
    }
}

/* A reduction runs inside whichever call is waiting. This one is like a loss of the core. */
/* NOLINTNEXTLINE(readability-non-const-parameter): MPI_User_function */
static void doze(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)in, (void)out, (void)count, (void)type;
    CHECK_EQ(close(creat("dozing", 0600)), 0);
    take_file("wake", false);
}

/* Rank 1's turn comes while it dozes. The writer behind it then lets rank 0 past. */
FLAVOR_CASE(a_reader_that_looks_late_keeps_its_turn)
{
    struct window window = window_open(flavor, sizeof(int));
    MPI_Comm pair;
    MPI_Op op;
    MPI_Request reduction;
    int unused;
    MPI_Comm_split(MPI_COMM_WORLD, test_rank < 2, 0, &pair);
    MPI_Op_create(doze, true, &op);
    if (test_rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (test_rank == 0) {
        await_blocking_of(1);
        MPI_Ireduce(&test_rank, NULL, 1, MPI_INT, op, 1, pair, &reduction);
        take_file("dozing", true);
        MPI_Win_unlock(0, window.win);
        tell(2, DONE);
        await_blocking_of(2);
        share(&window, false);
        stop_sharing(&window, false);
        CHECK_EQ(close(creat("wake", 0600)), 0);
        MPI_Wait(&reduction, MPI_STATUS_IGNORE);
    } else if (test_rank == 1) {
        MPI_Request pings[PINGS];
        MPI_Ireduce(&test_rank, &unused, 1, MPI_INT, op, 1, pair, &reduction);
        offer_pings(0, pings);
        share(&window, false);
        CHECK_EQ(read_counter(&window), 0);
        stop_sharing(&window, false);
        MPI_Waitall(PINGS, pings, MPI_STATUSES_IGNORE);
        MPI_Wait(&reduction, MPI_STATUS_IGNORE);
    } else if (test_rank == 2) {
        hear(0, DONE);
        write_behind(&window, 0);
    }
    MPI_Op_free(&op);
    MPI_Comm_free(&pair);
    window_close(&window);
}

static const struct test_case cases[] = {
    TEST_CASE(a_holder_may_wait_for_readers_that_came_after_writers),
    TEST_CASE(readers_may_hand_over_while_writers_wait),
    TEST_CASE(lock_all_does_not_block_the_writer_that_it_waits_for),
    TEST_CASE(a_reader_that_looks_late_keeps_its_turn), TEST_END};

int main(int argc, char **argv)
{
    return test_main(argc, argv, MPI_THREAD_SINGLE, cases);
}
