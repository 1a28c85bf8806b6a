/* The smallest job: also the model for a new test program. */
#include "harness/harness.h"

static void passes_a_message_around(void)
{
    int next = (test_rank + 1) % test_size;
    int previous = (test_rank + test_size - 1) % test_size;
    char out[100];
    char in[100];
    MPI_Status status;
    test_fill(out, sizeof(out), test_rank);
    MPI_Sendrecv(out, sizeof(out), MPI_BYTE, next, 7, in, sizeof(in), MPI_BYTE, MPI_ANY_SOURCE,
                 MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    CHECK_EQ(status.MPI_SOURCE, previous);
    CHECK_EQ(status.MPI_TAG, 7);
    CHECK_FILLED(in, sizeof(in), previous);
}

static const struct test_case cases[] = {TEST_CASE(passes_a_message_around), TEST_END};

int main(int argc, char **argv)
{
    return test_main(argc, argv, MPI_THREAD_SINGLE, cases);
}
