/* Passive-target epochs: exclusion, sharing, fairness and the flushes. */
#include "cases.h"
#include "window.h"

#include <stdlib.h>
#include <string.h>

enum hold {
    EXCLUSIVELY,
    SHARING,
    ALL_RANKS
};

static void acquire(const struct window *window, enum hold hold, int target)
{
    if (hold == ALL_RANKS) {
        MPI_Win_lock_all(0, window->win);
    } else {
        MPI_Win_lock(hold == SHARING ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0,
                     window->win);
    }
}

static void release(const struct window *window, enum hold hold, int target)
{
    if (hold == ALL_RANKS) {
        MPI_Win_unlock_all(window->win);
    } else {
        MPI_Win_unlock(target, window->win);
    }
}

static int read_int(const struct window *window, int target, int slot)
{
    int value;
    MPI_Get(&value, 1, MPI_INT, target, at(window, target, slot * sizeof(int)), 1, MPI_INT,
            window->win);
    MPI_Win_flush(target, window->win);
    return value;
}

static void write_int(const struct window *window, int target, int slot, int value)
{
    MPI_Put(&value, 1, MPI_INT, target, at(window, target, slot * sizeof(int)), 1, MPI_INT,
            window->win);
    MPI_Win_flush(target, window->win);
}

/* Writers step two counters one after the other, and nobody may see them differ. The owner
 * uses loads and stores, which its lock must protect as well. */
FLAVOR_CASE(an_exclusive_lock_excludes_everyone)
{
    struct window window = window_open(flavor, 2 * sizeof(int));
    int *mine = window.base;
    int rounds = 3 * test_scaled(40);
    for (int round = 0; round < rounds; round++) {
        enum hold hold = (round + test_rank) % 3;
        acquire(&window, hold, 0);
        int first = test_rank == 0 ? mine[0] : read_int(&window, 0, 0);
        if (hold == EXCLUSIVELY && test_rank == 0) {
            mine[0]++;
            progress_for(0.00005);
            mine[1]++;
        } else if (hold == EXCLUSIVELY) {
            write_int(&window, 0, 0, first + 1);
            write_int(&window, 0, 1, read_int(&window, 0, 1) + 1);
        } else {
            progress_for(0.00002);
            CHECK_EQ(read_int(&window, 0, 1), first);
        }
        release(&window, hold, 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(mine[0], test_rank == 0 ? rounds / 3 * test_size : 0);
    CHECK_EQ(mine[1], mine[0]);
    window_close(&window);
}

/* With no flush inside, so that a lock that is taken lazily is covered too. */
FLAVOR_CASE(whole_epochs_are_atomic)
{
    enum {
        INTS = 5000
    };
    struct window window = window_open(flavor, INTS * sizeof(int));
    static int values[INTS];
    int target = test_size - 1;
    for (int round = 0; round < test_scaled(20); round++) {
        for (int i = 0; i < INTS; i++) {
            values[i] = round * test_size + test_rank;
        }
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window.win);
        MPI_Put(values, INTS - 1, MPI_INT, target, at(&window, target, sizeof(int)), INTS - 1,
                MPI_INT, window.win);
        MPI_Put(values, 1, MPI_INT, target, at(&window, target, 0), 1, MPI_INT, window.win);
        MPI_Win_unlock(target, window.win);
        MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window.win);
        MPI_Get(values, INTS, MPI_INT, target, at(&window, target, 0), INTS, MPI_INT, window.win);
        MPI_Win_unlock(target, window.win);
        for (int i = 1; i < INTS; i++) {
            CHECK_EQ(values[i], values[0]);
        }
    }
    window_close(&window);
}

/* A barrier inside the epochs passes only if all the locks are held at once. */
FLAVOR_CASE(compatible_locks_are_held_together)
{
    struct window window = window_open(flavor, sizeof(int));
    enum hold hold = test_rank % 2 ? SHARING : ALL_RANKS;
    acquire(&window, hold, 0);
    CHECK_EQ(read_int(&window, 0, 0), 0);
    MPI_Barrier(MPI_COMM_WORLD);
    release(&window, hold, 0);
    MPI_Barrier(MPI_COMM_WORLD);

    acquire(&window, EXCLUSIVELY, next_rank());
    write_int(&window, next_rank(), 0, test_rank + 1);
    MPI_Barrier(MPI_COMM_WORLD);
    release(&window, EXCLUSIVELY, next_rank());
    CHECK_EQ(*(int *)window.base, previous_rank() + 1);
    window_close(&window);
}

FLAVOR_CASE(one_origin_may_lock_many_targets)
{
    struct window window = window_open(flavor, sizeof(int));
    for (int target = 0; target < test_size; target++) {
        acquire(&window, EXCLUSIVELY, target);
        write_int(&window, target, 0, read_int(&window, target, 0) + 1);
    }
    for (int target = test_size - 1; target >= 0; target--) {
        release(&window, EXCLUSIVELY, target);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(*(int *)window.base, test_size);
    window_close(&window);
}

/* The last rank wants the lock once. The others hold it for milliseconds, each for a different
 * time, and take it again at once, so it is never free unless they are made to wait. */
static void outlast_the_others(enum flavor flavor, enum hold theirs, enum hold mine)
{
    enum {
        STARTED,
        SERVED
    };
    struct window window = window_open(flavor, 2 * sizeof(int));
    int latecomer = test_size - 1;
    if (test_rank == latecomer) {
        for (int i = 0; i < latecomer; i++) {
            MPI_Recv(NULL, 0, MPI_BYTE, i, STARTED, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        acquire(&window, mine, 0);
        write_int(&window, 0, SERVED, 1);
        release(&window, mine, 0);
    }
    for (int turns = 0, served = 0; test_rank != latecomer && !served; turns++) {
        acquire(&window, theirs, 0);
        served = read_int(&window, 0, SERVED);
        if (turns == 0) {
            MPI_Send(NULL, 0, MPI_BYTE, latecomer, STARTED, MPI_COMM_WORLD);
        }
        progress_for(served ? 0 : 0.003 + 0.0007 * test_rank);
        release(&window, theirs, 0);
        if (turns == 500) {
            FAIL("rank %d is starved: this rank took the lock %d times meanwhile", latecomer,
                 turns);
        }
    }
    window_close(&window);
}

FLAVOR_CASE(readers_do_not_starve_a_writer)
{
    outlast_the_others(flavor, SHARING, EXCLUSIVELY);
    outlast_the_others(flavor, ALL_RANKS, EXCLUSIVELY);
}

FLAVOR_CASE(writers_starve_nobody)
{
    outlast_the_others(flavor, EXCLUSIVELY, EXCLUSIVELY);
    outlast_the_others(flavor, EXCLUSIVELY, SHARING);
    outlast_the_others(flavor, EXCLUSIVELY, ALL_RANKS);
}

/* An unchecked lock must leave the real one as it found it. */
FLAVOR_CASE(locks_honour_nocheck)
{
    struct window window = window_open(flavor, sizeof(int));
    int target = next_rank();
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, MPI_MODE_NOCHECK, window.win);
    write_int(&window, target, 0, 1);
    MPI_Win_unlock(target, window.win);
    MPI_Win_lock(MPI_LOCK_SHARED, target, MPI_MODE_NOCHECK, window.win);
    CHECK_EQ(read_int(&window, target, 0), 1);
    MPI_Win_unlock(target, window.win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window.win);
    write_int(&window, target, 0, 2);
    epoch_end(&window, LOCK_ALL);
    acquire(&window, EXCLUSIVELY, 0);
    write_int(&window, 0, 0, read_int(&window, 0, 0) + 1);
    release(&window, EXCLUSIVELY, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(*(int *)window.base, test_rank == 0 ? 2 + test_size : 2);
    window_close(&window);
}

static void flush(const struct window *window, int target, bool local, bool all)
{
    if (all) {
        (local ? MPI_Win_flush_local_all : MPI_Win_flush_all)(window->win);
    } else {
        (local ? MPI_Win_flush_local : MPI_Win_flush)(target, window->win);
    }
}

/* After a local flush the buffer is free, and after a full one the target has the data. */
FLAVOR_CASE(flushes_complete_what_they_promise)
{
    int sizes[] = {8, 3000, 10000 + test_scaled(300000)};
    int most = sizes[COUNT_OF(sizes) - 1];
    struct window window = window_open(flavor, most);
    char *local = test_alloc(most);
    int target = next_rank();
    MPI_Aint start = at(&window, target, 0);
    MPI_Win_lock_all(0, window.win);
    for (size_t round = 0; round < 4 * COUNT_OF(sizes); round++) {
        int bytes = sizes[round / 4];
        bool all = round % 2;
        flavor_context("round %zu", round);
        test_fill(local, bytes, round);
        if (round % 4 < 2) {
            MPI_Put(local, bytes, MPI_BYTE, target, start, bytes, MPI_BYTE, window.win);
        } else {
            MPI_Accumulate(local, bytes, MPI_BYTE, target, start, bytes, MPI_BYTE, MPI_REPLACE,
                           window.win);
        }
        flush(&window, target, true, all);
        memset(local, 0, bytes);
        flush(&window, target, false, all);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_sync(window.win);
        CHECK_FILLED(window.base, bytes, round);
        MPI_Get(local, bytes, MPI_BYTE, target, start, bytes, MPI_BYTE, window.win);
        flush(&window, target, true, all);
        CHECK_FILLED(local, bytes, round);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Win_unlock_all(window.win);
    free(local);
    window_close(&window);
}

/* Rank 0 writes to the last rank and tells rank 1, which reads at once. */
FLAVOR_CASE(a_flushed_write_is_seen_by_a_third_rank)
{
    enum {
        BYTES = 100000
    };
    struct window window = window_open(flavor, BYTES);
    static char local[BYTES];
    int owner = test_size - 1;
    MPI_Aint start = at(&window, owner, 0);
    MPI_Win_lock_all(0, window.win);
    for (int round = 0; test_rank < 2 && round < test_scaled(20); round++) {
        int bytes = round % 2 ? 16 : BYTES;
        if (test_rank == 0) {
            test_fill(local, bytes, round);
            MPI_Put(local, bytes, MPI_BYTE, owner, start, bytes, MPI_BYTE, window.win);
            MPI_Win_flush(owner, window.win);
            MPI_Send(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
            MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else {
            MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Get(local, bytes, MPI_BYTE, owner, start, bytes, MPI_BYTE, window.win);
            MPI_Win_flush_local(owner, window.win);
            CHECK_FILLED(local, bytes, round);
            MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        }
    }
    MPI_Win_unlock_all(window.win);
    window_close(&window);
}

const struct test_case locks[] = {TEST_CASE(an_exclusive_lock_excludes_everyone),
                                  TEST_CASE(whole_epochs_are_atomic),
                                  TEST_CASE(compatible_locks_are_held_together),
                                  TEST_CASE(one_origin_may_lock_many_targets),
                                  TEST_CASE(readers_do_not_starve_a_writer),
                                  TEST_CASE(writers_starve_nobody),
                                  TEST_CASE(locks_honour_nocheck),
                                  TEST_CASE(flushes_complete_what_they_promise),
                                  TEST_CASE(a_flushed_write_is_seen_by_a_third_rank),
                                  TEST_END};
