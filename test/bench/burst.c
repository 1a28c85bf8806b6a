/* A burst of sends from rank 1, which then computes. The time runs from rank 0's request for the
 * burst until it has every message, so it shows a send that waits for the sender's next call. */
#include <stdlib.h>

#include "bench.h"

#define IDLE_SECONDS 3.5
#define WAKING_SECONDS 5e-3

enum {
    BURSTS_BEFORE_IDLING = 4
};

static char *sent;
static char *received;
static MPI_Request *requests;

static void prepare(const command_t *command)
{
    sent = send_buffer(command->bytes * (size_t)command->depth);
    received = receive_buffer(command->bytes * (size_t)command->depth);
    requests = request_array((size_t)command->depth);
}

static void prepare_buffered(const command_t *command)
{
    prepare(command);
    /* Room for several bursts: a component may keep one after it has arrived. */
    size_t bytes = 8 * (command->bytes + MPI_BSEND_OVERHEAD) * (size_t)command->depth;
    void *buffer = malloc(bytes);
    if (buffer == NULL) {
        die("no memory for a buffer of %zu bytes", bytes);
    }
    MPI_Buffer_attach(buffer, (int)bytes);
}

static void finish_buffered(void)
{
    void *buffer = NULL;
    int bytes = 0;
    MPI_Buffer_detach(&buffer, &bytes);
    free(buffer);
}

static void send_burst(const command_t *command, bool buffered)
{
    int bytes = (int)command->bytes;
    MPI_Recv(NULL, 0, MPI_BYTE, 0, TAG_ACK, team_comm, MPI_STATUS_IGNORE);
    for (int i = 0; i < command->depth; i++) {
        const char *message = sent + i * command->bytes;
        if (buffered) {
            MPI_Bsend(message, bytes, MPI_BYTE, 0, TAG_DATA, team_comm);
        } else {
            MPI_Isend(message, bytes, MPI_BYTE, 0, TAG_DATA, team_comm, &requests[i]);
        }
    }
    spell_compute();
    MPI_Waitall(buffered ? 0 : command->depth, requests, MPI_STATUSES_IGNORE);
}

static double receive_burst(const command_t *command)
{
    for (int i = 0; i < command->depth; i++) {
        MPI_Irecv(received + i * command->bytes, (int)command->bytes, MPI_BYTE, 1, TAG_DATA,
                  team_comm, &requests[i]);
    }
    double start = now();
    MPI_Send(NULL, 0, MPI_BYTE, 1, TAG_ACK, team_comm);
    MPI_Waitall(command->depth, requests, MPI_STATUSES_IGNORE);
    double took = now() - start;
    spell_end();
    return took;
}

static double burst(const command_t *command, bool buffered)
{
    if (team_rank == 0) {
        return receive_burst(command);
    }
    send_burst(command, buffered);
    return 0;
}

static long bursts(const command_t *command, long iterations, bool buffered)
{
    for (long i = 0; i < iterations; i++) {
        MPI_Barrier(team_comm);
        sample_part(burst(command, buffered));
    }
    return iterations;
}

static long isend_burst(const command_t *command, long iterations)
{
    return bursts(command, iterations, false);
}

static long bsend_burst(const command_t *command, long iterations)
{
    return bursts(command, iterations, true);
}

/* The ranks have been busy before, as in a program that alternates between phases. */
static void prepare_idle(const command_t *command)
{
    prepare(command);
    for (int i = 0; i < BURSTS_BEFORE_IDLING; i++) {
        burst(command, false);
    }
}

static long idle_burst(const command_t *command, long iterations)
{
    for (long i = 0; i < iterations; i++) {
        double end = now() + IDLE_SECONDS;
        poll_idly(IDLE_SECONDS - 2 * WAKING_SECONDS, poll_once);
        /* Rank 1 is in its receive first, so that the end of its last nap is not timed. */
        while (team_rank == 0 && now() < end + WAKING_SECONDS) {
            poll_once();
        }
        sample_part(burst(command, false));
    }
    return iterations;
}

const kernel_t burst_kernels[] = {
    {"isend-burst", prepare, isend_burst, NULL, false},
    {"bsend-burst", prepare_buffered, bsend_burst, finish_buffered, false},
    {"idle-burst", prepare_idle, idle_burst, NULL, false},
    {NULL, NULL, NULL, NULL, false},
};
