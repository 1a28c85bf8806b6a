/* The longest call of rank 0 while it polls beside a large heap with holes, after a burst of
 * unexpected messages has made the component allocate. BYTES is the size of the heap. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "bench.h"

#define POLLING_SECONDS 1.3

enum {
    BLOCK_BYTES = 16384,
    MESSAGE_BYTES = 64
};

static char **blocks;
static size_t block_count;
static double longest;

static void make_heap(size_t bytes)
{
    block_count = bytes / BLOCK_BYTES;
    blocks = calloc(block_count + 1, sizeof(*blocks));
    if (blocks == NULL) {
        die("no memory for a heap of %zu bytes", bytes);
    }
    for (size_t i = 0; i < block_count; i++) {
        blocks[i] = malloc(BLOCK_BYTES);
        if (blocks[i] == NULL) {
            die("no memory for a heap of %zu bytes", bytes);
        }
        memset(blocks[i], 1, BLOCK_BYTES);
    }
    for (size_t i = 0; i < block_count; i += 2) {
        free(blocks[i]);
        blocks[i] = NULL;
    }
}

static void prepare(const command_t *command)
{
    if (team_rank == 0) {
        make_heap(command->bytes);
    }
    team_sleep();
}

static void finish(void)
{
    for (size_t i = 0; i < block_count; i++) {
        free(blocks[i]);
    }
    free(blocks);
    malloc_trim(0);
}

static void unexpected_burst(int messages)
{
    char *buffer = send_buffer(MESSAGE_BYTES);
    if (team_rank == 1) {
        MPI_Request *requests = request_array((size_t)messages + 1);
        for (int i = 0; i < messages; i++) {
            MPI_Isend(buffer, MESSAGE_BYTES, MPI_BYTE, 0, TAG_DATA, team_comm, &requests[i]);
        }
        MPI_Isend(NULL, 0, MPI_BYTE, 0, TAG_ACK, team_comm, &requests[messages]);
        MPI_Waitall(messages + 1, requests, MPI_STATUSES_IGNORE);
        return;
    }
    MPI_Recv(NULL, 0, MPI_BYTE, 1, TAG_ACK, team_comm, MPI_STATUS_IGNORE);
    for (int i = 0; i < messages; i++) {
        MPI_Recv(buffer, MESSAGE_BYTES, MPI_BYTE, 1, TAG_DATA, team_comm, MPI_STATUS_IGNORE);
    }
}

static double processor_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static long sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* Time that other processes take from the core is not the call's, but time asleep is. */
static void timed_poll(void)
{
    long slept = sleeps();
    double start = now();
    double processor_start = processor_seconds();
    poll_once();
    double processor = processor_seconds() - processor_start;
    double elapsed = now() - start;
    double took = sleeps() == slept ? processor : elapsed;
    longest = took > longest ? took : longest;
}

static long longest_call(const command_t *command, long iterations)
{
    for (long i = 0; i < iterations; i++) {
        unexpected_burst(command->depth);
        longest = 0;
        poll_idly(POLLING_SECONDS, timed_poll);
        sample_part(longest);
    }
    return iterations;
}

const kernel_t heap_kernels[] = {
    {"longest-call", prepare, longest_call, finish, false},
    {NULL, NULL, NULL, NULL, false},
};
