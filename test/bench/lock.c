/* Passive-target epochs: with a target that computes, and among ranks that contend for a lock. */
#include <stdint.h>

#include "bench.h"

/* Long enough for a request for a lock to reach its target. */
#define REQUEST_SECONDS 1e-3

enum {
    WRITER,
    FIRST_READER,
    SECOND_READER,
    CONTENDED_TARGET
};

static MPI_Win window;
static int64_t exposed[2];
static MPI_Aint displacement; /* of rank 1's words, which only a dynamic window needs */
static bool attached;

static void allocate(const command_t *command)
{
    (void)command;
    void *base = NULL;
    MPI_Win_allocate(sizeof(exposed), 1, MPI_INFO_NULL, team_comm, &base, &window);
}

static void create(const command_t *command)
{
    (void)command;
    MPI_Win_create(exposed, sizeof(exposed), 1, MPI_INFO_NULL, team_comm, &window);
}

static void create_dynamic(const command_t *command)
{
    (void)command;
    MPI_Win_create_dynamic(MPI_INFO_NULL, team_comm, &window);
    MPI_Win_attach(window, exposed, sizeof(exposed));
    attached = true;
    MPI_Get_address(exposed, &displacement);
    MPI_Bcast(&displacement, 1, MPI_AINT, 1, team_comm);
}

static void finish(void)
{
    MPI_Barrier(team_comm);
    if (attached) {
        MPI_Win_detach(window, exposed);
    }
    attached = false;
    displacement = 0;
    MPI_Win_free(&window);
}

static void put_and_get(int target)
{
    const int64_t put = 1;
    int64_t got = 0;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
    MPI_Put(&put, 1, MPI_INT64_T, target, displacement, 1, MPI_INT64_T, window);
    MPI_Get(&got, 1, MPI_INT64_T, target, displacement + (MPI_Aint)sizeof(put), 1, MPI_INT64_T,
            window);
    MPI_Win_unlock(target, window);
}

static long epoch(const command_t *command, long iterations)
{
    (void)command;
    for (long i = 0; team_rank == 0 && i < iterations; i++) {
        put_and_get(1);
    }
    return iterations;
}

static long busy_target(const command_t *command, long iterations)
{
    (void)command;
    for (long i = 0; i < iterations; i++) {
        if (team_rank == 0) {
            spell_await();
            double start = now();
            put_and_get(1);
            sample_part(now() - start);
            spell_end();
        } else {
            spell_compute();
        }
        MPI_Barrier(team_comm);
    }
    return iterations;
}

static void notify(int rank)
{
    MPI_Send(NULL, 0, MPI_BYTE, rank, TAG_DATA, team_comm);
}

static void await(int rank)
{
    MPI_Recv(NULL, 0, MPI_BYTE, rank, TAG_DATA, team_comm, MPI_STATUS_IGNORE);
}

/* MPI_Win_lock may return before it has the lock; a completed get cannot. */
static void take_shared_lock(void)
{
    int64_t got = 0;
    MPI_Win_lock(MPI_LOCK_SHARED, CONTENDED_TARGET, 0, window);
    MPI_Get(&got, 1, MPI_INT64_T, CONTENDED_TARGET, 0, 1, MPI_INT64_T, window);
    MPI_Win_flush(CONTENDED_TARGET, window);
}

static void need_all_parts(const command_t *command)
{
    if (team_size <= CONTENDED_TARGET) {
        die("%s needs %d ranks, not %d", command->kernel, CONTENDED_TARGET + 1, team_size);
    }
}

/* One reader keeps its lock until the other has had one. The writer asks in between. */
static long writer_between(const command_t *command, long iterations)
{
    need_all_parts(command);
    for (long i = 0; i < iterations; i++) {
        if (team_rank == FIRST_READER) {
            take_shared_lock();
            notify(WRITER);
            await(SECOND_READER);
            MPI_Win_unlock(CONTENDED_TARGET, window);
        } else if (team_rank == WRITER) {
            await(FIRST_READER);
            notify(SECOND_READER);
            put_and_get(CONTENDED_TARGET);
        } else if (team_rank == SECOND_READER) {
            await(WRITER);
            for (double end = now() + REQUEST_SECONDS; now() < end;) {
                poll_once();
            }
            take_shared_lock();
            MPI_Win_unlock(CONTENDED_TARGET, window);
            notify(FIRST_READER);
        }
        MPI_Barrier(team_comm);
    }
    return iterations;
}

static void read_until_notified(void)
{
    take_shared_lock();
    notify(WRITER);
    for (;;) {
        int written = 0;
        MPI_Iprobe(WRITER, TAG_DATA, team_comm, &written, MPI_STATUS_IGNORE);
        MPI_Win_unlock(CONTENDED_TARGET, window);
        if (written) {
            break;
        }
        take_shared_lock();
    }
    await(WRITER);
}

/* The writer's epoch, while both readers take the lock over and over until it is through. */
static long writer_among(const command_t *command, long iterations)
{
    need_all_parts(command);
    for (long i = 0; i < iterations; i++) {
        if (team_rank == WRITER) {
            await(FIRST_READER);
            await(SECOND_READER);
            double start = now();
            put_and_get(CONTENDED_TARGET);
            sample_part(now() - start);
            notify(FIRST_READER);
            notify(SECOND_READER);
        } else if (team_rank < CONTENDED_TARGET) {
            read_until_notified();
        }
        MPI_Barrier(team_comm);
    }
    return iterations;
}

const kernel_t lock_kernels[] = {
    {"allocated-epoch", allocate, epoch, finish, false},
    {"created-epoch", create, epoch, finish, false},
    {"allocated-busy-target", allocate, busy_target, finish, false},
    {"created-busy-target", create, busy_target, finish, false},
    {"dynamic-busy-target", create_dynamic, busy_target, finish, false},
    {"allocated-writer-between-readers", allocate, writer_between, finish, true},
    {"created-writer-between-readers", create, writer_between, finish, true},
    {"allocated-writer-among-readers", allocate, writer_among, finish, true},
    {"created-writer-among-readers", create, writer_among, finish, true},
    {NULL, NULL, NULL, NULL, false},
};
