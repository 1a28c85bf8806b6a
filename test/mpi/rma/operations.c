/* Every predefined operation on every type that allows it, through every call that takes one.
 * Each trial has a slot of its own, between guard bytes, so one epoch carries them all. */
#include "cases.h"
#include "reference.h"
#include "window.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_TRIALS = 1024,
    GUARD_BYTES = 32,
    TARGET_GUARD = 0x5a,
    OPERAND_GUARD = 0x3c,
    RESULT_GUARD = 0x69
};

enum call {
    ACCUMULATE,
    GET_ACCUMULATE,
    RACCUMULATE,
    RGET_ACCUMULATE,
    FETCH_AND_OP,
    COMPARE_AND_SWAP
};

static const char *const call_names[] = {"accumulate",      "get_accumulate", "raccumulate",
                                         "rget_accumulate", "fetch_and_op",   "compare_and_swap"};

/* For a compare-and-swap, MPI_REPLACE stands for one that matches and MPI_NO_OP for one that
 * does not. */
struct trial {
    const struct basic_type *type;
    const struct operation *operation;
    size_t offset;
};

struct plan {
    enum call call;
    int count;
    size_t bytes;
    size_t trial_count;
    struct trial trials[MAX_TRIALS];
};

static bool fetches(enum call call)
{
    return call != ACCUMULATE && call != RACCUMULATE;
}

static bool allows(enum call call, const struct basic_type *type, const struct operation *operation)
{
    MPI_Op op = operation->handle;
    if (call == COMPARE_AND_SWAP) {
        return (op == MPI_REPLACE || op == MPI_NO_OP) &&
               (type->group & (C_INTEGERS | OTHER_INTEGERS | LOGICALS | BYTES)) != 0;
    }
    return (type->group & operation->groups) != 0 && (op != MPI_NO_OP || fetches(call));
}

static void make_plan(struct plan *plan, enum call call, int count)
{
    *plan = (struct plan){.call = call, .count = count, .bytes = GUARD_BYTES};
    for (const struct basic_type *type = basic_types; type->name != NULL; type++) {
        for (const struct operation *operation = predefined_operations; operation->name != NULL;
             operation++) {
            if (allows(call, type, operation)) {
                CHECK(plan->trial_count < MAX_TRIALS);
                plan->trials[plan->trial_count++] = (struct trial){type, operation, plan->bytes};
                plan->bytes += (count * reference_extent(type) / GUARD_BYTES + 2) * GUARD_BYTES;
            }
        }
    }
}

static char *drawn_image(const struct plan *plan, int guard, int rank)
{
    uint64_t random = ((test_seed() * 256 + guard) * 256 + rank) * 256 + plan->call + plan->count;
    char *image = memset(test_alloc(plan->bytes), guard, plan->bytes);
    for (size_t i = 0; i < plan->trial_count; i++) {
        const struct trial *trial = &plan->trials[i];
        for (int k = 0; k < plan->count; k++) {
            reference_draw(trial->type, image + trial->offset + k * reference_extent(trial->type),
                           &random);
        }
    }
    return image;
}

/* With op MPI_OP_NULL, each trial's own. */
static void apply_image(const struct plan *plan, MPI_Op op, const char *operands, char *targets)
{
    for (size_t i = 0; i < plan->trial_count; i++) {
        const struct trial *trial = &plan->trials[i];
        for (int k = 0; k < plan->count; k++) {
            size_t offset = trial->offset + k * reference_extent(trial->type);
            reference_apply(trial->type, op != MPI_OP_NULL ? op : trial->operation->handle,
                            operands + offset, targets + offset);
        }
    }
}

/* Names every trial that is wrong, because one fault usually spoils a family of them. */
static void check_image(const struct plan *plan, const char *actual, const char *expected,
                        const char *what)
{
    int wrong = 0;
    for (size_t i = 0; i < plan->trial_count; i++) {
        const struct trial *trial = &plan->trials[i];
        size_t extent = reference_extent(trial->type);
        size_t offset = trial->offset;
        size_t end = offset + plan->count * extent;
        while (offset < end && reference_equal(trial->type, actual + offset, expected + offset)) {
            offset += extent;
        }
        size_t before = trial->offset - GUARD_BYTES;
        if (offset < end || memcmp(actual + end, expected + end, GUARD_BYTES) != 0 ||
            memcmp(actual + before, expected + before, GUARD_BYTES) != 0) {
            fprintf(stderr, "%s of %s: wrong %s %s\n", trial->operation->name, trial->type->name,
                    what, offset < end ? "element" : "guard");
            wrong++;
        }
    }
    CHECK_EQ(wrong, 0);
}

static void issue(const struct plan *plan, const struct trial *trial, const struct window *window,
                  const char *operand, const char *compare, char *result, MPI_Request *request)
{
    int target = next_rank();
    MPI_Aint place = at(window, target, trial->offset);
    MPI_Datatype type = trial->type->handle;
    MPI_Op op = trial->operation->handle;
    MPI_Win win = window->win;
    int n = plan->count;
    *request = MPI_REQUEST_NULL;
    switch (plan->call) {
    case ACCUMULATE:
        MPI_Accumulate(operand, n, type, target, place, n, type, op, win);
        break;
    case GET_ACCUMULATE:
        MPI_Get_accumulate(operand, n, type, result, n, type, target, place, n, type, op, win);
        break;
    case RACCUMULATE:
        MPI_Raccumulate(operand, n, type, target, place, n, type, op, win, request);
        break;
    case RGET_ACCUMULATE:
        MPI_Rget_accumulate(operand, n, type, result, n, type, target, place, n, type, op, win,
                            request);
        break;
    case FETCH_AND_OP:
        MPI_Fetch_and_op(op == MPI_NO_OP ? NULL : operand, result, type, target, place, op, win);
        break;
    case COMPARE_AND_SWAP:
        MPI_Compare_and_swap(operand, compare, result, type, target, place, win);
        break;
    }
}

static void issue_all(const struct plan *plan, const struct window *window, char *results)
{
    static MPI_Request requests[MAX_TRIALS];
    char *operands = drawn_image(plan, OPERAND_GUARD, test_rank);
    char *compares = drawn_image(plan, TARGET_GUARD, next_rank());
    epoch_begin(window, LOCK_EACH);
    for (size_t i = 0; i < plan->trial_count; i++) {
        const struct trial *trial = &plan->trials[i];
        size_t offset = trial->offset;
        if (trial->operation->handle == MPI_NO_OP) {
            compares[offset + i % trial->type->value.bytes] ^= 1;
        }
        issue(plan, trial, window, operands + offset, compares + offset, results + offset,
              &requests[i]);
    }
    MPI_Waitall((int)plan->trial_count, requests, MPI_STATUSES_IGNORE);
    epoch_end(window, LOCK_EACH);
    free(operands);
    free(compares);
}

static void try_all(enum flavor flavor, enum call call, int count)
{
    static struct plan plan;
    make_plan(&plan, call, count);
    flavor_context("%s of %d", call_names[call], count);
    struct window window = window_open(flavor, plan.bytes);
    char *expected = drawn_image(&plan, TARGET_GUARD, test_rank);
    char *results = drawn_image(&plan, RESULT_GUARD, test_rank);
    memcpy(window.base, expected, plan.bytes);
    issue_all(&plan, &window, results);

    char *received = drawn_image(&plan, OPERAND_GUARD, previous_rank());
    apply_image(&plan, MPI_OP_NULL, received, expected);
    check_image(&plan, window.base, expected, "target");
    free(received);
    free(expected);

    if (fetches(call)) {
        char *old = drawn_image(&plan, TARGET_GUARD, next_rank());
        expected = drawn_image(&plan, RESULT_GUARD, test_rank);
        apply_image(&plan, MPI_REPLACE, old, expected);
        check_image(&plan, results, expected, "result");
        free(old);
        free(expected);
    }
    free(results);
    window_close(&window);
}

/* 67 elements reach both the body and the tail of a vector loop. */
FLAVOR_CASE(accumulate_every_operation_and_type)
{
    try_all(flavor, ACCUMULATE, 1);
    try_all(flavor, ACCUMULATE, 67);
    try_all(flavor, RACCUMULATE, 3);
}

FLAVOR_CASE(get_accumulate_every_operation_and_type)
{
    try_all(flavor, GET_ACCUMULATE, 1);
    try_all(flavor, GET_ACCUMULATE, 67);
    try_all(flavor, RGET_ACCUMULATE, 3);
}

FLAVOR_CASE(fetch_and_op_every_operation_and_type)
{
    try_all(flavor, FETCH_AND_OP, 1);
}

FLAVOR_CASE(compare_and_swap_every_type)
{
    try_all(flavor, COMPARE_AND_SWAP, 1);
}

/* Hardware atomics need alignment, and MPI does not. 61 also straddles a cache line. */
FLAVOR_CASE(atomics_work_at_odd_addresses)
{
    static const size_t offsets[] = {1, 12, 26, 61};
    struct window window = window_open(flavor, 128);
    int target = next_rank();
    int64_t step = 0x0102030405060708;
    int64_t twice = 2 * step;
    int64_t old[2];
    MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window.win);
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        MPI_Aint place = at(&window, target, offsets[i]);
        MPI_Accumulate(&step, 1, MPI_INT64_T, target, place, 1, MPI_INT64_T, MPI_SUM, window.win);
        MPI_Fetch_and_op(&step, &old[0], MPI_INT64_T, target, place, MPI_SUM, window.win);
        MPI_Win_flush(target, window.win);
        MPI_Compare_and_swap(&step, &twice, &old[1], MPI_INT64_T, target, place, window.win);
        MPI_Win_flush(target, window.win);
        CHECK_EQ(old[0], step);
        CHECK_EQ(old[1], twice);
    }
    MPI_Win_unlock(target, window.win);
    MPI_Barrier(MPI_COMM_WORLD);
    char expected[128] = {0};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        memcpy(expected + offsets[i], &step, sizeof(step));
    }
    CHECK_BYTES(window.base, expected, sizeof(expected));
    window_close(&window);
}

/* Long enough to be cut into pieces, strided, and with no room for the last pair's padding. */
FLAVOR_CASE(pairs_work_in_long_derived_types)
{
    struct pair {
        double value;
        int index;
    };
    enum {
        PAIR_COUNT = 6001
    };
    size_t bytes = (2 * PAIR_COUNT - 2) * sizeof(struct pair) + sizeof(double) + sizeof(int);
    struct window window = window_open(flavor, bytes);
    struct pair *mine = test_alloc(PAIR_COUNT * sizeof(*mine));
    for (int i = 0; i < PAIR_COUNT; i++) {
        mine[i] = (struct pair){1 + (i + test_rank) % test_size, test_rank};
    }
    MPI_Datatype every_second;
    MPI_Type_vector(PAIR_COUNT, 1, 2, MPI_DOUBLE_INT, &every_second);
    MPI_Type_commit(&every_second);
    epoch_begin(&window, FENCE);
    MPI_Accumulate(mine, PAIR_COUNT, MPI_DOUBLE_INT, 0, at(&window, 0, 0), 1, every_second,
                   MPI_MAXLOC, window.win);
    epoch_end(&window, FENCE);
    const struct pair *best = window.base;
    for (int i = 0; test_rank == 0 && i < 2 * PAIR_COUNT - 1; i++) {
        CHECK(best[i].value == (i % 2 ? 0 : test_size));
        CHECK_EQ(best[i].index, i % 2 ? 0 : test_size - 1 - i / 2 % test_size);
    }
    MPI_Type_free(&every_second);
    free(mine);
    window_close(&window);
}

#ifdef __x86_64__
typedef __float128 fortran_real16;
#else
typedef long double fortran_real16;
#endif

/* The host's own reductions take these for long double, which on x86 is another format. */
FLAVOR_CASE(fortran_quadruple_precision_is_kept)
{
#ifdef MPI_REAL16
    struct window window = window_open(flavor, 4 * sizeof(fortran_real16));
    const fortran_real16 *mine = window.base;
    fortran_real16 fine = 1 + (fortran_real16)0x1p-100;
    fortran_real16 operand[2] = {fine, -2};
    fortran_real16 imaginary_unit[2] = {0, 1};
    fortran_real16 old = 0;
    int target = next_rank();
    MPI_Aint sum = at(&window, target, 0);
    MPI_Aint least = at(&window, target, sizeof(old));
    MPI_Aint product = at(&window, target, 2 * sizeof(old));
    epoch_begin(&window, FENCE);
    MPI_Accumulate(&fine, 1, MPI_REAL16, target, sum, 1, MPI_REAL16, MPI_SUM, window.win);
    MPI_Fetch_and_op(&fine, &old, MPI_REAL16, target, sum, MPI_SUM, window.win);
    MPI_Accumulate(&operand[1], 1, MPI_REAL16, target, least, 1, MPI_REAL16, MPI_MIN, window.win);
    MPI_Accumulate(operand, 1, MPI_COMPLEX32, target, product, 1, MPI_COMPLEX32, MPI_SUM,
                   window.win);
    MPI_Accumulate(imaginary_unit, 1, MPI_COMPLEX32, target, product, 1, MPI_COMPLEX32, MPI_PROD,
                   window.win);
    epoch_end(&window, FENCE);
    CHECK(old == fine && mine[0] == 2 * fine && mine[1] == -2);
    CHECK(mine[2] == 2 && mine[3] == fine);
    window_close(&window);
#else
    (void)flavor;
    test_skip("the host has no MPI_REAL16");
#endif
}

const struct test_case operations[] = {TEST_CASE(accumulate_every_operation_and_type),
                                       TEST_CASE(get_accumulate_every_operation_and_type),
                                       TEST_CASE(fetch_and_op_every_operation_and_type),
                                       TEST_CASE(compare_and_swap_every_type),
                                       TEST_CASE(atomics_work_at_odd_addresses),
                                       TEST_CASE(pairs_work_in_long_derived_types),
                                       TEST_CASE(fortran_quadruple_precision_is_kept),
                                       TEST_END};
