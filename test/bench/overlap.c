/* What a rank's computing hides of its communication, and what that costs a rank with none. */
#include <stdint.h>
#include <unistd.h>

#include "bench.h"

#define PAUSE_MICROSECONDS 200000
#define SPELL_SECONDS 0.3
#define INTO_SPELL_SECONDS 10e-3
#define TASK_SECONDS 20e-6
#define COMPUTE_STEPS 1000000

enum {
    PLANES = 8 /* of each rank's grid, beside its two halos */
};

static char *sent;
static char *received;
static MPI_Request *requests;
static MPI_Win window;

static void work_for(double seconds)
{
    for (double end = now() + seconds; now() < end;) {
    }
}

static void prepare_messages(const command_t *command)
{
    sent = send_buffer(command->bytes * (size_t)command->depth);
    received = receive_buffer(command->bytes * (size_t)command->depth);
    requests = request_array(2 * (size_t)command->depth);
}

/* Only the wait is timed. */
static long left_at_wait(const command_t *command, long iterations)
{
    int bytes = (int)command->bytes;
    for (long i = 0; i < iterations; i++) {
        MPI_Barrier(team_comm);
        MPI_Irecv(received, bytes, MPI_BYTE, 1 - team_rank, TAG_DATA, team_comm, &requests[0]);
        MPI_Isend(sent, bytes, MPI_BYTE, 1 - team_rank, TAG_DATA, team_comm, &requests[1]);
        usleep(PAUSE_MICROSECONDS);
        double start = now();
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        sample_part(now() - start);
    }
    return iterations;
}

/* The window is the first half of the buffer, and the second is for the origin's data. */
static void prepare_window(const command_t *command)
{
    size_t bytes = 2 * command->bytes + sizeof(int64_t);
    received = receive_buffer(2 * bytes);
    MPI_Win_create(received, (MPI_Aint)bytes, 1, MPI_INFO_NULL, team_comm, &window);
    sent = received + bytes;
}

static void finish_window(void)
{
    MPI_Win_free(&window);
}

static long busy_owner(const command_t *command, long iterations)
{
    int bytes = (int)command->bytes;
    const int64_t one = 1;
    int64_t old = 0;
    for (long i = 0; i < iterations; i++) {
        if (team_rank == 0) {
            spell_await();
            work_for(INTO_SPELL_SECONDS);
            double start = now();
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
            MPI_Put(sent, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window);
            MPI_Get(sent + bytes, bytes, MPI_BYTE, 1, bytes, bytes, MPI_BYTE, window);
            MPI_Fetch_and_op(&one, &old, MPI_INT64_T, 1, 2 * (MPI_Aint)bytes, MPI_SUM, window);
            MPI_Win_unlock(1, window);
            sample_part(now() - start);
            spell_end();
        } else {
            spell_compute_for(SPELL_SECONDS);
        }
        MPI_Barrier(team_comm);
    }
    return iterations;
}

/* A grid is a stack of planes of `bytes` each, and the ranks' stacks form a ring. */
static void prepare_grids(const command_t *command)
{
    sent = send_buffer((PLANES + 2) * command->bytes);
    received = receive_buffer((PLANES + 2) * command->bytes);
    requests = request_array(4);
}

static void relax(double *restrict to, const double *restrict from, size_t points, size_t first,
                  size_t last)
{
    for (size_t i = first * points; i < (last + 1) * points; i++) {
        to[i] = 0.2 * (from[i - points] + from[i - 1] + from[i] + from[i + 1] + from[i + points]);
    }
}

/* The halos travel while the inner planes are computed. In every other step a rank has `depth`
 * times as much to do there, and the two take turns at that. */
static long stencil(const command_t *command, long iterations)
{
    int points = (int)(command->bytes / sizeof(double));
    int peer = 1 - team_rank;
    for (long step = 0; step < 2 * iterations; step++) {
        double *from = (double *)(step % 2 ? received : sent);
        double *to = (double *)(step % 2 ? sent : received);
        double *top = from + (size_t)PLANES * points;
        MPI_Irecv(from, points, MPI_DOUBLE, peer, 0, team_comm, &requests[0]);
        MPI_Irecv(top + points, points, MPI_DOUBLE, peer, 1, team_comm, &requests[1]);
        MPI_Isend(top, points, MPI_DOUBLE, peer, 0, team_comm, &requests[2]);
        MPI_Isend(from + points, points, MPI_DOUBLE, peer, 1, team_comm, &requests[3]);
        for (int left = step % 2 == team_rank ? command->depth : 1; left > 0; left--) {
            relax(to, from, points, 2, PLANES - 1);
        }
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        relax(to, from, points, 1, 1);
        relax(to, from, points, PLANES, PLANES);
    }
    MPI_Barrier(team_comm);
    return 2 * iterations;
}

/* Rank 0 hands out `depth` tasks, does as many itself, and collects the results. */
static long task_farm(const command_t *command, long iterations)
{
    int bytes = (int)command->bytes;
    for (long i = 0; i < iterations; i++) {
        for (int task = 0; task < command->depth; task++) {
            size_t at = task * command->bytes;
            if (team_rank == 0) {
                MPI_Irecv(received + at, bytes, MPI_BYTE, 1, TAG_ACK, team_comm, &requests[task]);
                MPI_Isend(sent + at, bytes, MPI_BYTE, 1, TAG_DATA, team_comm,
                          &requests[command->depth + task]);
            } else {
                MPI_Recv(received, bytes, MPI_BYTE, 0, TAG_DATA, team_comm, MPI_STATUS_IGNORE);
                work_for(TASK_SECONDS);
                MPI_Send(sent, bytes, MPI_BYTE, 0, TAG_ACK, team_comm);
            }
        }
        if (team_rank == 0) {
            work_for(command->depth * TASK_SECONDS);
            MPI_Waitall(2 * command->depth, requests, MPI_STATUSES_IGNORE);
        }
    }
    return iterations;
}

/* With a window that nobody accesses. */
static long compute(const command_t *command, long iterations)
{
    (void)command;
    static volatile uint64_t result;
    uint64_t value = result;
    for (long i = 0; i < iterations * COMPUTE_STEPS; i++) {
        value = (value ^ value >> 31) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    }
    result = value;
    return iterations;
}

const kernel_t overlap_kernels[] = {
    {"left-at-wait", prepare_messages, left_at_wait, NULL, false},
    {"busy-owner", prepare_window, busy_owner, finish_window, false},
    {"stencil", prepare_grids, stencil, NULL, false},
    {"task-farm", prepare_messages, task_farm, NULL, false},
    {"compute", prepare_window, compute, finish_window, false},
    {NULL, NULL, NULL, NULL, false},
};
