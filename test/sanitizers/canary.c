/* Faults made on purpose, in ferry's own code, to prove that the sanitizers would see one. */
#include "harness/harness.h"

#include <ferry/select.h>
#include <pthread.h>
#include <stdlib.h>

static void overflow(void)
{
    char in[32];
    char *out = test_alloc(sizeof(in) / 2);
    MPI_Sendrecv(out, sizeof(in), MPI_BYTE, 0, 1, in, sizeof(in), MPI_BYTE, 0, 1, MPI_COMM_SELF,
                 MPI_STATUS_IGNORE);
    free(out);
}

static void leak(void)
{
    for (int i = 0; i < 10; i++) {
        CHECK(ferry_settings_read() != NULL);
    }
}

static void *scribble(void *word)
{
    *(long *)word = 1;
    return NULL;
}

static void race(void)
{
    static long out;
    long in;
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, scribble, &out), 0);
    MPI_Sendrecv(&out, 1, MPI_LONG, 0, 1, &in, 1, MPI_LONG, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    pthread_join(thread, NULL);
}

static const struct test_case cases[] = {TEST_CASE_BY_NAME(overflow), TEST_CASE_BY_NAME(leak),
                                         TEST_CASE_BY_NAME(race), TEST_END};

int main(int argc, char **argv)
{
    return test_main(argc, argv, MPI_THREAD_MULTIPLE, cases);
}
