/* Which accumulates are UCP's atomics in RDMA mode. The program stands in front of UCP's one-sided
 * operations, and counts them. It needs osc_ferry_mode=nic and osc_ferry_nic_locks=atomics. */
#include "mpi/rma/window.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum {
    TARGET = 1,
    LARGE = 4096,
    SMALL = 256
};

typedef struct counts {
    int atomics;
    int on_memory; /* those among them that are not a lock's */
    int transfers;
    int early; /* operations that began while `unfinished` was set */
} counts_t;

static counts_t counts;
static uint64_t watched; /* the address of the target's memory */

static void *_Atomic unfinished; /* UCP's request for the last atomic on that memory */

static void *real(const char *name)
{
    void *library = dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD);
    void *function = library == NULL ? NULL : dlsym(library, name);
    CHECK(function != NULL);
    dlclose(library);
    return function;
}

typedef void *atomic_t(void *ep, int opcode, const void *operand, size_t count, uint64_t address,
                       void *rkey, const void *params);
typedef void *transfer_t(void *ep, void *buffer, size_t count, uint64_t address, void *rkey,
                         const void *params);
__attribute__((visibility("default"))) atomic_t ucp_atomic_op_nbx;
__attribute__((visibility("default"))) transfer_t ucp_put_nbx;
__attribute__((visibility("default"))) transfer_t ucp_get_nbx;
typedef void release_t(void *request);
__attribute__((visibility("default"))) release_t ucp_request_free;

void *ucp_atomic_op_nbx(void *ep, int opcode, const void *operand, size_t count, uint64_t address,
                        void *rkey, const void *params)
{
    static atomic_t *next;
    next = next != NULL ? next : (atomic_t *)real(__func__);
    counts.atomics++;
    counts.early += unfinished != NULL;
    void *request = next(ep, opcode, operand, count, address, rkey, params);
    if (address - watched < SMALL) {
        counts.on_memory++;
        unfinished = request;
    }
    return request;
}

void ucp_request_free(void *request)
{
    static release_t *_Atomic next;
    next = next != NULL ? next : (release_t *)real(__func__);
    if (request == unfinished) {
        unfinished = NULL;
    }
    next(request);
}

void *ucp_put_nbx(void *ep, void *buffer, size_t count, uint64_t address, void *rkey,
                  const void *params)
{
    static transfer_t *next;
    next = next != NULL ? next : (transfer_t *)real(__func__);
    counts.transfers++;
    counts.early += unfinished != NULL;
    return next(ep, buffer, count, address, rkey, params);
}

void *ucp_get_nbx(void *ep, void *buffer, size_t count, uint64_t address, void *rkey,
                  const void *params)
{
    static transfer_t *next;
    next = next != NULL ? next : (transfer_t *)real(__func__);
    counts.transfers++;
    counts.early += unfinished != NULL;
    return next(ep, buffer, count, address, rkey, params);
}

/* Since the last call. The accumulate lock takes three atomics. */
#define CHECK_COUNTS(win, on_memory_, is_locked, transfers_)                                       \
    do {                                                                                           \
        MPI_Win_flush(TARGET, win);                                                                \
        CHECK_EQ(counts.on_memory, on_memory_);                                                    \
        CHECK_EQ(counts.atomics - counts.on_memory, 3 * (is_locked));                              \
        CHECK_EQ(counts.transfers, transfers_);                                                    \
        counts = (counts_t){0};                                                                    \
    } while (0)

/* `hints` has keys and values in turn, and ends with NULL. */
static struct window open_with(size_t bytes, const char *const *hints)
{
    MPI_Info info;
    MPI_Info_create(&info);
    test_context("%zu bytes, %s=%s", bytes, hints[0] ? hints[0] : "", hints[0] ? hints[1] : "");
    for (; *hints != NULL; hints += 2) {
        MPI_Info_set(info, hints[0], hints[1]);
    }
    struct window window = window_open_on(MPI_COMM_WORLD, CREATED, bytes, 1, info);
    MPI_Info_free(&info);
    watched = (uintptr_t)window.base;
    MPI_Bcast(&watched, 1, MPI_UINT64_T, TARGET, MPI_COMM_WORLD);
    return window;
}

#define HINTS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void count_integers(MPI_Win win, bool is_locked)
{
    const int64_t values[] = {5, 7, 12};
    const int32_t bits = 6;
    int64_t old[4];
    MPI_Fetch_and_op(&values[0], old, MPI_INT64_T, TARGET, 0, MPI_SUM, win);
    CHECK_COUNTS(win, 1, is_locked, 0);
    CHECK_EQ(old[0], 0);
    MPI_Compare_and_swap(&values[1], &values[0], old, MPI_INT64_T, TARGET, 0, win);
    CHECK_COUNTS(win, 1, is_locked, 0);
    CHECK_EQ(old[0], 5);
    MPI_Accumulate(&bits, 1, MPI_INT32_T, TARGET, 40, 1, MPI_INT32_T, MPI_BXOR, win);
    CHECK_COUNTS(win, 1, is_locked, 0);
    /* A card's atomic would write the value back, over a store by the owner. */
    MPI_Fetch_and_op(NULL, old, MPI_INT64_T, TARGET, 0, MPI_NO_OP, win);
    CHECK_COUNTS(win, 0, is_locked, 1);
    CHECK_EQ(old[0], 7);
    /* A read, then a compare-and-swap */
    MPI_Fetch_and_op(&values[2], old, MPI_INT64_T, TARGET, 0, MPI_MAX, win);
    CHECK_COUNTS(win, is_locked ? 0 : 1, is_locked, is_locked ? 2 : 1);
    CHECK_EQ(old[0], 7);
    /* Many at once take the same way as one. */
    MPI_Get_accumulate(values, 3, MPI_INT64_T, old, 3, MPI_INT64_T, TARGET, 0, 3, MPI_INT64_T,
                       MPI_SUM, win);
    CHECK_COUNTS(win, is_locked ? 0 : 3, is_locked, is_locked ? 2 : 0);
    CHECK_EQ(old[0], 12);
    /* No atomic reaches these. */
    MPI_Fetch_and_op(&values[0], old, MPI_INT64_T, TARGET, 100, MPI_SUM, win);
    CHECK_COUNTS(win, 0, true, 2);
    MPI_Accumulate(values, 1, MPI_INT16_T, TARGET, 120, 1, MPI_INT16_T, MPI_SUM, win);
    CHECK_COUNTS(win, 0, true, 2);
}

static void count_doubles(MPI_Win win, bool is_locked)
{
    const double half = 0.5;
    double old;
    MPI_Accumulate(&half, 1, MPI_DOUBLE, TARGET, 64, 1, MPI_DOUBLE, MPI_REPLACE, win);
    CHECK_COUNTS(win, 1, is_locked, 0);
    MPI_Fetch_and_op(&half, &old, MPI_DOUBLE, TARGET, 64, MPI_SUM, win);
    CHECK_COUNTS(win, is_locked ? 0 : 1, is_locked, is_locked ? 2 : 1);
    CHECK(old == half);
}

typedef enum unlocked {
    NOTHING,
    INTEGERS,
    EVERYTHING
} unlocked_t;

static void count_on(struct window window, unlocked_t unlocked)
{
    MPI_Info info;
    char value[8];
    int is_set;
    MPI_Win_get_info(window.win, &info);
    MPI_Info_get(info, "acc_single_intrinsic", sizeof(value) - 1, value, &is_set);
    CHECK(is_set && (unlocked != EVERYTHING || strcmp(value, "true") == 0));
    MPI_Info_free(&info);
    if (test_rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window.win);
        counts = (counts_t){0};
        count_integers(window.win, unlocked < INTEGERS);
        count_doubles(window.win, unlocked < EVERYTHING);
        MPI_Win_unlock(TARGET, window.win);
    }
    window_close(&window);
}

static void the_info_key_leaves_out_the_lock(void)
{
    count_on(open_with(LARGE, HINTS("acc_single_intrinsic", "true")), EVERYTHING);
}

static void the_parameter_leaves_out_the_lock(void)
{
    count_on(open_with(LARGE, HINTS(NULL)), EVERYTHING);
    count_on(open_with(LARGE, HINTS("acc_single_intrinsic", "false")), NOTHING);
}

static void standard_hints_leave_it_out_for_integers(void)
{
    static const char ops[] = "accumulate_ops";
    static const char granularity[] = "mpi_accumulate_granularity";
    count_on(open_with(LARGE, HINTS(ops, "same_op")), INTEGERS);
    count_on(open_with(LARGE, HINTS(granularity, "8")), INTEGERS);
    count_on(open_with(LARGE, HINTS(ops, "same_op_no_op", granularity, "0")), NOTHING);
    count_on(open_with(LARGE, HINTS(ops, "same_op", granularity, "1048576")), NOTHING);
    count_on(open_with(LARGE, HINTS(granularity, "-1")), NOTHING);
}

static void a_small_target_needs_no_hint(void)
{
    count_on(open_with(test_rank == TARGET ? SMALL : LARGE, HINTS(NULL)), INTEGERS);
    count_on(open_with(test_rank == TARGET ? SMALL + 1 : SMALL, HINTS(NULL)), NOTHING);
}

static void all_ranks_must_give_the_hint_at_the_start(void)
{
    for (int giver = 0; giver < 2; giver++) {
        const char *value = test_rank == giver ? "true" : "false";
        count_on(open_with(LARGE, HINTS("acc_single_intrinsic", value)), NOTHING);
    }
    struct window window = open_with(LARGE, HINTS(NULL));
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "acc_single_intrinsic", "true");
    MPI_Win_set_info(window.win, info);
    MPI_Info_free(&info);
    count_on(window, NOTHING);
}

static void an_exclusive_lock_needs_no_other(void)
{
    struct window window = open_with(LARGE, HINTS(NULL));
    const double terms[] = {1, 2};
    if (test_rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, window.win);
        counts = (counts_t){0};
        MPI_Accumulate(terms, 2, MPI_DOUBLE, TARGET, 0, 2, MPI_DOUBLE, MPI_SUM, window.win);
        CHECK_COUNTS(window.win, 0, false, 2);
        MPI_Win_unlock(TARGET, window.win);
    }
    window_close(&window);
}

/* The owner's atomics take another of UCX's transports than anyone else's. */
static void bitwise_operations_work_on_oneself(void)
{
    const MPI_Op ops[] = {MPI_BOR, MPI_BXOR, MPI_BAND, MPI_NO_OP};
    const int32_t operands[] = {12, 10, 3, 0};
    const int32_t expected[] = {0, 12, 6, 2};
    for (size_t bytes = SMALL; bytes <= LARGE; bytes += LARGE - SMALL) {
        struct window window = open_with(bytes, HINTS(NULL));
        int32_t old[COUNT_OF(ops)];
        MPI_Win_lock_all(0, window.win);
        for (size_t i = 0; i < COUNT_OF(ops); i++) {
            MPI_Fetch_and_op(&operands[i], &old[i], MPI_INT32_T, test_rank, 0, ops[i], window.win);
        }
        MPI_Win_unlock_all(window.win);
        CHECK_BYTES(old, expected, sizeof(old));
        window_close(&window);
    }
}

/* UCX's emulation keeps the order by itself, so the values alone would show nothing. */
static void an_accumulate_waits_for_an_earlier_atomic(void)
{
    const struct {
        MPI_Datatype type;
        int count;
        MPI_Op op;
    } followers[] = {{MPI_BYTE, 8, MPI_NO_OP},
                     {MPI_INT64_T, 1, MPI_NO_OP},
                     {MPI_INT16_T, 4, MPI_SUM},
                     {MPI_DOUBLE, 1, MPI_SUM},
                     {MPI_BYTE, 8, MPI_REPLACE}};
    const int64_t one = 1;
    const int64_t zero = 0;
    struct window window = open_with(LARGE, HINTS("acc_single_intrinsic", "true"));
    if (test_rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window.win);
        for (size_t i = 0; i < COUNT_OF(followers); i++) {
            MPI_Datatype type = followers[i].type;
            int count = followers[i].count;
            int64_t old;
            test_context("follower %zu", i);
            counts = (counts_t){0};
            MPI_Accumulate(&one, 1, MPI_INT64_T, TARGET, 0, 1, MPI_INT64_T, MPI_SUM, window.win);
            MPI_Get_accumulate(&zero, count, type, &old, count, type, TARGET, 0, count, type,
                               followers[i].op, window.win);
            MPI_Win_flush(TARGET, window.win);
            CHECK_EQ(counts.early, 0);
            CHECK_EQ(old, (int64_t)i + 1);
        }
        MPI_Win_unlock(TARGET, window.win);
    }
    window_close(&window);
}

/* More than UCX sends at once, so that some would wait in its queue. */
static void swaps_may_share_a_result_that_nobody_reads(void)
{
    const int64_t zero = 0;
    int64_t values[LARGE / sizeof(int64_t)];
    int64_t unread;
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        values[i] = (int64_t)i + 1;
    }
    struct window window = open_with(LARGE, HINTS("acc_single_intrinsic", "true"));
    if (test_rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window.win);
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            MPI_Compare_and_swap(&values[i], &zero, &unread, MPI_INT64_T, TARGET,
                                 at(&window, TARGET, i * sizeof(int64_t)), window.win);
        }
        MPI_Win_unlock(TARGET, window.win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (test_rank == TARGET) {
        CHECK_BYTES(window.base, values, sizeof(values));
    }
    window_close(&window);
}

static const struct test_case cases[] = {TEST_CASE(the_info_key_leaves_out_the_lock),
                                         TEST_CASE_BY_NAME(the_parameter_leaves_out_the_lock),
                                         TEST_CASE(standard_hints_leave_it_out_for_integers),
                                         TEST_CASE(a_small_target_needs_no_hint),
                                         TEST_CASE(all_ranks_must_give_the_hint_at_the_start),
                                         TEST_CASE(an_exclusive_lock_needs_no_other),
                                         TEST_CASE(bitwise_operations_work_on_oneself),
                                         TEST_CASE(an_accumulate_waits_for_an_earlier_atomic),
                                         TEST_CASE(swaps_may_share_a_result_that_nobody_reads),
                                         TEST_END};

int main(int argc, char **argv)
{
    return test_main(argc, argv, MPI_THREAD_SINGLE, cases);
}
