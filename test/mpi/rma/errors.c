/* Erroneous calls reach the window's handler with the right class, and change nothing. */
#include "window.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    WORDS = 4096,
    BYTES = WORDS * sizeof(int64_t)
};

enum call {
    PUT,
    GET,
    ACCUMULATE,
    GET_ACCUMULATE,
    RPUT,
    RGET,
    RACCUMULATE,
    RGET_ACCUMULATE,
    FETCH_AND_OP,
    COMPARE_AND_SWAP,
    CALLS
};

static int handled;

static void count_error(MPI_Win *win, int *code, ...)
{
    CHECK(*win != MPI_WIN_NULL && *code != MPI_SUCCESS);
    handled++;
}

static void watch(MPI_Win win)
{
    MPI_Errhandler handler;
    MPI_Win_create_errhandler(count_error, &handler);
    MPI_Win_set_errhandler(win, handler);
    MPI_Errhandler_free(&handler);
}

static struct window watched_window(enum flavor flavor, size_t bytes)
{
    struct window window = window_open(flavor, bytes);
    watch(window.win);
    return window;
}

#define CHECK_REFUSED(call, expected)                                                              \
    do {                                                                                           \
        handled = 0;                                                                               \
        CHECK_CLASS(call, expected);                                                               \
        CHECK_EQ(handled, 1);                                                                      \
    } while (0)
#define CHECK_OK(call) CHECK_CLASS(call, MPI_SUCCESS)

static int64_t operands[2 * WORDS];
static int64_t results[2 * WORDS];

/* Moves `words` words to or from one `type`, or with MPI_INT64_T as many of those. */
static int attempt(enum call call, MPI_Win win, int rank, MPI_Aint place, int words,
                   MPI_Datatype type)
{
    MPI_Datatype word = MPI_INT64_T;
    int count = type == word ? words : 1;
    int64_t zero = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    int code = MPI_SUCCESS;
    memset(operands, 0x11, sizeof(operands));
    switch (call) {
    case PUT:
        return MPI_Put(operands, words, word, rank, place, count, type, win);
    case GET:
        return MPI_Get(results, words, word, rank, place, count, type, win);
    case ACCUMULATE:
        return MPI_Accumulate(operands, words, word, rank, place, count, type, MPI_SUM, win);
    case GET_ACCUMULATE:
        return MPI_Get_accumulate(operands, words, word, results, words, word, rank, place, count,
                                  type, MPI_SUM, win);
    case FETCH_AND_OP:
        return MPI_Fetch_and_op(operands, results, word, rank, place, MPI_SUM, win);
    case COMPARE_AND_SWAP:
        return MPI_Compare_and_swap(operands, &zero, results, word, rank, place, win);
    case RPUT:
        code = MPI_Rput(operands, words, word, rank, place, count, type, win, &request);
        break;
    case RGET:
        code = MPI_Rget(results, words, word, rank, place, count, type, win, &request);
        break;
    case RACCUMULATE:
        code = MPI_Raccumulate(operands, words, word, rank, place, count, type, MPI_SUM, win,
                               &request);
        break;
    default:
        code = MPI_Rget_accumulate(operands, words, word, results, words, word, rank, place, count,
                                   type, MPI_SUM, win, &request);
    }
    return code != MPI_SUCCESS ? code : MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Where only the target can tell, the error may wait for the flush. */
static void check_out_of_range(MPI_Win win, int rank, MPI_Aint place, int words, MPI_Datatype type)
{
    for (enum call call = 0; call < (words == 1 ? CALLS : FETCH_AND_OP); call++) {
        flavor_context("call %d, %d words at %#lx of rank %d", call, words, (long)place, rank);
        handled = 0;
        memset(results, 0x22, sizeof(results));
        int code = attempt(call, win, rank, place, words, type);
        int flushed = MPI_Win_flush(rank, win);
        CHECK_CLASS(code != MPI_SUCCESS ? code : flushed, MPI_ERR_RMA_RANGE);
        CHECK_GE(handled, 1);
        CHECK_EQ(results[words - 1], 0x2222222222222222);
        CHECK_OK(MPI_Win_flush(rank, win));
    }
}

/* Nothing has reached the window so far, and every kind of epoch still works. */
static void check_unharmed_and_close(struct window *window, size_t bytes)
{
    void *zeros = test_alloc(bytes);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_BYTES(window->base, zeros, bytes);
    free(zeros);
    handled = 0;
    int one = 1;
    int rank = next_rank();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window->win);
    MPI_Put(&one, 1, MPI_INT, rank, at(window, rank, 0), 1, MPI_INT, window->win);
    MPI_Win_unlock(rank, window->win);
    MPI_Barrier(MPI_COMM_WORLD);
    for (enum epoch epoch = 0; epoch < EPOCHS; epoch++) {
        epoch_begin(window, epoch);
        MPI_Accumulate(&one, 1, MPI_INT, rank, at(window, rank, 0), 1, MPI_INT, MPI_SUM,
                       window->win);
        epoch_end(window, epoch);
    }
    CHECK_EQ(handled, 0);
    CHECK_EQ(*(int *)window->base, 1 + EPOCHS);
    window_close(window);
}

static MPI_Datatype two_words_at(MPI_Aint first, MPI_Aint second)
{
    MPI_Datatype type;
    MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){first, second}, MPI_INT64_T, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Sizes differ, so that the bound has to be the target's. */
static size_t bytes_of(int rank)
{
    return BYTES - 64 * (rank % 3);
}

FLAVOR_CASE(access_outside_the_window_is_refused)
{
    struct window window = watched_window(flavor, bytes_of(test_rank));
    int targets[] = {next_rank(), test_rank};
    MPI_Win_lock_all(0, window.win);
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        int rank = targets[i];
        size_t bytes = bytes_of(rank);
        MPI_Aint start = at(&window, rank, 0);
        MPI_Datatype past_the_end = two_words_at(0, bytes);
        MPI_Datatype before_the_start = two_words_at(0, -8);
        check_out_of_range(window.win, rank, start + bytes, 1, MPI_INT64_T);
        check_out_of_range(window.win, rank, start + bytes - 7, 1, MPI_INT64_T);
        check_out_of_range(window.win, rank, start, bytes / 8 + 1, MPI_INT64_T);
        check_out_of_range(window.win, rank, INTPTR_MAX - 3, 1, MPI_INT64_T);
        check_out_of_range(window.win, rank, start, 2, past_the_end);
        check_out_of_range(window.win, rank, start, 2, before_the_start);
        MPI_Type_free(&past_the_end);
        MPI_Type_free(&before_the_start);
    }
    CHECK_OK(MPI_Win_unlock_all(window.win));
    check_unharmed_and_close(&window, bytes_of(test_rank));
}

/* The product of the displacement and the unit is 2^64, which wraps to zero. */
static void a_displacement_may_not_wrap_around(void)
{
    for (enum flavor flavor = CREATED; flavor <= ALLOCATED; flavor++) {
        struct window window = window_open_on(MPI_COMM_WORLD, flavor, BYTES, 16, MPI_INFO_NULL);
        watch(window.win);
        MPI_Win_lock_all(0, window.win);
        check_out_of_range(window.win, next_rank(), (MPI_Aint)1 << 60, 1, MPI_INT64_T);
        CHECK_REFUSED(attempt(PUT, window.win, next_rank(), -1, 1, MPI_INT64_T), MPI_ERR_DISP);
        CHECK_OK(MPI_Win_unlock_all(window.win));
        check_unharmed_and_close(&window, BYTES);
    }
}

FLAVOR_CASE(an_empty_window_has_nothing_to_access)
{
    struct window window = watched_window(flavor, 0);
    MPI_Win_lock_all(0, window.win);
    check_out_of_range(window.win, next_rank(), at(&window, next_rank(), 0), 1, MPI_INT64_T);
    CHECK_OK(MPI_Win_unlock_all(window.win));
    window_close(&window);
}

/* The origin has used the region before it is detached, so it may remember it. */
static void access_outside_attached_regions_is_refused(void)
{
    static int64_t memory[3][8];
    static const int64_t zeros[3][8];
    struct window window = watched_window(DYNAMIC, BYTES);
    MPI_Win win = window.win;
    int rank = next_rank();
    MPI_Aint theirs = (MPI_Aint)memory;
    MPI_Sendrecv_replace(&theirs, 1, MPI_AINT, previous_rank(), 0, rank, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    CHECK_OK(MPI_Win_attach(win, memory[0], sizeof(memory[0])));
    CHECK_OK(MPI_Win_attach(win, memory[2], sizeof(memory[2])));
    epoch_begin(&window, LOCK_ALL);
    check_out_of_range(win, rank, 0, 1, MPI_INT64_T);
    check_out_of_range(win, rank, theirs + sizeof(memory[0]), 1, MPI_INT64_T);
    check_out_of_range(win, rank, theirs, 24, MPI_INT64_T);
    CHECK_OK(attempt(GET, win, rank, theirs, 8, MPI_INT64_T));
    CHECK_OK(MPI_Win_flush(rank, win));
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_OK(MPI_Win_detach(win, memory[0]));
    MPI_Barrier(MPI_COMM_WORLD);
    check_out_of_range(win, rank, theirs, 1, MPI_INT64_T);
    epoch_end(&window, LOCK_ALL);
    CHECK_BYTES(memory, zeros, sizeof(memory));
    check_unharmed_and_close(&window, BYTES);
}

/* With no flush to report it, the call that ends the epoch has to. */
FLAVOR_CASE(a_range_error_is_reported_by_the_end_of_the_epoch)
{
    struct window window = watched_window(flavor, BYTES);
    int rank = next_rank();
    for (enum epoch epoch = 0; epoch < EPOCHS; epoch++) {
        flavor_context("epoch kind %d", epoch);
        handled = 0;
        epoch_begin(&window, epoch);
        attempt(PUT, window.win, rank, at(&window, rank, BYTES), 1, MPI_INT64_T);
        epoch_end(&window, epoch);
        CHECK_EQ(handled, 1);
    }
    check_unharmed_and_close(&window, BYTES);
}

FLAVOR_CASE(bad_attachments_are_refused)
{
    static char memory[64];
    struct window window = watched_window(flavor, BYTES);
    MPI_Win win = window.win;
    if (flavor != DYNAMIC) {
        CHECK_REFUSED(MPI_Win_attach(win, memory, sizeof(memory)), MPI_ERR_RMA_FLAVOR);
        CHECK_REFUSED(MPI_Win_detach(win, memory), MPI_ERR_RMA_FLAVOR);
    } else {
        CHECK_OK(MPI_Win_attach(win, memory + 16, 32));
        CHECK_REFUSED(MPI_Win_attach(win, memory, 17), MPI_ERR_RMA_ATTACH);
        CHECK_REFUSED(MPI_Win_attach(win, memory + 47, 8), MPI_ERR_RMA_ATTACH);
        CHECK(MPI_Win_attach(win, memory + 56, -1) != MPI_SUCCESS);
        CHECK(MPI_Win_detach(win, memory + 17) != MPI_SUCCESS);
        CHECK_OK(MPI_Win_detach(win, memory + 16));
        CHECK(MPI_Win_detach(win, memory + 16) != MPI_SUCCESS);
    }
    check_unharmed_and_close(&window, BYTES);
}

static void check_no_access(const struct window *window, int rank, const char *when)
{
    for (enum call call = 0; call < CALLS; call++) {
        flavor_context("call %d, %s", call, when);
        CHECK_REFUSED(attempt(call, window->win, rank, at(window, rank, 0), 1, MPI_INT64_T),
                      MPI_ERR_RMA_SYNC);
    }
}

FLAVOR_CASE(access_needs_an_epoch)
{
    struct window window = watched_window(flavor, BYTES);
    int rank = next_rank();
    check_no_access(&window, rank, "before any epoch");
    check_no_access(&window, test_rank, "before any epoch, on itself");
    for (enum epoch epoch = 0; epoch < EPOCHS; epoch++) {
        epoch_begin(&window, epoch);
        epoch_end(&window, epoch);
        check_no_access(&window, rank, "after an epoch");
    }

    CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, test_rank, 0, window.win));
    check_no_access(&window, rank, "with another rank locked");
    CHECK_OK(MPI_Win_unlock(test_rank, window.win));

    MPI_Group self = group_of(1, &test_rank);
    CHECK_OK(MPI_Win_post(self, 0, window.win));
    check_no_access(&window, test_rank, "in an exposure epoch");
    CHECK_OK(MPI_Win_start(self, 0, window.win));
    check_no_access(&window, rank, "outside the group");
    CHECK_OK(MPI_Win_complete(window.win));
    CHECK_OK(MPI_Win_wait(window.win));
    MPI_Group_free(&self);
    check_unharmed_and_close(&window, BYTES);
}

FLAVOR_CASE(only_an_open_epoch_can_be_closed)
{
    struct window window = watched_window(flavor, BYTES);
    MPI_Win win = window.win;
    int rank = next_rank();
    int done;
    CHECK_REFUSED(MPI_Win_unlock(rank, win), MPI_ERR_RMA_SYNC);
    CHECK_REFUSED(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
    CHECK_REFUSED(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    CHECK_REFUSED(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
    CHECK_REFUSED(MPI_Win_test(win, &done), MPI_ERR_RMA_SYNC);
    CHECK_REFUSED(MPI_Win_flush(rank, win), MPI_ERR_RMA_SYNC);
    CHECK_REFUSED(MPI_Win_flush_local(rank, win), MPI_ERR_RMA_SYNC);
    CHECK_REFUSED(MPI_Win_flush_all(win), MPI_ERR_RMA_SYNC);
    CHECK_REFUSED(MPI_Win_flush_local_all(win), MPI_ERR_RMA_SYNC);

    CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win));
    CHECK_REFUSED(MPI_Win_unlock(test_rank, win), MPI_ERR_RMA_SYNC);
    CHECK_REFUSED(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
    CHECK_OK(MPI_Win_unlock(rank, win));
    CHECK_REFUSED(MPI_Win_unlock(rank, win), MPI_ERR_RMA_SYNC);

    CHECK_OK(MPI_Win_lock_all(0, win));
    CHECK_REFUSED(MPI_Win_unlock(rank, win), MPI_ERR_RMA_SYNC);
    CHECK_OK(MPI_Win_unlock_all(win));
    check_unharmed_and_close(&window, BYTES);
}

FLAVOR_CASE(epochs_may_not_overlap)
{
    struct window window = watched_window(flavor, BYTES);
    MPI_Win win = window.win;
    int rank = next_rank();
    MPI_Group self = group_of(1, &test_rank);
    CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win));
    CHECK_REFUSED(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_REFUSED(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
    CHECK_REFUSED(MPI_Win_start(self, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_REFUSED(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
    CHECK_OK(MPI_Win_unlock(rank, win));

    CHECK_OK(MPI_Win_lock_all(0, win));
    CHECK_REFUSED(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
    CHECK_REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_OK(MPI_Win_unlock_all(win));
    MPI_Barrier(MPI_COMM_WORLD);

    CHECK_OK(MPI_Win_post(self, 0, win));
    CHECK_REFUSED(MPI_Win_post(self, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_OK(MPI_Win_start(self, 0, win));
    CHECK_REFUSED(MPI_Win_start(self, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_REFUSED(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
    CHECK_OK(MPI_Win_complete(win));
    CHECK_OK(MPI_Win_wait(win));
    MPI_Group_free(&self);
    check_unharmed_and_close(&window, BYTES);
}

FLAVOR_CASE(no_locks_means_no_locks)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "no_locks", "true");
    struct window window = window_open_on(MPI_COMM_WORLD, flavor, BYTES, 1, info);
    MPI_Info_free(&info);
    watch(window.win);
    CHECK_REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, next_rank(), 0, window.win), MPI_ERR_RMA_SYNC);
    CHECK_REFUSED(MPI_Win_lock_all(0, window.win), MPI_ERR_RMA_SYNC);
    window_close(&window);
}

/* The host checks the rank for some of these calls, but not for the flushes. */
FLAVOR_CASE(bad_ranks_are_refused)
{
    struct window window = watched_window(flavor, BYTES);
    MPI_Win win = window.win;
    int ranks[] = {test_size, -7, 1 << 30};
    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        CHECK_REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, ranks[i], 0, win), MPI_ERR_RANK);
        CHECK_OK(MPI_Win_lock_all(0, win));
        for (enum call call = 0; call < CALLS; call++) {
            CHECK_REFUSED(attempt(call, win, ranks[i], 0, 1, MPI_INT64_T), MPI_ERR_RANK);
        }
        CHECK_REFUSED(MPI_Win_flush(ranks[i], win), MPI_ERR_RANK);
        CHECK_REFUSED(MPI_Win_flush_local(ranks[i], win), MPI_ERR_RANK);
        CHECK_OK(MPI_Win_unlock_all(win));
    }
    check_unharmed_and_close(&window, BYTES);

    window = window_open_on(MPI_COMM_SELF, flavor, BYTES, 1, MPI_INFO_NULL);
    watch(window.win);
    MPI_Group strangers = group_of(1, (int[]){next_rank()});
    CHECK(MPI_Win_post(strangers, 0, window.win) != MPI_SUCCESS);
    CHECK(MPI_Win_start(strangers, 0, window.win) != MPI_SUCCESS);
    MPI_Group_free(&strangers);
    window_close(&window);
}

/* The host checks neither the lengths, nor the operation of a fetch-and-op. */
FLAVOR_CASE(mismatched_arguments_are_refused)
{
    struct window window = watched_window(flavor, BYTES);
    MPI_Win win = window.win;
    int rank = next_rank();
    MPI_Aint start = at(&window, rank, 0);
    MPI_Datatype word = MPI_INT64_T;
    memset(operands, 0x11, sizeof(operands));
    results[1] = 5;
    CHECK_OK(MPI_Win_lock_all(0, win));
    CHECK(MPI_Put(operands, 2, word, rank, start + BYTES - 8, 1, word, win) != MPI_SUCCESS);
    CHECK(MPI_Accumulate(operands, 2, word, rank, start + BYTES - 8, 1, word, MPI_SUM, win) !=
          MPI_SUCCESS);
    CHECK(MPI_Get(results, 1, word, rank, start, 2, word, win) != MPI_SUCCESS);
    CHECK(MPI_Get_accumulate(operands, 2, word, results, 1, word, rank, start, 2, word, MPI_SUM,
                             win) != MPI_SUCCESS);
    CHECK_REFUSED(MPI_Fetch_and_op(operands, results, MPI_DOUBLE, rank, start, MPI_BXOR, win),
                  MPI_ERR_OP);
    CHECK_REFUSED(MPI_Fetch_and_op(operands, results, word, rank, start, MPI_OP_NULL, win),
                  MPI_ERR_OP);
    CHECK_OK(MPI_Win_unlock_all(win));
    CHECK_EQ(results[1], 5);
    check_unharmed_and_close(&window, BYTES);
}

static void shared_query_needs_shared_memory(void)
{
    struct window window = watched_window(DYNAMIC, BYTES);
    MPI_Aint bytes;
    int unit;
    void *base;
    CHECK_REFUSED(MPI_Win_shared_query(window.win, 0, &bytes, &unit, &base), MPI_ERR_RMA_FLAVOR);
    window_close(&window);
}

/* The rest end the job, or print. The suite judges what they say. */

static void a_range_error_is_fatal_by_default(void)
{
    struct window window = window_open(CREATED, BYTES);
    epoch_begin(&window, FENCE);
    if (test_rank == 0) {
        attempt(PUT, window.win, 1, BYTES, 1, MPI_INT64_T);
    }
    epoch_end(&window, FENCE);
}

FLAVOR_CASE(a_lock_is_left_open)
{
    struct window window = window_open(flavor, BYTES);
    if (test_rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window.win);
        attempt(PUT, window.win, 1, at(&window, 1, 0), 1, MPI_INT64_T);
    }
}

FLAVOR_CASE(a_window_is_never_freed)
{
    struct window window = window_open(flavor, BYTES);
    epoch_begin(&window, LOCK_ALL);
    attempt(PUT, window.win, next_rank(), at(&window, next_rank(), 0), 1, MPI_INT64_T);
    epoch_end(&window, LOCK_ALL);
}

/* For a job whose last two ranks have no transport in common. */
static void the_last_two_ranks_meet(void)
{
    struct window window = window_open(CREATED, BYTES);
    int last = test_size - 1;
    if (test_rank == last - 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last, 0, window.win);
        attempt(ACCUMULATE, window.win, last, 0, 1, MPI_INT64_T);
        MPI_Win_unlock(last, window.win);
    }
    window_close(&window);
}

/* A list of these blocks would take terabytes, so the refusal must not wait for one. */
FLAVOR_CASE(a_vast_type_is_refused_at_once)
{
    MPI_Datatype uneven;
    MPI_Datatype row;
    MPI_Datatype vast;
    MPI_Type_indexed(2, (int[]){1, 2}, (int[]){0, 2}, MPI_INT64_T, &uneven);
    MPI_Type_vector(1 << 20, 1, 2, uneven, &row);
    MPI_Type_vector(1 << 20, 1, 2, row, &vast);
    MPI_Type_commit(&vast);
    struct window window = watched_window(flavor, BYTES);
    int rank = next_rank();
    MPI_Aint start = at(&window, rank, 0);
    MPI_Win win = window.win;
    CHECK_REFUSED(MPI_Put(operands, 1, vast, rank, start, 1, vast, win), MPI_ERR_RMA_SYNC);
    MPI_Win_lock_all(0, win);
    CHECK_REFUSED(MPI_Put(operands, 1, vast, rank, start, 1, MPI_INT64_T, win), MPI_ERR_TRUNCATE);
    CHECK_REFUSED(MPI_Get(results, 1, MPI_INT64_T, rank, start, 1, vast, win), MPI_ERR_TRUNCATE);
    CHECK_REFUSED(MPI_Put(operands, 1, vast, rank, start, 1, vast, win), MPI_ERR_RMA_RANGE);
    CHECK_REFUSED(attempt(RACCUMULATE, win, rank, start, 1, vast), MPI_ERR_RMA_RANGE);
    CHECK_REFUSED(MPI_Put(operands, 1, vast, test_rank, at(&window, test_rank, 0), 1, vast, win),
                  MPI_ERR_RMA_RANGE);
    MPI_Win_unlock_all(win);
    MPI_Type_free(&vast);
    MPI_Type_free(&row);
    MPI_Type_free(&uneven);
    check_unharmed_and_close(&window, BYTES);
}

static void exit_at_once(int signal_number)
{
    (void)signal_number;
    _exit(0);
}

/* Rank 1 faults on its operand, which is read under the accumulate lock. Neither rank can finalize.
 */
static void a_rank_dies_in_an_accumulate(void)
{
    struct window window = window_open(ALLOCATED, BYTES);
    MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, window.win);
    const int64_t one = 1;
    const void *operand = &one;
    MPI_Barrier(MPI_COMM_WORLD);
    if (test_rank == 1) {
        CHECK(signal(SIGSEGV, exit_at_once) != SIG_ERR);
        operand = mmap(NULL, sizeof(one), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    int error = MPI_SUCCESS;
    for (double deadline = deadline_from_now(); error == MPI_SUCCESS;) {
        error = MPI_Accumulate(operand, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, MPI_SUM, window.win);
        check_before(deadline, "an error");
    }
    CHECK_EQ(error, MPI_ERR_OTHER);
    printf("rank %d has its error\n", test_rank);
    fflush(stdout);
    _exit(0);
}

static const struct test_case cases[] = {
    TEST_CASE(access_outside_the_window_is_refused),
    TEST_CASE(a_displacement_may_not_wrap_around),
    TEST_CASE(an_empty_window_has_nothing_to_access),
    TEST_CASE(access_outside_attached_regions_is_refused),
    TEST_CASE(a_range_error_is_reported_by_the_end_of_the_epoch),
    TEST_CASE(bad_attachments_are_refused),
    TEST_CASE(access_needs_an_epoch),
    TEST_CASE(only_an_open_epoch_can_be_closed),
    TEST_CASE(epochs_may_not_overlap),
    TEST_CASE(no_locks_means_no_locks),
    TEST_CASE(bad_ranks_are_refused),
    TEST_CASE(mismatched_arguments_are_refused),
    TEST_CASE(a_vast_type_is_refused_at_once),
    TEST_CASE(shared_query_needs_shared_memory),
    TEST_CASE_BY_NAME(a_range_error_is_fatal_by_default),
    TEST_CASE_BY_NAME(a_lock_is_left_open),
    TEST_CASE_BY_NAME(a_window_is_never_freed),
    TEST_CASE_BY_NAME(the_last_two_ranks_meet),
    TEST_CASE_BY_NAME(a_rank_dies_in_an_accumulate),
    TEST_END};

int main(int argc, char **argv)
{
    return test_main(argc, argv, MPI_THREAD_SINGLE, cases);
}
