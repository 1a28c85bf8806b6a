/* Whether the ranks of a job yield when idle, which switches ferry's fast waits off. */
#include "harness/harness.h"

static void idle_ranks_keep_their_cores(void)
{
    CHECK(!test_cvar("mpi_yield_when_idle"));
}

static void idle_ranks_yield(void)
{
    CHECK(test_cvar("mpi_yield_when_idle"));
}

static const struct test_case cases[] = {TEST_CASE(idle_ranks_keep_their_cores),
                                         TEST_CASE_BY_NAME(idle_ranks_yield), TEST_END};

int main(int argc, char **argv)
{
    return test_main(argc, argv, MPI_THREAD_SINGLE, cases);
}
