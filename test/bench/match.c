/* Matching against long queues. Each message has its own tag and is wanted in the reverse of the
 * queue's order. The time per message includes posting, sending and waiting. */
#include "bench.h"

static char *sent;
static char *received;
static MPI_Request *requests;

static void prepare(const command_t *command)
{
    sent = send_buffer(command->bytes);
    received = receive_buffer(command->bytes * (size_t)command->depth);
    requests = request_array((size_t)command->depth);
}

/* Rank 0 goes on when rank 1 has come this far. */
static void await_receiver(void)
{
    if (team_rank == 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, 1, TAG_ACK, team_comm, MPI_STATUS_IGNORE);
    } else {
        MPI_Send(NULL, 0, MPI_BYTE, 0, TAG_ACK, team_comm);
    }
}

static long posted(const command_t *command, long iterations, int source)
{
    int bytes = (int)command->bytes;
    for (long i = 0; i < iterations; i++) {
        if (team_rank == 0) {
            await_receiver();
            for (int tag = command->depth - 1; tag >= 0; tag--) {
                MPI_Send(sent, bytes, MPI_BYTE, 1, tag, team_comm);
            }
        } else {
            for (int tag = 0; tag < command->depth; tag++) {
                MPI_Irecv(received + tag * command->bytes, bytes, MPI_BYTE, source, tag, team_comm,
                          &requests[tag]);
            }
            await_receiver();
            MPI_Waitall(command->depth, requests, MPI_STATUSES_IGNORE);
        }
    }
    await_receiver();
    return iterations * command->depth;
}

static long posted_named(const command_t *command, long iterations)
{
    return posted(command, iterations, 0);
}

static long posted_any(const command_t *command, long iterations)
{
    return posted(command, iterations, MPI_ANY_SOURCE);
}

/* The first receive is for the last message, so all the others have to queue. */
static long unexpected_any(const command_t *command, long iterations)
{
    int bytes = (int)command->bytes;
    for (long i = 0; i < iterations; i++) {
        if (team_rank == 0) {
            for (int tag = 0; tag < command->depth; tag++) {
                MPI_Isend(sent, bytes, MPI_BYTE, 1, tag, team_comm, &requests[tag]);
            }
            MPI_Waitall(command->depth, requests, MPI_STATUSES_IGNORE);
        } else {
            for (int tag = command->depth - 1; tag >= 0; tag--) {
                MPI_Recv(received, bytes, MPI_BYTE, MPI_ANY_SOURCE, tag, team_comm,
                         MPI_STATUS_IGNORE);
            }
        }
        await_receiver();
    }
    return iterations * command->depth;
}

const kernel_t match_kernels[] = {
    {"posted-named", prepare, posted_named, NULL, false},
    {"posted-any", prepare, posted_any, NULL, false},
    {"unexpected-any", prepare, unexpected_any, NULL, false},
    {NULL, NULL, NULL, NULL, false},
};
