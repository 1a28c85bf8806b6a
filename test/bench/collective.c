/* Collectives among any number of ranks. A nonblocking one is waited for at once. */
#include "bench.h"

static char *sent;
static char *received;
static MPI_Request *request;

static void prepare(const command_t *command)
{
    sent = send_buffer(command->bytes * (size_t)team_size);
    received = receive_buffer(command->bytes * (size_t)team_size);
    request = request_array(1);
}

static long barrier(const command_t *command, long iterations)
{
    (void)command;
    for (long i = 0; i < iterations; i++) {
        MPI_Barrier(team_comm);
    }
    return iterations;
}

static long ibarrier(const command_t *command, long iterations)
{
    (void)command;
    for (long i = 0; i < iterations; i++) {
        MPI_Ibarrier(team_comm, request);
        MPI_Wait(request, MPI_STATUS_IGNORE);
    }
    return iterations;
}

static long allreduce(const command_t *command, long iterations)
{
    int count = (int)(command->bytes / sizeof(double));
    for (long i = 0; i < iterations; i++) {
        MPI_Allreduce(sent, received, count, MPI_DOUBLE, MPI_SUM, team_comm);
    }
    return iterations;
}

static void start_allreduce(const command_t *command)
{
    int count = (int)(command->bytes / sizeof(double));
    MPI_Iallreduce(sent, received, count, MPI_DOUBLE, MPI_SUM, team_comm, request);
}

static long iallreduce(const command_t *command, long iterations)
{
    for (long i = 0; i < iterations; i++) {
        start_allreduce(command);
        MPI_Wait(request, MPI_STATUS_IGNORE);
    }
    return iterations;
}

static long iallreduce_test(const command_t *command, long iterations)
{
    for (long i = 0; i < iterations; i++) {
        start_allreduce(command);
        for (int done = 0; !done;) {
            MPI_Test(request, &done, MPI_STATUS_IGNORE);
        }
    }
    return iterations;
}

/* Each rank is the root in turn, or one root would run ahead and this would be a stream. */
static long bcast(const command_t *command, long iterations)
{
    for (long i = 0; i < iterations * team_size; i++) {
        int root = (int)(i % team_size);
        MPI_Bcast(root == team_rank ? sent : received, (int)command->bytes, MPI_BYTE, root,
                  team_comm);
    }
    return iterations * team_size;
}

static long ibcast(const command_t *command, long iterations)
{
    for (long i = 0; i < iterations * team_size; i++) {
        int root = (int)(i % team_size);
        MPI_Ibcast(root == team_rank ? sent : received, (int)command->bytes, MPI_BYTE, root,
                   team_comm, request);
        MPI_Wait(request, MPI_STATUS_IGNORE);
    }
    return iterations * team_size;
}

static long alltoall(const command_t *command, long iterations)
{
    int bytes = (int)command->bytes;
    for (long i = 0; i < iterations; i++) {
        MPI_Alltoall(sent, bytes, MPI_BYTE, received, bytes, MPI_BYTE, team_comm);
    }
    return iterations;
}

static long ialltoall(const command_t *command, long iterations)
{
    int bytes = (int)command->bytes;
    for (long i = 0; i < iterations; i++) {
        MPI_Ialltoall(sent, bytes, MPI_BYTE, received, bytes, MPI_BYTE, team_comm, request);
        MPI_Wait(request, MPI_STATUS_IGNORE);
    }
    return iterations;
}

const kernel_t collective_kernels[] = {
    {"barrier", prepare, barrier, NULL, true},
    {"ibarrier", prepare, ibarrier, NULL, true},
    {"allreduce", prepare, allreduce, NULL, true},
    {"iallreduce", prepare, iallreduce, NULL, true},
    {"iallreduce-test", prepare, iallreduce_test, NULL, true},
    {"bcast", prepare, bcast, NULL, true},
    {"ibcast", prepare, ibcast, NULL, true},
    {"alltoall", prepare, alltoall, NULL, true},
    {"ialltoall", prepare, ialltoall, NULL, true},
    {NULL, NULL, NULL, NULL, false},
};
