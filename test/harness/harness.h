/*
 * The harness of the MPI tests. A program lists its cases and hands them to test_main:
 *
 *     static const struct test_case cases[] = {TEST_CASE(sends_in_order), TEST_END};
 *
 *     int main(int argc, char **argv)
 *     {
 *         return test_main(argc, argv, MPI_THREAD_SINGLE, cases);
 *     }
 *
 * Every rank runs every case, with a barrier between cases. Arguments name the cases to run;
 * without any, all run except those listed with TEST_CASE_BY_NAME. TEST_GROUP includes another
 * list, and its name selects that list. Rank 0 prints one line per case, "ok NAME SECONDS" or
 * "skip NAME: REASON". A failed check ends the job.
 */
#ifndef FERRY_TEST_HARNESS_H
#define FERRY_TEST_HARNESS_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct test_case {
    const char *name;
    void (*run)(void);
    bool only_by_name;
    const struct test_case *group;
};

/* clang-format off */
#define TEST_CASE(function) {#function, function, false, NULL}
#define TEST_CASE_BY_NAME(function) {#function, function, true, NULL}
#define TEST_GROUP(cases) {#cases, NULL, false, cases}
#define TEST_END {NULL, NULL, false, NULL}
/* clang-format on */

/* In MPI_COMM_WORLD. */
extern int test_rank;
extern int test_size;

int test_main(int argc, char **argv, int thread_level, const struct test_case *cases);

/* For a program with a main of its own: starts MPI and proves that ferry is its PML. */
void test_init(int *argc, char ***argv, int thread_level);

/* That proof alone, for a program that starts MPI by other means. */
void test_check_pml(void);

/* Collective, and before MPI_Finalize. With FERRY_TEST_MIXED it proves that the job has two nodes,
 * and that their rings and the network between them have carried messages. test_main calls it. */
void test_check_mixed(void);

/* Marks the running case as skipped. Rank 0's call counts; the caller then returns. */
void test_skip(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Text that a failure in this thread will print, such as the size that a loop has reached. */
void test_context(const char *format, ...) __attribute__((format(printf, 1, 2)));

_Noreturn void test_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define FAIL(...) test_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))
#define CHECK_EQ(actual, expected)                                                                 \
    test_check_range(__FILE__, __LINE__, #actual, (long long)(actual), (long long)(expected), 0)
#define CHECK_GE(actual, least)                                                                    \
    test_check_range(__FILE__, __LINE__, #actual, (long long)(actual), (long long)(least), 1)
#define CHECK_LE(actual, most)                                                                     \
    test_check_range(__FILE__, __LINE__, #actual, (long long)(actual), (long long)(most), -1)
/* The code that an MPI call returned belongs to this error class. */
#define CHECK_CLASS(code, expected) test_check_class(__FILE__, __LINE__, #code, code, expected)
/* The bytes are those that test_fill wrote for this seed. */
#define CHECK_FILLED(buffer, bytes, seed) test_check_filled(__FILE__, __LINE__, buffer, bytes, seed)
#define CHECK_BYTES(actual, expected, bytes)                                                       \
    test_check_bytes(__FILE__, __LINE__, actual, expected, bytes)

/* slack: 0 wants the bound itself, 1 allows more, -1 allows less. */
void test_check_range(const char *file, int line, const char *what, long long actual,
                      long long bound, int slack);
void test_check_class(const char *file, int line, const char *what, int code, int expected);
void test_check_filled(const char *file, int line, const void *buffer, size_t bytes, uint64_t seed);
void test_check_bytes(const char *file, int line, const void *actual, const void *expected,
                      size_t bytes);

/* Zeroed memory, never NULL, for free(). */
void *test_alloc(size_t bytes) __attribute__((returns_nonnull));

/* Bytes that depend on the seed and on their place. */
void test_fill(void *buffer, size_t bytes, uint64_t seed);

/* FERRY_TEST_SEED, or 1. The same on all ranks. */
uint64_t test_seed(void);

/* A generator's whole state is one integer, and any value will do. */
uint64_t test_random(uint64_t *state);
size_t test_random_below(uint64_t *state, size_t bound);

/* A count of repeats, divided by FERRY_TEST_SLOWDOWN; at least 1. */
int test_scaled(int repeats);

/* The name of the path that test/run started this job on; "" without test/run. */
const char *test_path(void);

/* False only under FERRY_TEST_PML, where ferry's variables do not exist. */
bool test_on_ferry(void);

/* MPI_T variables by full name. One that is missing fails the test. */
unsigned long long test_pvar(const char *name);
size_t test_cvar(const char *name);

#endif
