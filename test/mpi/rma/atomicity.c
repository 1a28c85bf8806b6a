/* Accumulates from one origin keep their order, and those of all origins are atomic by element.
 * The owner takes part, and a job with mixed transports brings every path to the same memory. */
#include "cases.h"
#include "window.h"

#include <complex.h>
#include <stdlib.h>

/* Small, large and strided calls are likely to travel by different means. */
FLAVOR_CASE(accumulates_keep_their_order)
{
    enum {
        STEPS = 48
    };
    int most = 1100 + test_scaled(19000);
    int counts[] = {most, 1, 700, 2, 1, most, 30};
    struct window window = window_open(flavor, 2 * most * sizeof(int64_t));
    int64_t *values = test_alloc((most + STEPS) * sizeof(int64_t));
    int64_t *wide = test_alloc(most * sizeof(int64_t));
    int64_t seen[STEPS];
    for (int i = 0; i < most + STEPS; i++) {
        values[i] = i + 1;
    }
    int target = next_rank();
    MPI_Aint start = at(&window, target, 0);
    epoch_begin(&window, LOCK_EACH);
    for (int step = 0; step < STEPS; step++) {
        int count = counts[step % COUNT_OF(counts)];
        MPI_Datatype layout;
        MPI_Type_vector(count, 1, step % 5 == 2 ? 2 : 1, MPI_INT64_T, &layout);
        MPI_Type_commit(&layout);
        MPI_Accumulate(&values[step], count, MPI_INT64_T, target, start, 1, layout, MPI_REPLACE,
                       window.win);
        MPI_Type_free(&layout);
        if (step == STEPS / 2) {
            MPI_Get_accumulate(NULL, 0, MPI_INT64_T, wide, most, MPI_INT64_T, target, start, most,
                               MPI_INT64_T, MPI_NO_OP, window.win);
        } else if (step % 3 != 0) {
            MPI_Fetch_and_op(&values[step], &seen[step], MPI_INT64_T, target, start,
                             step % 3 == 1 ? MPI_NO_OP : MPI_REPLACE, window.win);
        }
    }
    epoch_end(&window, LOCK_EACH);
    for (int step = 0; step < STEPS; step++) {
        CHECK(step % 3 == 0 || seen[step] == step + 1);
    }
    CHECK_EQ(wide[0], STEPS / 2 + 1);
    CHECK_EQ(*(int64_t *)window.base, STEPS);
    free(values);
    free(wide);
    window_close(&window);
}

static void check_each_drawn_once(const int *tickets, int count)
{
    int total = count * test_size;
    int *all = test_alloc(total * sizeof(int));
    bool *drawn = test_alloc(total);
    MPI_Allgather(tickets, count, MPI_INT, all, count, MPI_INT, MPI_COMM_WORLD);
    for (int i = 0; i < total; i++) {
        CHECK(all[i] >= 0 && all[i] < total && !drawn[all[i]]);
        drawn[all[i]] = true;
    }
    free(all);
    free(drawn);
}

/* The counters are neighbours, so an update that is wider than its element spoils another. */
FLAVOR_CASE(counters_hand_out_each_ticket_once)
{
    struct counters {
        double real;
        int64_t wide;
        int32_t middle;
        uint16_t narrow;
        uint8_t bytes[2];
    };
    int count = test_scaled(400);
    struct window window = window_open(flavor, sizeof(struct counters));
    struct counters *old = test_alloc(count * sizeof(*old));
    const struct counters one = {1, 1, 1, 1, {1, 1}};
    MPI_Win_lock_all(0, window.win);
    for (int i = 0; i < count; i++) {
#define DRAW(member, type)                                                                         \
    MPI_Fetch_and_op(&one.member, &old[i].member, type, 0,                                         \
                     at(&window, 0, offsetof(struct counters, member)), MPI_SUM, window.win)
        DRAW(real, MPI_DOUBLE);
        DRAW(wide, MPI_INT64_T);
        DRAW(middle, MPI_INT32_T);
        DRAW(narrow, MPI_UINT16_T);
        DRAW(bytes[0], MPI_UINT8_T);
        if (i % 16 == 0) {
            MPI_Win_flush(0, window.win);
        }
    }
    epoch_end(&window, LOCK_ALL);
    int *tickets = test_alloc(count * sizeof(int));
    for (int kind = 0; kind < 4; kind++) {
        flavor_context("counter %d", kind);
        for (int i = 0; i < count; i++) {
            int members[] = {(int)old[i].real, (int)old[i].wide, old[i].middle, old[i].narrow};
            tickets[i] = members[kind];
            CHECK(i == 0 || tickets[i] > tickets[i - 1]);
        }
        check_each_drawn_once(tickets, count);
    }
    const struct counters *mine = window.base;
    CHECK_EQ(mine->bytes[0], test_rank == 0 ? count * test_size % 256 : 0);
    CHECK_EQ(mine->bytes[1], 0);
    free(tickets);
    free(old);
    window_close(&window);
}

FLAVOR_CASE(compare_and_swap_has_one_winner)
{
    int count = test_scaled(60);
    struct window window = window_open(flavor, sizeof(int));
    int *tickets = test_alloc(count * sizeof(int));
    int owner = test_size - 1;
    MPI_Win_lock_all(0, window.win);
    for (int won = 0, guess = 0; won < count;) {
        int next = guess + 1;
        int old;
        MPI_Compare_and_swap(&next, &guess, &old, MPI_INT, owner, at(&window, owner, 0),
                             window.win);
        MPI_Win_flush_local(owner, window.win);
        if (old == guess) {
            tickets[won++] = old++;
        }
        guess = old;
    }
    epoch_end(&window, LOCK_ALL);
    check_each_drawn_once(tickets, count);
    free(tickets);
    window_close(&window);
}

/* Everyone keeps going until all have done their share, so that fast paths overlap slow ones. */
struct contest {
    int least;
    int rounds;
    MPI_Request all_done;
};

static bool contest_goes_on(struct contest *contest)
{
    int over = 0;
    if (contest->rounds == contest->least) {
        MPI_Ibarrier(MPI_COMM_WORLD, &contest->all_done);
    }
    if (contest->rounds >= contest->least) {
        MPI_Test(&contest->all_done, &over, MPI_STATUS_IGNORE);
    }
    contest->rounds += !over;
    return !over;
}

FLAVOR_CASE(bulk_and_single_updates_lose_nothing)
{
    enum {
        INTS = 1024,
        SINGLES = 8
    };
    struct window window = window_open(flavor, INTS * sizeof(int32_t));
    int32_t ones[INTS];
    int32_t old[INTS];
    int32_t added[INTS] = {0};
    for (int i = 0; i < INTS; i++) {
        ones[i] = 1;
    }
    MPI_Datatype evens;
    MPI_Type_vector(INTS / 2, 1, 2, MPI_INT32_T, &evens);
    MPI_Type_commit(&evens);
    MPI_Aint start = at(&window, 0, 0);
    MPI_Win win = window.win;
    MPI_Win_lock_all(0, win);
    for (struct contest contest = {.least = test_scaled(150)}; contest_goes_on(&contest);) {
        int turn = (contest.rounds + test_rank) % 4;
        if (turn == 0) {
            MPI_Accumulate(ones, INTS, MPI_INT32_T, 0, start, INTS, MPI_INT32_T, MPI_SUM, win);
        } else if (turn == 1) {
            MPI_Get_accumulate(ones, INTS / 2, MPI_INT32_T, old, INTS / 2, MPI_INT32_T, 0, start, 1,
                               evens, MPI_SUM, win);
        }
        for (int i = 0; turn < 2 && i < INTS; i += turn + 1) {
            added[i]++;
        }
        for (int i = 0; turn >= 2 && i < INTS; i += INTS / SINGLES) {
            MPI_Aint place = at(&window, 0, i * sizeof(int32_t));
            if (turn == 2) {
                MPI_Fetch_and_op(ones, &old[i], MPI_INT32_T, 0, place, MPI_SUM, win);
            } else {
                MPI_Accumulate(ones, 1, MPI_INT32_T, 0, place, 1, MPI_INT32_T, MPI_SUM, win);
            }
            added[i]++;
        }
        MPI_Win_flush_local(0, win);
    }
    epoch_end(&window, LOCK_ALL);
    int32_t expected[INTS] = {0};
    MPI_Reduce(added, expected, INTS, MPI_INT32_T, MPI_SUM, 0, MPI_COMM_WORLD);
    CHECK_BYTES(window.base, expected, sizeof(expected));
    MPI_Type_free(&evens);
    window_close(&window);
}

/* No processor writes 32 bytes atomically. Writers keep the two halves equal. */
FLAVOR_CASE(wide_elements_are_never_torn)
{
    enum {
        ELEMENTS = 600
    };
    static long double complex written[ELEMENTS];
    static long double complex seen[ELEMENTS];
    MPI_Datatype type = MPI_C_LONG_DOUBLE_COMPLEX;
    struct window window = window_open(flavor, sizeof(written));
    MPI_Aint start = at(&window, 0, 0);
    MPI_Win_lock_all(0, window.win);
    for (struct contest contest = {.least = test_scaled(60)}; contest_goes_on(&contest);) {
        int count = contest.rounds % 3 ? ELEMENTS : 1;
        for (int i = 0; i < count; i++) {
            written[i] = (long double)(contest.rounds * test_size + test_rank) * (1 + I);
        }
        MPI_Get_accumulate(written, count, type, seen, count, type, 0, start, count, type,
                           (contest.rounds + test_rank) % 2 ? MPI_REPLACE : MPI_NO_OP, window.win);
        MPI_Win_flush_local(0, window.win);
        for (int i = 0; i < count; i++) {
            CHECK(__real__ seen[i] == __imag__ seen[i]);
        }
    }
    MPI_Win_unlock_all(window.win);
    window_close(&window);
}

const struct test_case atomicity[] = {
    TEST_CASE(accumulates_keep_their_order),    TEST_CASE(counters_hand_out_each_ticket_once),
    TEST_CASE(compare_and_swap_has_one_winner), TEST_CASE(bulk_and_single_updates_lose_nothing),
    TEST_CASE(wide_elements_are_never_torn),    TEST_END};
