#include "mpi/progress/groups.h"

#include <string.h>

static const struct test_case cases[] = {TEST_GROUP(absence), TEST_GROUP(buffering),
                                         TEST_GROUP(polling), TEST_GROUP(stale), TEST_END};

int main(int argc, char **argv)
{
    bool threads = argc > 1 && strncmp(argv[1], "threads", strlen("threads")) == 0;
    return test_main(argc, argv, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, cases);
}
