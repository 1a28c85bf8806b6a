/* Both ranks copy half of each message by cross-memory attach: ferry's shared copy, with no PML
 * above it. A word of shared memory for each rank keeps them in step. */
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "bench.h"

typedef struct {
    pid_t pid;
    char *sent;
    char *received;
} buffers_t;

static buffers_t mine;
static buffers_t theirs;
static bool allowed;
static unsigned long steps;

static bool copy(bool writes, size_t offset, size_t bytes)
{
    struct iovec here = {(writes ? mine.sent : mine.received) + offset, bytes};
    struct iovec there = {(writes ? theirs.received : theirs.sent) + offset, bytes};
    return (writes ? process_vm_writev : process_vm_readv)(theirs.pid, &here, 1, &there, 1, 0) ==
           (ssize_t)bytes;
}

static void prepare(const command_t *command)
{
    size_t bytes = command->bytes * (size_t)command->depth;
    mine = (buffers_t){getpid(), send_buffer(bytes), receive_buffer(bytes)};
    MPI_Sendrecv(&mine, sizeof(mine), MPI_BYTE, 1 - team_rank, TAG_TEAM, &theirs, sizeof(theirs),
                 MPI_BYTE, 1 - team_rank, TAG_TEAM, team_comm, MPI_STATUS_IGNORE);
    allowed = team_shared_word(WORD_STEPS) != NULL && copy(false, 0, 1);
    MPI_Allreduce(MPI_IN_PLACE, &allowed, 1, MPI_C_BOOL, MPI_LAND, team_comm);
}

static void keep_step(void)
{
    atomic_store_explicit(team_shared_word(WORD_STEPS + team_rank), ++steps, memory_order_release);
    const atomic_ulong *peer = team_shared_word(WORD_STEPS + 1 - team_rank);
    for (long polls = 0; atomic_load_explicit(peer, memory_order_acquire) < steps; polls++) {
        team_relax(polls);
    }
}

static void move_window(const command_t *command, int sender, long iteration)
{
    bool sends = team_rank == sender;
    size_t half = command->bytes / 2;
    if (sends && command->written) {
        memset(mine.sent, (int)iteration, command->bytes * (size_t)command->depth);
    }
    keep_step();
    for (size_t at = 0; at < command->depth * command->bytes; at += command->bytes) {
        if (!copy(sends, sends ? at + half : at, half)) {
            die("cross-memory attach: %m");
        }
    }
    keep_step();
}

static long latency(const command_t *command, long iterations)
{
    for (long i = 0; allowed && i < iterations; i++) {
        move_window(command, 0, i);
        move_window(command, 1, i);
    }
    return allowed ? 2 * iterations : 0;
}

static long stream(const command_t *command, long iterations)
{
    for (long i = 0; allowed && i < iterations; i++) {
        move_window(command, 0, i);
    }
    return allowed ? iterations * command->depth : 0;
}

const kernel_t bare_attach_kernels[] = {
    {"bare-attach-latency", prepare, latency, NULL, false},
    {"bare-attach-stream", prepare, stream, NULL, false},
    {NULL, NULL, NULL, NULL, false},
};
