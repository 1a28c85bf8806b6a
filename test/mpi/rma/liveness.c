/* Passive-target operations complete whatever the target is doing. */
#include "cases.h"
#include "window.h"

#include <stdlib.h>
#include <unistd.h>

/* The target has never used the window. */
FLAVOR_CASE(lock_all_is_granted_from_a_barrier)
{
    struct window window = window_open(flavor, sizeof(int));
    if (test_rank == 0) {
        MPI_Win_lock_all(0, window.win);
        for (int target = 0; target < test_size; target++) {
            MPI_Put(&test_size, 1, MPI_INT, target, at(&window, target, 0), 1, MPI_INT, window.win);
        }
        MPI_Win_unlock_all(window.win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(*(int *)window.base, test_size);
    window_close(&window);
}

FLAVOR_CASE(accumulates_up_to_4_mib_reach_a_target_in_a_barrier)
{
    enum {
        MOST = (4 << 20) / sizeof(int)
    };
    struct window window = window_open(flavor, test_rank == 1 ? MOST * sizeof(int) : 0);
    int *values = test_alloc(MOST * sizeof(int));
    int *sums = window.base;
    for (int i = 0; test_rank == 0 && i < MOST; i++) {
        values[i] = i + 1;
    }
    for (int count = 0; count <= MOST; count = count == 0 ? 1 : 2 * count) {
        flavor_context("%d ints", count);
        if (test_rank == 0) {
            MPI_Win_lock(count % 3 == 1 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 1, 0, window.win);
            MPI_Accumulate(values, count, MPI_INT, 1, at(&window, 1, 0), count, MPI_INT, MPI_SUM,
                           window.win);
            MPI_Win_unlock(1, window.win);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        for (int i = 0; test_rank == 1 && i <= count && i < MOST; i++) {
            if (sums[i] != (i < count ? i + 1 : 0)) {
                FAIL("int %d is %d", i, sums[i]);
            }
            sums[i] = 0;
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    free(values);
    window_close(&window);
}

struct board {
    int64_t put, sum, counter, swapped;
    double real;
    int64_t finished;
};

#define FIELD(window, target, member) at(window, target, offsetof(struct board, member))

/* Every kind of small operation under every kind of lock. The last one sets `finished`. */
static void work_on(const struct window *window, int target, bool may_exclude)
{
    MPI_Win win = window->win;
    int64_t zero = 0;
    int64_t seven = 7;
    int64_t old[3] = {-1, -1, -1};
    double half = 0.5;
    MPI_Win_lock(may_exclude ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, target, 0, win);
    MPI_Put(&seven, 1, MPI_INT64_T, target, FIELD(window, target, put), 1, MPI_INT64_T, win);
    MPI_Accumulate(&seven, 1, MPI_INT64_T, target, FIELD(window, target, sum), 1, MPI_INT64_T,
                   MPI_SUM, win);
    MPI_Win_unlock(target, win);
    MPI_Win_lock_all(0, win);
    MPI_Get(&old[0], 1, MPI_INT64_T, target, FIELD(window, target, put), 1, MPI_INT64_T, win);
    MPI_Fetch_and_op(&seven, &old[1], MPI_INT64_T, target, FIELD(window, target, counter), MPI_SUM,
                     win);
    MPI_Compare_and_swap(&seven, &zero, &old[2], MPI_INT64_T, target,
                         FIELD(window, target, swapped), win);
    MPI_Accumulate(&half, 1, MPI_DOUBLE, target, FIELD(window, target, real), 1, MPI_DOUBLE,
                   MPI_SUM, win);
    MPI_Win_flush(target, win);
    CHECK(old[0] == 7 && old[1] == 0 && old[2] == 0);
    MPI_Win_unlock_all(win);
    MPI_Win_lock(MPI_LOCK_SHARED, target, 0, win);
    MPI_Accumulate(&seven, 1, MPI_INT64_T, target, FIELD(window, target, finished), 1, MPI_INT64_T,
                   MPI_REPLACE, win);
    MPI_Win_unlock(target, win);
}

static bool is_finished(const struct window *window)
{
    return __atomic_load_n(&((struct board *)window->base)->finished, __ATOMIC_ACQUIRE) != 0;
}

static void check_board(const struct window *window)
{
    struct board expected = {7, 7, 7, 7, 0.5, 7};
    CHECK_BYTES(window->base, &expected, sizeof(expected));
}

enum blocking_call {
    IN_RECV,
    IN_SSEND,
    IN_PROBE,
    IN_ALLREDUCE,
    IN_ANOTHER_FENCE,
    IN_COMM_DUP,
    BLOCKING_CALLS
};

/* Rank 1 cannot leave the call until rank 0 has made it too. */
static void meet_in(enum blocking_call call, MPI_Win other)
{
    int value = 0;
    MPI_Comm comm;
    if (call == IN_ALLREDUCE) {
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    } else if (call == IN_ANOTHER_FENCE) {
        MPI_Win_fence(0, other);
    } else if (call == IN_COMM_DUP) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        MPI_Comm_free(&comm);
    } else if (test_rank == (call == IN_SSEND)) {
        MPI_Ssend(&value, 1, MPI_INT, 1 - test_rank, 0, MPI_COMM_WORLD);
    } else if (test_rank < 2) {
        if (call == IN_PROBE) {
            MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        MPI_Recv(&value, 1, MPI_INT, 1 - test_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

FLAVOR_CASE(a_target_serves_from_any_blocking_call)
{
    struct window other = window_open(flavor, 1);
    struct window window = window_open(flavor, sizeof(struct board));
    for (enum blocking_call call = 0; call < BLOCKING_CALLS; call++) {
        flavor_context("call %d", call);
        *(struct board *)window.base = (struct board){0};
        MPI_Barrier(MPI_COMM_WORLD);
        if (test_rank == 0) {
            work_on(&window, 1, true);
        }
        meet_in(call, other.win);
        if (test_rank == 1) {
            check_board(&window);
        }
    }
    window_close(&window);
    window_close(&other);
}

/* MPI 3.1, 11.2.5: this is why MPI_Win_free may not return before all ranks have called it. */
static void a_target_serves_from_win_free(void)
{
    struct board board = {0};
    struct window window = {.base = &board, .starts = test_alloc(test_size * sizeof(MPI_Aint))};
    MPI_Win_create(&board, sizeof(board), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.win);
    check_served_by_ferry(window.win);
    if (test_rank == 0) {
        progress_for(0.01);
        work_on(&window, 1, true);
    }
    MPI_Win_free(&window.win);
    if (test_rank == 1) {
        check_board(&window);
    }
    free(window.starts);
}

enum poll {
    BY_IPROBE,
    BY_LOCKING,
    BY_SYNC,
    BY_FLUSH,
    BY_FETCH,
    POLLS
};

static void poll_until_finished(const struct window *window, enum poll poll)
{
    int found;
    int64_t value;
    if (poll >= BY_SYNC) {
        MPI_Win_lock(MPI_LOCK_SHARED, test_rank, 0, window->win);
    }
    for (double deadline = deadline_from_now(); !is_finished(window);) {
        if (poll == BY_IPROBE) {
            MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        } else if (poll == BY_LOCKING) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, test_rank, 0, window->win);
            MPI_Win_unlock(test_rank, window->win);
        } else if (poll == BY_SYNC) {
            MPI_Win_sync(window->win);
        } else if (poll == BY_FLUSH) {
            MPI_Win_flush_all(window->win);
        } else {
            MPI_Fetch_and_op(NULL, &value, MPI_INT64_T, test_rank,
                             FIELD(window, test_rank, finished), MPI_NO_OP, window->win);
            MPI_Win_flush_local(test_rank, window->win);
        }
        check_before(deadline, "the origin, while polling");
    }
    if (poll >= BY_SYNC) {
        MPI_Win_unlock(test_rank, window->win);
    }
}

/* None of these calls has anything of its own to wait for. */
FLAVOR_CASE(a_target_serves_while_it_polls_its_own_window)
{
    struct window window = window_open(flavor, sizeof(struct board));
    for (enum poll poll = 0; poll < POLLS; poll++) {
        flavor_context("poll %d", poll);
        *(struct board *)window.base = (struct board){0};
        MPI_Barrier(MPI_COMM_WORLD);
        if (test_rank == 0) {
            work_on(&window, 1, poll < BY_SYNC);
        } else if (test_rank == 1) {
            poll_until_finished(&window, poll);
            check_board(&window);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    window_close(&window);
}

/* All ranks but 0 stay outside MPI from the window's creation until rank 0 has finished with it.
 * Whether this is promised depends on the transports, so these cases run by name. */
static void work_on_sleepers(enum flavor flavor)
{
    struct window window = window_open(flavor, sizeof(struct board));
    MPI_Barrier(MPI_COMM_WORLD);
    if (test_rank == 0) {
        progress_for(0.05);
        for (int target = 1; target < test_size; target++) {
            work_on(&window, target, true);
        }
    } else {
        for (double deadline = deadline_from_now(); !is_finished(&window); usleep(1000)) {
            check_before(deadline, "the origin, outside MPI");
        }
        check_board(&window);
    }
    window_close(&window);
}

static void an_allocated_target_may_sleep(void)
{
    work_on_sleepers(ALLOCATED);
}

static void a_shared_target_may_sleep(void)
{
    work_on_sleepers(SHARED);
}

static void a_created_target_may_sleep(void)
{
    work_on_sleepers(CREATED);
}

static void a_dynamic_target_may_sleep(void)
{
    work_on_sleepers(DYNAMIC);
}

const struct test_case liveness[] = {TEST_CASE(lock_all_is_granted_from_a_barrier),
                                     TEST_CASE(accumulates_up_to_4_mib_reach_a_target_in_a_barrier),
                                     TEST_CASE(a_target_serves_from_any_blocking_call),
                                     TEST_CASE(a_target_serves_from_win_free),
                                     TEST_CASE(a_target_serves_while_it_polls_its_own_window),
                                     TEST_CASE_BY_NAME(an_allocated_target_may_sleep),
                                     TEST_CASE_BY_NAME(a_shared_target_may_sleep),
                                     TEST_CASE_BY_NAME(a_created_target_may_sleep),
                                     TEST_CASE_BY_NAME(a_dynamic_target_may_sleep),
                                     TEST_END};
