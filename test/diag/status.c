/* Jobs for status.suite to ask. Each rank writes its pid to a file, and the job goes on to its end
 * once the file "stop" exists. The suite finds the lines that end in a comment. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/harness.h"

#define WORLD MPI_COMM_WORLD

static void write_pid(const char *name, int number)
{
    char path[32];
    snprintf(path, sizeof(path), "%s.%d", name, number);
    FILE *file = fopen(path, "w");
    CHECK(file != NULL);
    fprintf(file, "%d\n", getpid());
    fclose(file);
}

static void compute(void)
{
    while (access("stop", F_OK) != 0) {
        usleep(50000);
    }
}

static void rank_2_is_late_to_split(void)
{
    int value = 0;
    write_pid("pid", test_rank);
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
    if (test_rank == 2) {
        compute();
    }
    MPI_Comm half;
    MPI_Comm_split(WORLD, test_rank % 2, 0, &half); /* split */
    MPI_Comm_free(&half);
}

/* Rank 2 has also sent rank 0 what it wants next, which is no sign of a fault. */
static void two_poll_and_one_waits(void)
{
    MPI_Request request;
    int done = 0;
    write_pid("pid", test_rank);
    if (test_rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, 2, 1, WORLD, MPI_STATUS_IGNORE); /* receive */
        MPI_Recv(NULL, 0, MPI_INT, 2, 2, WORLD, MPI_STATUS_IGNORE);
    } else if (test_rank == 1) {
        while (!done) {
            MPI_Iprobe(2, 1, WORLD, &done, MPI_STATUS_IGNORE); /* probe */
        }
        MPI_Recv(NULL, 0, MPI_INT, 2, 1, WORLD, MPI_STATUS_IGNORE);
    } else if (test_rank == 2) {
        MPI_Send(NULL, 0, MPI_INT, 0, 2, WORLD);
        compute();
        for (int rank = 0; rank < test_size; rank++) {
            MPI_Send(NULL, 0, MPI_INT, rank == 2 ? MPI_PROC_NULL : rank, 1, WORLD);
        }
    } else {
        MPI_Irecv(NULL, 0, MPI_INT, 2, 1, WORLD, &request);
        while (!done) {
            usleep(20000);
            MPI_Test(&request, &done, MPI_STATUS_IGNORE); /* test */
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void all_compute(void)
{
    MPI_Barrier(WORLD);
    write_pid("pid", test_rank);
    compute();
}

static void a_child_computes(void)
{
    write_pid("pid", test_rank);
    pid_t child = fork();
    if (child == 0) {
        write_pid("child", test_rank);
        compute();
        _exit(EXIT_SUCCESS);
    }
    CHECK_EQ(waitpid(child, NULL, 0), child);
}

static void traffic(void)
{
    char sent[3000];
    char received[sizeof(sent)];
    int from = (test_rank + test_size - 1) % test_size;
    write_pid("pid", test_rank);
    for (int round = 0, stops = 0; !stops; round++) {
        test_fill(sent, sizeof(sent), round + test_rank);
        MPI_Sendrecv(sent, sizeof(sent), MPI_BYTE, (test_rank + 1) % test_size, 0, received,
                     sizeof(received), MPI_BYTE, from, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_FILLED(received, sizeof(received), round + from);
        stops = access("stop", F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &stops, 1, MPI_INT, MPI_MAX, WORLD);
    }
}

static const struct test_case cases[] = {TEST_CASE(rank_2_is_late_to_split),
                                         TEST_CASE(two_poll_and_one_waits),
                                         TEST_CASE(all_compute),
                                         TEST_CASE(a_child_computes),
                                         TEST_CASE(traffic),
                                         TEST_END};

int main(int argc, char **argv)
{
    return test_main(argc, argv, MPI_THREAD_SINGLE, cases);
}
