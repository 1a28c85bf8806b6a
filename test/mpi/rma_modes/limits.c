/* Windows at their limits: of memory, and of a program's manners. rma-modes.suite runs these. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness/harness.h"

enum {
    WORDS = 1 << 16,
    MIB = 1 << 20
};

static double exposed[WORDS];
static double local[2 * WORDS];

static MPI_Win expose(void)
{
    MPI_Win win;
    MPI_Win_create(exposed, sizeof(exposed), sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    return win;
}

static long long resident_bytes(void)
{
    char text[128];
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file != NULL && fgets(text, sizeof(text), file) != NULL);
    fclose(file);
    char *second;
    strtoll(text, &second, 10);
    return strtoll(second, NULL, 10) * sysconf(_SC_PAGESIZE);
}

/* Kept one by one, these operations would take some 200 MiB. The pause lets them pile up. */
static void a_flood_without_a_flush_takes_bounded_memory(void)
{
    const int operations = 400000;
    const double one = 1;
    MPI_Win win = expose();
    MPI_Win_lock_all(0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (test_rank == 0) {
        long long before = resident_bytes();
        for (int i = 0; i < operations; i++) {
            MPI_Accumulate(&one, 1, MPI_DOUBLE, 1, 0, 1, MPI_DOUBLE, MPI_SUM, win);
            MPI_Get(&local[i % WORDS], 1, MPI_DOUBLE, 1, 1, 1, MPI_DOUBLE, win);
        }
        CHECK_LE(resident_bytes() - before, 48 * MIB);
    } else {
        sleep(1);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    CHECK(test_rank != 1 || exposed[0] == operations);
}

static void impossible_sizes_fail_on_every_rank(void)
{
    void *base;
    MPI_Win win;
    MPI_Aint size = test_rank == 1 ? (MPI_Aint)1 << 62 : 8;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Win_allocate(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_WIN);
    CHECK_CLASS(MPI_Win_allocate_shared(PTRDIFF_MAX, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win),
                MPI_ERR_RMA_SHARED);
    win = expose();
    MPI_Win_free(&win);
}

static void counts_may_not_overflow(void)
{
    MPI_Datatype large;
    MPI_Datatype huge;
    MPI_Type_contiguous(1 << 30, MPI_DOUBLE, &large);
    MPI_Type_contiguous(1 << 10, large, &huge);
    MPI_Type_commit(&huge);
    MPI_Win win = expose();
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
    CHECK_CLASS(MPI_Put(local, 1 << 21, huge, 1, 0, 1 << 21, huge, win), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Put(local, 1, huge, 1, 0, 1, huge, win), MPI_ERR_RMA_RANGE);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_Type_free(&huge);
    MPI_Type_free(&large);
}

/* Outside the harness's cases, which end in a barrier that rank 1 could not reach. */
static void finalize_while_a_lock_is_awaited(void)
{
    MPI_Win win = expose();
    if (test_rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (test_rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Win_unlock(1, win);
    }
    MPI_Finalize();
    exit(EXIT_SUCCESS);
}

static void finalize_amid_large_transfers(void)
{
    MPI_Win win = expose();
    if (test_rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Put(local, WORDS / 2, MPI_DOUBLE, 1, 0, WORDS / 2, MPI_DOUBLE, win);
        MPI_Get(local + WORDS, WORDS / 2, MPI_DOUBLE, 1, WORDS / 2, WORDS / 2, MPI_DOUBLE, win);
    }
    MPI_Finalize();
    exit(EXIT_SUCCESS);
}

static void both_ranks_start_and_neither_posts(void)
{
    MPI_Win win = expose();
    MPI_Group everyone;
    MPI_Group other;
    MPI_Win_set_name(win, "halo");
    MPI_Win_get_group(win, &everyone);
    MPI_Group_excl(everyone, 1, &test_rank, &other);
    MPI_Win_start(other, 0, win);
    FAIL("MPI_Win_start returned");
}

/* Rank 1 holds the lock on rank 0, which the later ranks then ask for. Nobody else waits. */
static void a_lock_is_kept_from_a_queue(void)
{
    MPI_Win win = expose();
    if (test_rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (test_rank > 1) {
        MPI_Win_lock(test_rank == 2 ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, win);
        FAIL("MPI_Win_lock returned");
    }
    for (;; usleep(1000)) {
        MPI_Win_sync(win);
    }
}

static int count_segments(void)
{
    char line[512];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps != NULL);
    while (fgets(line, sizeof(line), maps) != NULL) {
        count += strstr(line, "/SYSV") != NULL;
    }
    fclose(maps);
    return count;
}

/* Linux allows 4,096 segments, and the host's hooks read through all mappings for each shmdt. */
static void keep_small_windows(MPI_Comm comm, int flavor, int count)
{
    MPI_Win *wins = test_alloc(count * sizeof(MPI_Win));
    int **bases = test_alloc(count * sizeof(*bases));
    int rank;
    int size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    int before = count_segments();
    for (int i = 0; i < count; i++) {
        if (flavor == MPI_WIN_FLAVOR_CREATE) {
            bases[i] = (int *)&exposed[i];
            MPI_Win_create(bases[i], sizeof(int), 1, MPI_INFO_NULL, comm, &wins[i]);
        } else {
            (flavor == MPI_WIN_FLAVOR_SHARED ? MPI_Win_allocate_shared : MPI_Win_allocate)(
                sizeof(int), 1, MPI_INFO_NULL, comm, &bases[i], &wins[i]);
        }
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, (rank + 1) % size, 0, wins[i]);
        MPI_Put(&i, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, wins[i]);
        MPI_Win_unlock((rank + 1) % size, wins[i]);
    }
    CHECK_LE(count_segments() - before, count / 100);

    /* These make UCX allocate segments of its own. */
    char *messages = test_alloc(2 * (size_t)test_size * 12000);
    for (int round = 0; round < 40; round++) {
        MPI_Alltoall(messages, 12000, MPI_BYTE, messages + (size_t)test_size * 12000, 12000,
                     MPI_BYTE, MPI_COMM_WORLD);
    }
    free(messages);
    int most = count_segments();
    for (int i = 0; i < count; i++) {
        CHECK_EQ(*bases[i], i);
        MPI_Win_free(&wins[i]);
    }
    CHECK_LE(count_segments(), most - 1);
    free(bases);
    free(wins);
}

static void thousands_of_shared_windows_fit(void)
{
    keep_small_windows(MPI_COMM_WORLD, MPI_WIN_FLAVOR_SHARED, 5000);
}

static void each_pair_may_keep_thousands_of_windows(void)
{
    MPI_Comm pair;
    MPI_Comm_split(MPI_COMM_WORLD, test_rank / 2, 0, &pair);
    keep_small_windows(pair, MPI_WIN_FLAVOR_ALLOCATE, 2500);
    keep_small_windows(pair, MPI_WIN_FLAVOR_CREATE, 2500);
    MPI_Comm_free(&pair);
}

static const struct test_case cases[] = {TEST_CASE(a_flood_without_a_flush_takes_bounded_memory),
                                         TEST_CASE(counts_may_not_overflow),
                                         TEST_CASE_BY_NAME(impossible_sizes_fail_on_every_rank),
                                         TEST_CASE_BY_NAME(finalize_while_a_lock_is_awaited),
                                         TEST_CASE_BY_NAME(finalize_amid_large_transfers),
                                         TEST_CASE_BY_NAME(both_ranks_start_and_neither_posts),
                                         TEST_CASE_BY_NAME(a_lock_is_kept_from_a_queue),
                                         TEST_CASE_BY_NAME(thousands_of_shared_windows_fit),
                                         TEST_CASE_BY_NAME(each_pair_may_keep_thousands_of_windows),
                                         TEST_END};

int main(int argc, char **argv)
{
    return test_main(argc, argv, MPI_THREAD_SINGLE, cases);
}
