/* All one-sided cases of correct, single-threaded programs, so that one job can run them.
 * They need two ranks or more. */
#include "cases.h"
#include "window.h"

#define MAX_CASES 128

int main(int argc, char **argv)
{
    static const struct test_case *const subjects[] = {
        creation_cases, transfer_cases,  operation_cases, datatype_cases, active_target_cases,
        lock_cases,     atomicity_cases, dynamic_cases,   liveness_cases, random_cases};
    static struct test_case cases[MAX_CASES + 1];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        for (const struct test_case *test = subjects[i]; test->name != NULL; test++) {
            CHECK(count < MAX_CASES);
            cases[count++] = *test;
        }
    }
    return test_main(argc, argv, MPI_THREAD_SINGLE, cases);
}
