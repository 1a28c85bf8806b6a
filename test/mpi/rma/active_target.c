/* Fences, and post, start, complete, wait and test, with their assertions. */
#include "cases.h"
#include "window.h"

#include <stdlib.h>

static void put_int(const struct window *window, const int *value, int target, int slot)
{
    MPI_Put(value, 1, MPI_INT, target, at(window, target, slot * sizeof(int)), 1, MPI_INT,
            window->win);
}

/* Each fence ends one epoch and starts the next, while a different rank lags each time. */
FLAVOR_CASE(fences_keep_epochs_apart)
{
    struct window window = window_open(flavor, 2 * sizeof(int));
    const int *mine = window.base;
    int rounds = test_scaled(60);
    MPI_Win_fence(0, window.win);
    for (int round = 1; round <= rounds; round++) {
        put_int(&window, &round, next_rank(), round % 2);
        MPI_Win_fence(0, window.win);
        if (round % test_size == test_rank) {
            progress_for(0.0002);
        }
        CHECK_EQ(mine[round % 2], round);
    }
    window_close(&window);
}

FLAVOR_CASE(fences_honour_assertions)
{
    struct window window = window_open(flavor, sizeof(int));
    int *mine = window.base;
    int target = next_rank();
    int value = test_rank + 10;
    /* Even with no epoch to close, the fence must hold back puts until the target is there. */
    if (test_rank == 1) {
        progress_for(0.01);
    }
    *mine = -1;
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window.win);
    put_int(&window, &value, target, 0);
    MPI_Win_fence(MPI_MODE_NOSTORE | MPI_MODE_NOPUT, window.win);
    int fetched = 0;
    MPI_Get(&fetched, 1, MPI_INT, target, at(&window, target, 0), 1, MPI_INT, window.win);
    MPI_Win_fence(MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOSUCCEED, window.win);
    CHECK_EQ(fetched, value);
    CHECK_EQ(*mine, previous_rank() + 10);
    MPI_Win_fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED, window.win);
    window_close(&window);
}

/* MPI 3.1, 11.5.1: a fence starts an epoch only if operations and another fence follow. */
FLAVOR_CASE(other_epochs_may_follow_a_plain_fence)
{
    struct window window = window_open(flavor, sizeof(int));
    for (enum epoch epoch = 0; epoch < EPOCHS; epoch++) {
        int value = 1 + (int)epoch;
        MPI_Win_fence(0, window.win);
        put_int(&window, &test_size, next_rank(), 0);
        MPI_Win_fence(0, window.win);
        epoch_begin(&window, epoch);
        put_int(&window, &value, next_rank(), 0);
        epoch_end(&window, epoch);
        CHECK_EQ(*(int *)window.base, value);
    }
    window_close(&window);
}

/* Without a barrier between rounds, so posts arrive early and from ranks of later groups. */
FLAVOR_CASE(groups_may_change_every_epoch)
{
    struct window window = window_open(flavor, test_size * sizeof(int));
    int *mine = window.base;
    int *origins = test_alloc(test_size * sizeof(int));
    int *targets = test_alloc(test_size * sizeof(int));
    uint64_t random = test_seed();
    for (int round = 1; round <= test_scaled(60); round++) {
        int origin_count = 0;
        int target_count = 0;
        for (int edge = test_size * test_size - 1; edge >= 0; edge--) {
            bool present = test_random_below(&random, 5) < 2;
            if (present && edge % test_size == test_rank) {
                origins[origin_count++] = edge / test_size;
            }
            if (present && edge / test_size == test_rank) {
                targets[target_count++] = edge % test_size;
            }
        }
        MPI_Group exposed = group_of(origin_count, origins);
        MPI_Group accessed = group_of(target_count, targets);
        MPI_Win_post(exposed, 0, window.win);
        MPI_Win_start(accessed, 0, window.win);
        MPI_Group_free(&exposed);
        MPI_Group_free(&accessed);
        /* Every third epoch is empty, and must be matched all the same. */
        for (int i = 0; round % 3 != 0 && i < target_count; i++) {
            put_int(&window, &round, targets[i], test_rank);
        }
        MPI_Win_complete(window.win);
        for (int done = 0; round % 2 == 0 && !done;) {
            MPI_Win_test(window.win, &done);
        }
        if (round % 2 != 0) {
            MPI_Win_wait(window.win);
        }
        for (int i = 0; i < origin_count; i++) {
            CHECK_EQ(mine[origins[i]], round % 3 != 0 ? round : 0);
            mine[origins[i]] = 0;
        }
    }
    free(origins);
    free(targets);
    window_close(&window);
}

FLAVOR_CASE(access_waits_for_the_post)
{
    struct window window = window_open(flavor, 2 * sizeof(int));
    int *mine = window.base;
    int partner = 1 - test_rank;
    MPI_Group group = group_of(test_rank < 2, &partner);
    if (test_rank == 0) {
        int value = 5;
        int fetched = 0;
        MPI_Win_start(group, 0, window.win);
        put_int(&window, &value, 1, 0);
        MPI_Get(&fetched, 1, MPI_INT, 1, at(&window, 1, sizeof(int)), 1, MPI_INT, window.win);
        MPI_Win_complete(window.win);
        CHECK_EQ(fetched, 6);
    } else if (test_rank == 1) {
        progress_for(0.02);
        CHECK_EQ(mine[0], 0);
        mine[1] = 6;
        MPI_Win_post(group, 0, window.win);
        MPI_Win_wait(window.win);
        CHECK_EQ(mine[0], 5);
    }
    MPI_Group_free(&group);
    window_close(&window);
}

FLAVOR_CASE(test_is_false_until_every_origin_completes)
{
    struct window window = window_open(flavor, test_size * sizeof(int));
    int zero = 0;
    int last = test_size - 1;
    MPI_Group world;
    MPI_Group group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    if (test_rank == 0) {
        int done = 0;
        MPI_Group_excl(world, 1, &zero, &group);
        MPI_Win_post(group, 0, window.win);
        progress_for(0.01);
        MPI_Win_test(window.win, &done);
        CHECK(!done);
        MPI_Send(NULL, 0, MPI_BYTE, last, 0, MPI_COMM_WORLD);
        while (!done) {
            MPI_Win_test(window.win, &done);
        }
        for (int origin = 1; origin < test_size; origin++) {
            CHECK_EQ(((int *)window.base)[origin], origin);
        }
    } else {
        group = group_of(1, &zero);
        MPI_Win_start(group, 0, window.win);
        put_int(&window, &test_rank, 0, test_rank);
        if (test_rank == last) {
            MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        MPI_Win_complete(window.win);
    }
    MPI_Group_free(&group);
    MPI_Group_free(&world);
    window_close(&window);
}

/* Epochs with MPI_MODE_NOCHECK alternate with plain ones, whose posts must still be counted. */
FLAVOR_CASE(post_and_start_honour_assertions)
{
    struct window window = window_open(flavor, sizeof(int));
    int origin = previous_rank();
    int target = next_rank();
    MPI_Group exposed = group_of(1, &origin);
    MPI_Group accessed = group_of(1, &target);
    for (int round = 0; round < 6; round++) {
        int nocheck = round % 2 ? MPI_MODE_NOCHECK : 0;
        int fetched = -1;
        if (test_rank == 1) {
            progress_for(0.002);
        }
        *(int *)window.base = round;
        MPI_Win_post(exposed, nocheck | MPI_MODE_NOPUT, window.win);
        if (nocheck) {
            MPI_Barrier(MPI_COMM_WORLD);
        }
        MPI_Win_start(accessed, nocheck, window.win);
        MPI_Get(&fetched, 1, MPI_INT, target, at(&window, target, 0), 1, MPI_INT, window.win);
        MPI_Win_complete(window.win);
        MPI_Win_wait(window.win);
        CHECK_EQ(fetched, round);
    }
    MPI_Win_post(exposed, MPI_MODE_NOSTORE, window.win);
    MPI_Win_start(accessed, 0, window.win);
    put_int(&window, &test_rank, target, 0);
    MPI_Win_complete(window.win);
    MPI_Win_wait(window.win);
    CHECK_EQ(*(int *)window.base, origin);
    MPI_Group_free(&exposed);
    MPI_Group_free(&accessed);
    window_close(&window);
}

const struct test_case active_target[] = {TEST_CASE(fences_keep_epochs_apart),
                                          TEST_CASE(fences_honour_assertions),
                                          TEST_CASE(other_epochs_may_follow_a_plain_fence),
                                          TEST_CASE(groups_may_change_every_epoch),
                                          TEST_CASE(access_waits_for_the_post),
                                          TEST_CASE(test_is_false_until_every_origin_completes),
                                          TEST_CASE(post_and_start_honour_assertions),
                                          TEST_END};
