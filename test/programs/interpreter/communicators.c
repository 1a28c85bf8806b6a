/* Makes and frees communicators, and runs collectives on them. */
#include "programs/interpreter/interpreter.h"

#include <stdlib.h>

void finish_collective(struct process *process, struct transfer transfer)
{
    record(process, transfer.action, transfer.seed, transfer.buffer, transfer.buffer_bytes);
    free(transfer.buffer);
}

static void start_collective(const struct action *action, MPI_Comm comm, void *out, void *in,
                             MPI_Request *request)
{
    MPI_Datatype word = MPI_UINT64_T;
    int count = action->bytes / WORD;
    int rank;
    MPI_Comm_rank(comm, &rank);
    switch (action->call) {
    case IBARRIER:
        MPI_Ibarrier(comm, request);
        break;
    case IBCAST:
        MPI_Ibcast(out, count, word, action->to, comm, request);
        break;
    case IREDUCE:
        MPI_Ireduce(out, rank == action->to ? in : NULL, count, word, MPI_SUM, action->to, comm,
                    request);
        break;
    case IALLREDUCE:
        MPI_Iallreduce(out, in, count, word, MPI_SUM, comm, request);
        break;
    case ISCAN:
        MPI_Iscan(out, in, count, word, MPI_BXOR, comm, request);
        break;
    case IALLGATHER:
        MPI_Iallgather(out, count, word, in, count, word, comm, request);
        break;
    default:
        MPI_Ialltoall(out, count, word, in, count, word, comm, request);
    }
}

/* One buffer holds what goes out, and after it what comes in. */
void run_collective(struct process *process, struct transfer_list *pending,
                    const struct action *action)
{
    MPI_Comm comm = process->comms[action->comm];
    if (action->call == BARRIER) {
        MPI_Barrier(comm);
        return;
    }
    int size;
    MPI_Comm_size(comm, &size);
    bool has_blocks = action->call == ALLTOALL || action->call >= IALLGATHER;
    size_t half = action->bytes * (has_blocks ? size : 1) + WORD;
    struct transfer transfer = new_transfer(action, action->seed, 2 * half);
    char *out = transfer.buffer;
    char *in = out + half;
    test_fill(out, half, action->seed + test_rank);

    int count = action->bytes / WORD;
    if (action->call == ALLREDUCE) {
        MPI_Allreduce(out, in, count, MPI_UINT64_T, MPI_SUM, comm);
    } else if (action->call == ALLTOALL) {
        MPI_Alltoall(out, count, MPI_UINT64_T, in, count, MPI_UINT64_T, comm);
    } else {
        start_collective(action, comm, out, in, keep_transfer(pending, transfer));
        return;
    }
    finish_collective(process, transfer);
}

void run_comm_call(struct process *process, const struct action *action)
{
    MPI_Comm *comm = &process->comms[action->comm];
    if (action->call == COMM_FREE) {
        MPI_Comm_free(comm);
        return;
    }
    MPI_Comm *new_comm = &process->comms[action->new_comm];
    if (action->call == COMM_DUP) {
        MPI_Comm_dup(*comm, new_comm);
    } else if (action->call == COMM_IDUP) {
        MPI_Request request;
        MPI_Comm_idup(*comm, new_comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        int color = action->key == MPI_UNDEFINED ? MPI_UNDEFINED : 0;
        MPI_Comm_split(*comm, color, action->key, new_comm);
    }
}
