/* Ping-pongs, streams and exchanges between two ranks, and memcpy as their limit. Every message
 * in flight has its own buffer. */
#include <string.h>

#include "bench.h"

static char *sent;
static char *received;
static MPI_Request *requests;
static MPI_Datatype vector;

static void prepare_contiguous(const command_t *command)
{
    sent = send_buffer(command->bytes * (size_t)command->depth);
    received = receive_buffer(command->bytes * (size_t)command->depth);
    requests = request_array(2 * (size_t)command->depth);
}

static void prepare_strided(const command_t *command)
{
    sent = send_buffer(2 * command->bytes);
    received = receive_buffer(2 * command->bytes);
    vector = every_second_double(command->bytes);
}

static void finish_strided(void)
{
    MPI_Type_free(&vector);
}

static long ping_pong(long iterations, int count, MPI_Datatype type, size_t written_bytes)
{
    int peer = 1 - team_rank;
    for (long i = 0; i < iterations; i++) {
        if (peer == 0) {
            MPI_Recv(received, count, type, peer, TAG_DATA, team_comm, MPI_STATUS_IGNORE);
        }
        if (written_bytes != 0) {
            memset(sent, (int)i, written_bytes);
        }
        MPI_Send(sent, count, type, peer, TAG_DATA, team_comm);
        if (peer == 1) {
            MPI_Recv(received, count, type, peer, TAG_DATA, team_comm, MPI_STATUS_IGNORE);
        }
    }
    return 2 * iterations;
}

static long latency(const command_t *command, long iterations)
{
    return ping_pong(iterations, (int)command->bytes, MPI_BYTE,
                     command->written ? command->bytes : 0);
}

static void compute(double seconds)
{
    for (double end = now() + seconds; now() < end;) {
    }
}

/* An operation is a round trip to a rank that has waited 200 microseconds for it. */
static long after_pause(const command_t *command, long iterations)
{
    for (long i = 0; i < iterations; i++) {
        /* Uneven, so that the message does not meet every poll in the same phase. */
        compute(team_rank == 0 ? 200e-6 + (double)(i % 16) * 0.7e-6 : 0);
        double start = now();
        ping_pong(1, (int)command->bytes, MPI_BYTE, 0);
        sample_part(now() - start);
    }
    return iterations;
}

static long strided(const command_t *command, long iterations)
{
    return ping_pong(iterations, 1, vector, command->written ? 2 * command->bytes : 0);
}

static void post_receives(const command_t *command, MPI_Request *into)
{
    for (int i = 0; i < command->depth; i++) {
        MPI_Irecv(received + i * command->bytes, (int)command->bytes, MPI_BYTE, 1 - team_rank,
                  TAG_DATA, team_comm, &into[i]);
    }
}

static void post_sends(const command_t *command, long iteration, MPI_Request *into)
{
    for (int i = 0; i < command->depth; i++) {
        char *message = sent + i * command->bytes;
        if (command->written) {
            memset(message, (int)iteration, command->bytes);
        }
        MPI_Isend(message, (int)command->bytes, MPI_BYTE, 1 - team_rank, TAG_DATA, team_comm,
                  &into[i]);
    }
}

/* The receiver acknowledges each window of messages. */
static long stream(const command_t *command, long iterations)
{
    for (long i = 0; i < iterations; i++) {
        if (team_rank == 0) {
            post_sends(command, i, requests);
            MPI_Waitall(command->depth, requests, MPI_STATUSES_IGNORE);
            MPI_Recv(NULL, 0, MPI_BYTE, 1, TAG_ACK, team_comm, MPI_STATUS_IGNORE);
        } else {
            post_receives(command, requests);
            MPI_Waitall(command->depth, requests, MPI_STATUSES_IGNORE);
            MPI_Send(NULL, 0, MPI_BYTE, 0, TAG_ACK, team_comm);
        }
    }
    return iterations * command->depth;
}

static void exchange(const command_t *command, long iterations, double compute_seconds)
{
    for (long i = 0; i < iterations; i++) {
        post_receives(command, requests);
        post_sends(command, i, requests + command->depth);
        if (compute_seconds > 0) {
            compute(compute_seconds);
        }
        MPI_Waitall(2 * command->depth, requests, MPI_STATUSES_IGNORE);
    }
}

/* An operation is one message each way. */
static long both_ways(const command_t *command, long iterations)
{
    exchange(command, iterations, 0);
    return iterations * command->depth;
}

/* An operation is the whole exchange, with 100 microseconds of computing between posting and
 * waiting. A send that is held back until the wait loses that overlap. */
static long post_compute_wait(const command_t *command, long iterations)
{
    exchange(command, iterations, 100e-6);
    return iterations;
}

static long to_self(const command_t *command, long iterations)
{
    int bytes = (int)command->bytes;
    for (long i = 0; team_rank == 0 && i < iterations; i++) {
        MPI_Irecv(received, bytes, MPI_BYTE, 0, TAG_DATA, team_comm, &requests[0]);
        MPI_Isend(sent, bytes, MPI_BYTE, 0, TAG_DATA, team_comm, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    return iterations;
}

static long copy(const command_t *command, long iterations)
{
    for (long i = 0; team_rank == 0 && i < iterations; i++) {
        for (size_t at = 0; at < command->depth * command->bytes; at += command->bytes) {
            if (command->written) {
                memset(sent + at, (int)i, command->bytes);
            }
            memcpy(received + at, sent + at, command->bytes);
        }
    }
    return iterations * command->depth;
}

static void prepare_copy(const command_t *command)
{
    if (command->bytes == 0) {
        die("memcpy needs at least 1 byte");
    }
    prepare_contiguous(command);
}

const kernel_t transfer_kernels[] = {
    {"latency", prepare_contiguous, latency, NULL, false},
    {"after-pause", prepare_contiguous, after_pause, NULL, false},
    {"strided", prepare_strided, strided, finish_strided, false},
    {"stream", prepare_contiguous, stream, NULL, false},
    {"both-ways", prepare_contiguous, both_ways, NULL, false},
    {"exchange", prepare_contiguous, both_ways, NULL, false},
    {"self", prepare_contiguous, to_self, NULL, false},
    {"post-compute-wait", prepare_contiguous, post_compute_wait, NULL, false},
    {"memcpy", prepare_copy, copy, NULL, true},
    {NULL, NULL, NULL, NULL, false},
};
