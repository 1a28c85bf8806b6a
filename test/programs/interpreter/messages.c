/* Sends and receives. A message's data depends on its action, its sender and its repeat. */
#include "programs/interpreter/interpreter.h"

#include <stdlib.h>
#include <string.h>

/* After a receive's buffer. These bytes and the gaps are recorded too, so a stray write shows. */
#define GUARD_BYTES 16

static int count_of(const struct action *action)
{
    return action->strided ? action->bytes / WORD : action->bytes;
}

static MPI_Datatype type_of(const struct process *process, const struct action *action)
{
    return action->strided ? process->strided_word : MPI_BYTE;
}

static struct transfer new_message(const struct action *action, int repeat)
{
    size_t extent = action->strided ? 2 * action->bytes : action->bytes;
    return new_transfer(action, action->seed + (uint64_t)repeat * MAX_RANKS, extent + GUARD_BYTES);
}

static struct transfer filled_message(MPI_Comm comm, const struct action *action, int repeat)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    struct transfer out = new_message(action, repeat);
    test_fill(out.buffer, action->bytes, out.seed + rank);
    for (size_t word = action->strided ? action->bytes / WORD : 0; word > 1; word--) {
        memcpy(out.buffer + 2 * (word - 1) * WORD, out.buffer + (word - 1) * WORD, WORD);
    }
    return out;
}

void finish_receive(struct process *process, struct transfer transfer, const MPI_Status *status)
{
    const struct action *action = transfer.action;
    int bytes;
    MPI_Get_count(status, MPI_BYTE, &bytes);
    uint64_t envelope = (uint64_t)bytes << 32 | status->MPI_TAG * MAX_RANKS | status->MPI_SOURCE;
    record(process, action, transfer.seed + envelope, transfer.buffer, transfer.buffer_bytes);

    for (size_t word = 1; action->strided && word < action->bytes / WORD; word++) {
        memcpy(transfer.buffer + word * WORD, transfer.buffer + 2 * word * WORD, WORD);
    }
    test_context("step %d, from rank %d", action->step, status->MPI_SOURCE);
    CHECK_FILLED(transfer.buffer, bytes, transfer.seed + status->MPI_SOURCE);
    free(transfer.buffer);
}

static void send_once(struct process *process, struct transfer_list *pending,
                      const struct action *action, int repeat)
{
    static int (*const blocking[CALLS])(const void *, int, MPI_Datatype, int, int, MPI_Comm) = {
        [SEND] = MPI_Send, [SSEND] = MPI_Ssend, [BSEND] = MPI_Bsend, [RSEND] = MPI_Rsend};
    static int (*const nonblocking[CALLS])(const void *, int, MPI_Datatype, int, int, MPI_Comm,
                                           MPI_Request *) = {[ISEND] = MPI_Isend,
                                                             [ISSEND] = MPI_Issend,
                                                             [IBSEND] = MPI_Ibsend,
                                                             [IRSEND] = MPI_Irsend,
                                                             [SEND_INIT] = MPI_Send_init};

    MPI_Comm comm = process->comms[action->comm];
    MPI_Datatype type = type_of(process, action);
    struct transfer out = filled_message(comm, action, repeat);
    if (blocking[action->call] != NULL) {
        blocking[action->call](out.buffer, count_of(action), type, action->to, action->tag, comm);
        free(out.buffer);
        return;
    }
    MPI_Request *request = keep_transfer(pending, out);
    nonblocking[action->call](out.buffer, count_of(action), type, action->to, action->tag, comm,
                              request);
    if (action->call == SEND_INIT) {
        MPI_Start(request);
    }
}

void run_send(struct process *process, struct transfer_list *pending, const struct action *action)
{
    for (int repeat = 0; repeat < action->repeats; repeat++) {
        send_once(process, pending, action, repeat);
    }
}

static void probe_and_receive(const struct process *process, struct transfer in, MPI_Status *status)
{
    const struct action *action = in.action;
    MPI_Comm comm = process->comms[action->comm];
    MPI_Message message = MPI_MESSAGE_NULL;
    int found = action->call == PROBE || action->call == MPROBE;
    if (action->call == PROBE) {
        MPI_Probe(action->from, action->tag, comm, status);
    } else if (action->call == MPROBE) {
        MPI_Mprobe(action->from, action->tag, comm, &message, status);
    }
    while (!found) {
        if (action->call == IPROBE) {
            MPI_Iprobe(action->from, action->tag, comm, &found, status);
        } else {
            MPI_Improbe(action->from, action->tag, comm, &found, &message, status);
        }
    }
    /* The probe's status is the one that is recorded. */
    if (message == MPI_MESSAGE_NULL) {
        MPI_Recv(in.buffer, count_of(action), type_of(process, action), status->MPI_SOURCE,
                 status->MPI_TAG, comm, MPI_STATUS_IGNORE);
    } else {
        MPI_Mrecv(in.buffer, count_of(action), type_of(process, action), &message,
                  MPI_STATUS_IGNORE);
    }
}

static void receive_once(struct process *process, struct transfer_list *pending,
                         const struct action *action, int repeat)
{
    MPI_Comm comm = process->comms[action->comm];
    MPI_Datatype type = type_of(process, action);
    int count = count_of(action);
    struct transfer in = new_message(action, repeat);
    if (action->call == IRECV || action->call == RECV_INIT) {
        MPI_Request *request = keep_transfer(pending, in);
        if (action->call == IRECV) {
            MPI_Irecv(in.buffer, count, type, action->from, action->tag, comm, request);
        } else {
            MPI_Recv_init(in.buffer, count, type, action->from, action->tag, comm, request);
            MPI_Start(request);
        }
        return;
    }
    MPI_Status status;
    if (action->call == RECV) {
        MPI_Recv(in.buffer, count, type, action->from, action->tag, comm, &status);
    } else if (action->call == SENDRECV) {
        struct transfer out = filled_message(comm, action, repeat);
        MPI_Sendrecv(out.buffer, count, type, action->to, action->tag, in.buffer, count, type,
                     action->from, action->tag, comm, &status);
        free(out.buffer);
    } else {
        probe_and_receive(process, in, &status);
    }
    finish_receive(process, in, &status);
}

void run_receive(struct process *process, struct transfer_list *pending,
                 const struct action *action)
{
    for (int repeat = 0; repeat < action->repeats; repeat++) {
        receive_once(process, pending, action, repeat);
    }
}
