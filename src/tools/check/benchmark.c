/* One job of ferry-compare. The first and the last rank are a pair, which puts them on different
 * nodes however the ranks are mapped. All ranks take part in the collectives. */
#include "tools/check/check.h"

#include <stdlib.h>
#include <string.h>

#include <mpi.h>

enum {
    KIB = 1 << 10,
    MIB = 1 << 20,
    WINDOW = 16, /* messages under way in a stream */
    SAMPLES = 5
};

#define SAMPLE_SECONDS 0.004

typedef struct job {
    int rank;
    int size;
    int partner; /* MPI_PROC_NULL outside the pair */
    char *out;
    char *in;
    MPI_Win window;
} job_t;

typedef struct test {
    const char *name;
    void (*step)(const job_t *job, int size);
    int operations; /* in a step */
    int sizes[6];   /* ends with 0 */
} test_t;

static void ping_pong(const job_t *job, int size)
{
    if (job->rank == 0) {
        MPI_Send(job->out, size, MPI_BYTE, job->partner, 0, MPI_COMM_WORLD);
    }
    MPI_Recv(job->in, size, MPI_BYTE, job->partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (job->rank != 0) {
        MPI_Send(job->out, size, MPI_BYTE, job->partner, 0, MPI_COMM_WORLD);
    }
}

static void stream(const job_t *job, int size)
{
    MPI_Request requests[WINDOW];
    for (int i = 0; i < WINDOW; i++) {
        (job->rank == 0
             ? MPI_Isend(job->out, size, MPI_BYTE, job->partner, 0, MPI_COMM_WORLD, &requests[i])
             : MPI_Irecv(job->in + (size_t)i * size, size, MPI_BYTE, job->partner, 0,
                         MPI_COMM_WORLD, &requests[i]));
    }
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    if (job->rank == 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, job->partner, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Send(NULL, 0, MPI_BYTE, job->partner, 1, MPI_COMM_WORLD);
    }
}

static void exchange(const job_t *job, int size)
{
    MPI_Sendrecv(job->out, size, MPI_BYTE, job->partner, 0, job->in, size, MPI_BYTE, job->partner,
                 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void allreduce(const job_t *job, int size)
{
    MPI_Allreduce(job->out, job->in, size / (int)sizeof(int64_t), MPI_INT64_T, MPI_MAX,
                  MPI_COMM_WORLD);
}

static void alltoall(const job_t *job, int size)
{
    MPI_Alltoall(job->out, size, MPI_BYTE, job->in, size, MPI_BYTE, MPI_COMM_WORLD);
}

/* The target of these waits in the broadcast that follows each sample. */

static void put(const job_t *job, int size)
{
    if (job->rank == 0) {
        MPI_Put(job->out, size, MPI_BYTE, job->partner, 0, size, MPI_BYTE, job->window);
        MPI_Win_flush(job->partner, job->window);
    }
}

static void get(const job_t *job, int size)
{
    if (job->rank == 0) {
        MPI_Get(job->in, size, MPI_BYTE, job->partner, 0, size, MPI_BYTE, job->window);
        MPI_Win_flush(job->partner, job->window);
    }
}

static void accumulate(const job_t *job, int size)
{
    int count = size / (int)sizeof(int64_t);
    if (job->rank == 0) {
        MPI_Accumulate(job->out, count, MPI_INT64_T, job->partner, 0, count, MPI_INT64_T, MPI_SUM,
                       job->window);
        MPI_Win_flush(job->partner, job->window);
    }
}

static void fetch_and_op(const job_t *job, int size)
{
    (void)size;
    if (job->rank == 0) {
        MPI_Fetch_and_op(job->out, job->in, MPI_INT64_T, job->partner, 0, MPI_SUM, job->window);
        MPI_Win_flush(job->partner, job->window);
    }
}

static const test_t message_tests[] = {{"latency", ping_pong, 2, {8, KIB, 8 * KIB, 64 * KIB, MIB}},
                                       {"stream", stream, WINDOW, {8, 8 * KIB, 64 * KIB, MIB}},
                                       {"exchange", exchange, 1, {8 * KIB, MIB}},
                                       {"allreduce", allreduce, 1, {8, 64 * KIB}},
                                       {"alltoall", alltoall, 1, {KIB}}};
static const test_t window_tests[] = {{"put", put, 1, {8, MIB}},
                                      {"get", get, 1, {8, MIB}},
                                      {"accumulate", accumulate, 1, {8, 64 * KIB}},
                                      {"fetch-and-op", fetch_and_op, 1, {8}}};

/* As rank 0 saw it, so that all ranks decide alike. */
static double time_steps(const job_t *job, const test_t *test, int size, long steps)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = ferry_seconds();
    for (long i = 0; i < steps; i++) {
        test->step(job, size);
    }
    double seconds = ferry_seconds() - start;
    MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return seconds;
}

/* Each line leaves at once, so that a component that crashes keeps its earlier results. */
static void run_test(const job_t *job, const test_t *test)
{
    for (const int *size = test->sizes; *size != 0; size++) {
        long steps = 1;
        time_steps(job, test, *size, 2); /* connects, and registers the buffers */
        while (time_steps(job, test, *size, steps) < SAMPLE_SECONDS) {
            steps *= 2;
        }
        double samples[SAMPLES];
        for (size_t i = 0; i < SAMPLES; i++) {
            samples[i] = time_steps(job, test, *size, steps) / (double)(steps * test->operations);
        }
        if (job->rank == 0) {
            printf(FERRY_RESULT_PREFIX "%s %d %g\n", test->name, *size,
                   ferry_nth_lowest(samples, SAMPLES, SAMPLES / 2));
            fflush(stdout);
        }
    }
}

/* In the rank itself, these beat the site's files and the launcher's options. A component that is
 * named runs or fails; none other takes its place. */
static void choose_components(const char *pml)
{
    setenv("OMPI_MCA_pml", pml, 1);
    setenv("OMPI_MCA_osc", strcmp(pml, "ob1") == 0 ? "^ferry,ucx" : pml, 1);
    if (strcmp(pml, "ucx") == 0) { /* or it declines all but Mellanox's cards */
        setenv("OMPI_MCA_pml_ucx_tls", "any", 1);
        setenv("OMPI_MCA_pml_ucx_devices", "any", 1);
    }
}

int ferry_benchmark(const char *pml)
{
    job_t job;
    choose_components(pml);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &job.size);
    if (job.size < 2 || strcmp(ferry_host_selected_pml(), pml) != 0) {
        fprintf(stderr,
                "ferry-compare: this needs two or more ranks on pml/%s, and has %d on pml/%s\n",
                pml, job.size, ferry_host_selected_pml());
        MPI_Finalize();
        return EXIT_FAILURE;
    }
    int last = job.size - 1;
    job.partner = job.rank == 0 ? last : job.rank == last ? 0 : MPI_PROC_NULL;
    size_t bytes = FERRY_MAX((size_t)WINDOW * MIB, (size_t)job.size * KIB);
    job.in = ferry_must(malloc(bytes));
    /* Pages that were never written are all the same page. */
    job.out = memset(ferry_must(malloc(bytes)), 1, FERRY_MAX((size_t)MIB, (size_t)job.size * KIB));
    ferry_for_each (test, message_tests, FERRY_COUNT(message_tests)) {
        run_test(&job, test);
    }

    void *memory;
    MPI_Win_allocate(MIB, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &job.window);
    if (job.rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, job.partner, 0, job.window);
    }
    ferry_for_each (test, window_tests, FERRY_COUNT(window_tests)) {
        run_test(&job, test);
    }
    if (job.rank == 0) {
        MPI_Win_unlock(job.partner, job.window);
    }
    MPI_Win_free(&job.window);
    MPI_Finalize();
    free(job.in);
    free(job.out);
    return EXIT_SUCCESS;
}
