/* One-sided operations from rank 0 under a shared lock, each with its flush. The target waits
 * inside MPI meanwhile. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

enum {
    TARGET = 1
};

static MPI_Win window;
static MPI_Datatype gapped;
static char *origin;

static void open_epoch(const command_t *command, void *base)
{
    memset(base, 0, 2 * command->bytes);
    origin = send_buffer(command->bytes);
    memset(origin, 0x3f, command->bytes);
    gapped = every_second_double(command->bytes);
    MPI_Barrier(team_comm);
    if (team_rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window);
    }
}

static MPI_Aint window_bytes(const command_t *command)
{
    if (command->bytes < sizeof(double)) {
        die("%s needs at least %zu bytes", command->kernel, sizeof(double));
    }
    return (MPI_Aint)(2 * command->bytes);
}

static void allocate(const command_t *command)
{
    void *base = NULL;
    MPI_Win_allocate(window_bytes(command), 1, MPI_INFO_NULL, team_comm, &base, &window);
    open_epoch(command, base);
}

static void create(const command_t *command)
{
    void *base = receive_buffer(2 * command->bytes);
    MPI_Win_create(base, window_bytes(command), 1, MPI_INFO_NULL, team_comm, &window);
    open_epoch(command, base);
}

/* A block of one double somewhere in each four, so that no stride describes them. */
static void prepare_indexed(const command_t *command, void (*make_window)(const command_t *))
{
    command_t wider = *command;
    wider.bytes *= 2;
    make_window(&wider);

    int count = (int)(command->bytes / sizeof(double));
    int *displacements = malloc((size_t)count * sizeof(int));
    if (displacements == NULL) {
        die("no memory for %d blocks", count);
    }
    unsigned short seed[3] = {7, 8, 9};
    for (int i = 0; i < count; i++) {
        displacements[i] = 4 * i + (int)(nrand48(seed) % 3);
    }
    MPI_Type_free(&gapped);
    MPI_Type_create_indexed_block(count, 1, displacements, MPI_DOUBLE, &gapped);
    MPI_Type_commit(&gapped);
    free(displacements);
}

static void allocate_indexed(const command_t *command)
{
    prepare_indexed(command, allocate);
}

static void create_indexed(const command_t *command)
{
    prepare_indexed(command, create);
}

static void finish(void)
{
    if (team_rank == 0) {
        MPI_Win_unlock(TARGET, window);
    }
    MPI_Barrier(team_comm);
    MPI_Win_free(&window);
    MPI_Type_free(&gapped);
}

static long put(const command_t *command, long iterations)
{
    int bytes = (int)command->bytes;
    for (long i = 0; team_rank == 0 && i < iterations; i++) {
        MPI_Put(origin, bytes, MPI_BYTE, TARGET, 0, bytes, MPI_BYTE, window);
        MPI_Win_flush(TARGET, window);
    }
    return iterations;
}

static long indexed_put(const command_t *command, long iterations)
{
    int count = (int)(command->bytes / sizeof(double));
    for (long i = 0; team_rank == 0 && i < iterations; i++) {
        MPI_Put(origin, count, MPI_DOUBLE, TARGET, 0, 1, gapped, window);
        MPI_Win_flush(TARGET, window);
    }
    return iterations;
}

static long get(const command_t *command, long iterations)
{
    int bytes = (int)command->bytes;
    for (long i = 0; team_rank == 0 && i < iterations; i++) {
        MPI_Get(origin, bytes, MPI_BYTE, TARGET, 0, bytes, MPI_BYTE, window);
        MPI_Win_flush(TARGET, window);
    }
    return iterations;
}

static long fetch_and_op(const command_t *command, long iterations)
{
    (void)command;
    const int64_t one = 1;
    int64_t fetched = 0;
    for (long i = 0; team_rank == 0 && i < iterations; i++) {
        MPI_Fetch_and_op(&one, &fetched, MPI_INT64_T, TARGET, 0, MPI_SUM, window);
        MPI_Win_flush(TARGET, window);
    }
    return iterations;
}

static long sum_doubles(const command_t *command, long iterations, int target_count,
                        MPI_Datatype target_type)
{
    int count = (int)(command->bytes / sizeof(double));
    for (long i = 0; team_rank == 0 && i < iterations; i++) {
        MPI_Accumulate(origin, count, MPI_DOUBLE, TARGET, 0, target_count, target_type, MPI_SUM,
                       window);
        MPI_Win_flush(TARGET, window);
    }
    return iterations;
}

static long accumulate(const command_t *command, long iterations)
{
    return sum_doubles(command, iterations, (int)(command->bytes / sizeof(double)), MPI_DOUBLE);
}

static long strided_accumulate(const command_t *command, long iterations)
{
    return sum_doubles(command, iterations, 1, gapped);
}

const kernel_t window_kernels[] = {
    {"allocated-put", allocate, put, finish, false},
    {"allocated-indexed-put", allocate_indexed, indexed_put, finish, false},
    {"allocated-get", allocate, get, finish, false},
    {"allocated-fetch-and-op", allocate, fetch_and_op, finish, false},
    {"allocated-accumulate", allocate, accumulate, finish, false},
    {"allocated-strided-accumulate", allocate, strided_accumulate, finish, false},
    {"created-put", create, put, finish, false},
    {"created-indexed-put", create_indexed, indexed_put, finish, false},
    {"created-get", create, get, finish, false},
    {"created-fetch-and-op", create, fetch_and_op, finish, false},
    {"created-accumulate", create, accumulate, finish, false},
    {"created-strided-accumulate", create, strided_accumulate, finish, false},
    {NULL, NULL, NULL, NULL, false},
};
