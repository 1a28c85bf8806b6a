/* Prints programs for people to read. */
#include "programs/program.h"

static const char *const call_names[CALLS] = {
    [SEND] = "MPI_Send",
    [SSEND] = "MPI_Ssend",
    [BSEND] = "MPI_Bsend",
    [ISEND] = "MPI_Isend",
    [ISSEND] = "MPI_Issend",
    [IBSEND] = "MPI_Ibsend",
    [SEND_INIT] = "MPI_Send_init",
    [RSEND] = "MPI_Rsend",
    [IRSEND] = "MPI_Irsend",
    [SENDRECV] = "MPI_Sendrecv",
    [IRECV] = "MPI_Irecv",
    [RECV_INIT] = "MPI_Recv_init",
    [RECV] = "MPI_Recv",
    [PROBE] = "MPI_Probe",
    [IPROBE] = "MPI_Iprobe",
    [MPROBE] = "MPI_Mprobe",
    [IMPROBE] = "MPI_Improbe",
    [WAITALL] = "MPI_Waitall",
    [WAITANY] = "MPI_Waitany",
    [WAITSOME] = "MPI_Waitsome",
    [TESTALL] = "MPI_Testall",
    [TEST] = "MPI_Test",
    [BARRIER] = "MPI_Barrier",
    [ALLREDUCE] = "MPI_Allreduce",
    [ALLTOALL] = "MPI_Alltoall",
    [IBARRIER] = "MPI_Ibarrier",
    [IBCAST] = "MPI_Ibcast",
    [IREDUCE] = "MPI_Ireduce",
    [IALLREDUCE] = "MPI_Iallreduce",
    [ISCAN] = "MPI_Iscan",
    [IALLGATHER] = "MPI_Iallgather",
    [IALLTOALL] = "MPI_Ialltoall",
    [COMM_DUP] = "MPI_Comm_dup",
    [COMM_IDUP] = "MPI_Comm_idup",
    [COMM_SPLIT] = "MPI_Comm_split",
    [COMM_FREE] = "MPI_Comm_free",
    [WIN_CREATE] = "MPI_Win_create",
    [WIN_CREATE_DYNAMIC] = "MPI_Win_create_dynamic",
    [WIN_ALLOCATE] = "MPI_Win_allocate",
    [WIN_ALLOCATE_SHARED] = "MPI_Win_allocate_shared",
    [WIN_FREE] = "MPI_Win_free",
    [WIN_FENCE] = "MPI_Win_fence",
    [WIN_POST] = "MPI_Win_post",
    [WIN_START] = "MPI_Win_start",
    [WIN_COMPLETE] = "MPI_Win_complete",
    [WIN_WAIT] = "MPI_Win_wait",
    [WIN_TEST] = "MPI_Win_test",
    [WIN_LOCK] = "MPI_Win_lock",
    [WIN_UNLOCK] = "MPI_Win_unlock",
    [WIN_LOCK_ALL] = "MPI_Win_lock_all",
    [WIN_UNLOCK_ALL] = "MPI_Win_unlock_all",
    [WIN_FLUSH] = "MPI_Win_flush",
    [WIN_FLUSH_ALL] = "MPI_Win_flush_all",
    [WIN_SYNC] = "MPI_Win_sync",
    [RPUT] = "MPI_Rput",
    [RGET] = "MPI_Rget",
    [PUT] = "MPI_Put",
    [GET] = "MPI_Get",
    [ACCUMULATE] = "MPI_Accumulate",
    [GET_ACCUMULATE] = "MPI_Get_accumulate",
    [FETCH_AND_OP] = "MPI_Fetch_and_op",
    [COMPARE_AND_SWAP] = "MPI_Compare_and_swap",
    [COMPUTE] = "compute",
    [CREATE_FILE] = "create_file",
    [AWAIT_FILE] = "await_file",
    [START_THREAD] = "start_thread",
    [JOIN_THREAD] = "join_thread",
    [END_THREAD] = "end_thread",
};

static void print_or_wildcard(FILE *stream, const char *name, int value, int wildcard)
{
    if (value == wildcard) {
        fprintf(stream, " %s=any", name);
    } else {
        fprintf(stream, " %s=%d", name, value);
    }
}

static void print_message(FILE *stream, const struct action *action)
{
    fprintf(stream, " comm=%d", action->comm);
    if (action->call <= SENDRECV) {
        fprintf(stream, " to=%d", action->to);
    }
    if (action->call >= SENDRECV) {
        print_or_wildcard(stream, "from", action->from, MPI_ANY_SOURCE);
    }
    print_or_wildcard(stream, "tag", action->tag, MPI_ANY_TAG);
    fprintf(stream, " bytes=%zu", action->bytes);
}

static void print_synchronization(FILE *stream, const struct action *action)
{
    fprintf(stream, " window=%d", action->window);
    if (action->call == WIN_FENCE) {
        fprintf(stream, " assert=%d", action->assertion);
    } else if (action->call == WIN_POST || action->call == WIN_START) {
        fprintf(stream, " group=%#x", action->group);
    } else if (action->call == WIN_LOCK) {
        fprintf(stream, " to=%d %s", action->to,
                action->lock_type == MPI_LOCK_SHARED ? "shared" : "exclusive");
    } else if (action->call == WIN_UNLOCK || action->call == WIN_FLUSH) {
        fprintf(stream, " to=%d", action->to);
    }
}

static void print_access(FILE *stream, const struct action *action)
{
    static const char *const operations[OPERATIONS] = {"sum", "bxor", "replace"};
    fprintf(stream, " window=%d to=%d offset=%zu bytes=%zu", action->window, action->to,
            action->offset, action->bytes);
    if (action->call >= ACCUMULATE && action->call <= FETCH_AND_OP) {
        fprintf(stream, " %s%s", operations[action->operation],
                action->contended ? " contended" : "");
    }
}

static void print_arguments(FILE *stream, const struct action *action)
{
    enum call call = action->call;
    if (call <= IMPROBE) {
        print_message(stream, action);
    } else if (call <= TEST) {
        return;
    } else if (call == BARRIER || call == IBARRIER || call == COMM_FREE) {
        fprintf(stream, " comm=%d", action->comm);
    } else if (call == IBCAST || call == IREDUCE) {
        fprintf(stream, " comm=%d root=%d bytes=%zu", action->comm, action->to, action->bytes);
    } else if (call <= IALLTOALL) {
        fprintf(stream, " comm=%d bytes=%zu", action->comm, action->bytes);
    } else if (call <= COMM_SPLIT) {
        fprintf(stream, " comm=%d new=%d", action->comm, action->new_comm);
        if (call == COMM_SPLIT && action->key != MPI_UNDEFINED) {
            fprintf(stream, " key=%d", action->key);
        }
    } else if (call <= WIN_ALLOCATE_SHARED) {
        fprintf(stream, " comm=%d window=%d bytes=%zu", action->comm, action->window,
                action->bytes);
    } else if (call <= WIN_SYNC) {
        print_synchronization(stream, action);
    } else if (call <= COMPARE_AND_SWAP) {
        print_access(stream, action);
    } else if (call == COMPUTE) {
        fprintf(stream, " microseconds=%d", action->microseconds);
    } else {
        fprintf(stream, " %d", call <= AWAIT_FILE ? action->file : action->thread);
    }
}

void print_action(FILE *stream, const struct action *action)
{
    fprintf(stream, "step %d: %s", action->step, call_names[action->call]);
    print_arguments(stream, action);
    if (action->strided) {
        fputs(" strided", stream);
    }
    if (action->repeats > 1) {
        fprintf(stream, " repeats=%d", action->repeats);
    }
    fputc('\n', stream);
}

void print_program(FILE *stream, const struct program *program)
{
    for (int rank = 0; rank < program->ranks; rank++) {
        for (int thread = 0; thread < MAX_THREADS; thread++) {
            const struct action_list *list = &program->lists[rank][thread];
            for (int i = 0; i < list->count; i++) {
                fprintf(stream, "seed %llu rank %d thread %d ", (unsigned long long)program->seed,
                        rank, thread);
                print_action(stream, &list->actions[i]);
            }
        }
    }
}
