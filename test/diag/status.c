/* Jobs for status.suite to ask. Each rank writes its pid to a file, and the job goes on to its end
 * once the file "stop" exists. The suite finds the lines that end in a comment. */
#include <dlfcn.h>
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

/* Rank 0 waits for rank 1, which tests for its answer every so often, and could send at any time.
 */
static void tests_between_steps(useconds_t step_us)
{
    MPI_Request request;
    write_pid("pid", test_rank);
    if (test_rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, 1, 1, WORLD, MPI_STATUS_IGNORE); /* result */
        MPI_Send(NULL, 0, MPI_INT, 1, 2, WORLD);
        return;
    }
    MPI_Irecv(NULL, 0, MPI_INT, 0, 2, WORLD, &request);
    for (int done; access("stop", F_OK) != 0;) {
        usleep(step_us);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    MPI_Send(NULL, 0, MPI_INT, 0, 1, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void tests_between_long_steps(void)
{
    tests_between_steps(100000);
}

static void tests_between_short_steps(void)
{
    tests_between_steps(5000);
}

/* Both stay in MPI, where a failure would end the job. Rank 0 sends once "send" exists. */
static void never_talk(void)
{
    write_pid("pid", test_rank);
    for (int found; access("stop", F_OK) != 0;) {
        MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &found, MPI_STATUS_IGNORE);
        usleep(20000);
        if (test_rank == 0 && access("send", F_OK) == 0) {
            MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
        }
    }
    exit(MPI_Finalize()); /* without the harness's barrier */
}

/* All but one rank form a communicator, in which the last computes and the others wait for any. */
static void many_receive_from_anyone(void)
{
    MPI_Comm most;
    int last = test_size - 2;
    MPI_Comm_split(WORLD, test_rank > last, 0, &most);
    write_pid("pid", test_rank);
    if (test_rank < last) {
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, most, MPI_STATUS_IGNORE);
    } else {
        compute();
    }
    for (int rank = 0; test_rank == last && rank < last; rank++) {
        MPI_Send(NULL, 0, MPI_INT, rank, 0, most);
    }
    MPI_Comm_free(&most);
}

/* The suite builds the library, whose constructor computes and then calls MPI. */
static void computes_in_dlopen(void)
{
    MPI_Send(NULL, 0, MPI_INT, test_rank, 1, WORLD);
    MPI_Recv(NULL, 0, MPI_INT, test_rank, 1, WORLD, MPI_STATUS_IGNORE);
    CHECK(dlopen("./plugin.so", RTLD_NOW) != NULL);
}

/* With a summary, a call as large as this is always timed. */
static void computes_after_a_large_message(void)
{
    static char buffer[40000];
    MPI_Barrier(WORLD);
    if (test_rank == 0) {
        MPI_Send(buffer, sizeof(buffer), MPI_BYTE, 1, 0, WORLD);
    } else {
        MPI_Recv(buffer, sizeof(buffer), MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    write_pid("pid", test_rank);
    compute();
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
                                         TEST_CASE(tests_between_long_steps),
                                         TEST_CASE(tests_between_short_steps),
                                         TEST_CASE(never_talk),
                                         TEST_CASE(many_receive_from_anyone),
                                         TEST_CASE(computes_in_dlopen),
                                         TEST_CASE(computes_after_a_large_message),
                                         TEST_CASE(all_compute),
                                         TEST_CASE(a_child_computes),
                                         TEST_CASE(traffic),
                                         TEST_END};

int main(int argc, char **argv)
{
    return test_main(argc, argv, MPI_THREAD_SINGLE, cases);
}
