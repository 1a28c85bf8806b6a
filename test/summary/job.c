/* Jobs whose summaries are known. summary.suite finds the line of a call by its comment. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness/harness.h"

#define STEPS 4
#define STEP_US 20000

static char *program;

static void work(void)
{
    usleep(test_rank == 1 ? 10 * STEP_US : STEP_US);
}

static void allreduce(void)
{
    for (int step = 0, sum = 0; step < STEPS; step++) {
        work();
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* MPI_Allreduce */
    }
}

/* The host waits for this one in a loop of its own. */
static void comm_dup(void)
{
    for (int step = 0; step < STEPS; step++) {
        work();
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_WORLD, &copy); /* MPI_Comm_dup */
        MPI_Comm_free(&copy);
    }
}

static void any_source(void)
{
    for (int step = 0; step < STEPS; step++) {
        work();
        if (test_rank == 1) {
            MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
        } else {
            MPI_Status from;
            MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &from); /* MPI_Recv */
        }
    }
}

static void poll_for_rank_1(bool probes)
{
    for (int step = 0; step < STEPS; step++) {
        work();
        if (test_rank == 1) {
            MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
            continue;
        }
        for (int found = !probes; !found;) {
            MPI_Iprobe(1, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE); /* MPI_Iprobe */
        }
        MPI_Request request;
        MPI_Irecv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
        for (int done = 0; !done;) {
            MPI_Test(&request, &done, MPI_STATUS_IGNORE); /* MPI_Test */
        }
    }
}

static void test_loop(void)
{
    poll_for_rank_1(false);
}

static void probe_loop(void)
{
    poll_for_rank_1(true);
}

static MPI_Win new_window(void)
{
    void *base;
    MPI_Win win;
    MPI_Win_allocate(1 << 20, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    return win;
}

static void fence(void)
{
    MPI_Win win = new_window();
    for (int step = 0; step < STEPS; step++) {
        work();
        MPI_Win_fence(0, win); /* MPI_Win_fence */
    }
    MPI_Win_free(&win);
}

/* A clock that stands still while this thread waits for a core. */
static double own_seconds(void)
{
    double now = MPI_Wtime(); /* first, so that it never runs ahead */
    char line[80] = "";
    FILE *file = fopen("/proc/thread-self/schedstat", "re");
    if (file != NULL) {
        (void)!fgets(line, sizeof(line), file);
        fclose(file);
    }
    return now - 1e-9 * strtod(line + strcspn(line, " "), NULL);
}

/* Each rank computes until it is a step past the furthest. A rank that the machine held up, as a
 * hypervisor may, would be a true straggler; this way the others catch up with it. */
static void balanced(void)
{
    double done = 0, furthest = 0, goal = 0;
    for (int step = 0; step < 20 || furthest > goal + 0.01; step++) {
        goal = furthest + 0.01;
        for (double start = own_seconds() - done; done < goal;) {
            done = own_seconds() - start;
        }
        MPI_Allreduce(&done, &furthest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
}

/* None of these calls waits. */
static void fast_calls(void)
{
    for (int i = 0, received; i < 500000; i++) {
        MPI_Request request;
        MPI_Irecv(&received, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
        MPI_Send(&i, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

/* Each sends its right-hand neighbour a kilobyte for each rank up to itself. */
static void shift(void)
{
    char *data = test_alloc((size_t)2000 * test_size);
    MPI_Sendrecv(data, 1000 * (test_rank + 1), MPI_BYTE, (test_rank + 1) % test_size, 0,
                 data + (size_t)1000 * test_size, 1000 * test_size, MPI_BYTE, MPI_ANY_SOURCE, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    free(data);
}

/* More puts than are all looked at, with a large one among them. */
static void one_sided(void)
{
    MPI_Win win = new_window();
    long *data = test_alloc(1 << 20);
    if (test_rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        for (int i = 0; i < 30000; i++) {
            MPI_Put(data, 1, MPI_LONG, 1, (MPI_Aint)8 * i, 1, MPI_LONG, win);
        }
        MPI_Put(data, 500000, MPI_BYTE, 1, 500000, 500000, MPI_BYTE, win);
        MPI_Win_flush(1, win);
        MPI_Get(data, 100, MPI_LONG, 1, 0, 100, MPI_LONG, win);
        MPI_Accumulate(data + 100, 2, MPI_LONG, 1, 1000, 2, MPI_LONG, MPI_SUM, win);
        MPI_Fetch_and_op(data + 102, data + 103, MPI_LONG, 1, 2000, MPI_SUM, win);
        MPI_Win_unlock(1, win);
    }
    MPI_Win_free(&win);
    free(data);
}

static void spawn(void)
{
    MPI_Comm children;
    MPI_Comm_spawn(program, (char *[]){"child", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                   &children, MPI_ERRCODES_IGNORE);
    MPI_Barrier(children);
    MPI_Comm_disconnect(&children);
}

static void child(void)
{
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    MPI_Barrier(parent);
    MPI_Comm_disconnect(&parent);
}

static void change_folder(void)
{
    CHECK_EQ(chdir("/"), 0);
}

static void abort_job(void)
{
    MPI_Abort(MPI_COMM_WORLD, 3);
}

static void nothing(void)
{
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {TEST_CASE(allreduce),  TEST_CASE(comm_dup),
                                             TEST_CASE(any_source), TEST_CASE(test_loop),
                                             TEST_CASE(probe_loop), TEST_CASE(fence),
                                             TEST_CASE(balanced),   TEST_CASE(fast_calls),
                                             TEST_CASE(shift),      TEST_CASE(one_sided),
                                             TEST_CASE(spawn),      TEST_CASE(child),
                                             TEST_CASE(nothing),    TEST_CASE(change_folder),
                                             TEST_CASE(abort_job),  TEST_END};
    program = argv[0];
    return test_main(argc, argv, MPI_THREAD_SINGLE, cases);
}
