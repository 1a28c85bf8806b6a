/* Making and freeing windows while DEPTH others are alive. */
#include <stdlib.h>

#include "bench.h"

enum {
    WINDOW_BYTES = 4,
    EXCHANGES = 32
};

typedef MPI_Win (*make_t)(MPI_Comm comm, int slot);

static MPI_Win *alive;
static int alive_count;
static int oldest;

static MPI_Win allocate(MPI_Comm comm, int slot)
{
    (void)slot;
    MPI_Win window;
    void *base = NULL;
    MPI_Win_allocate(WINDOW_BYTES, 1, MPI_INFO_NULL, comm, &base, &window);
    return window;
}

static MPI_Win allocate_shared(MPI_Comm comm, int slot)
{
    (void)slot;
    MPI_Win window;
    void *base = NULL;
    MPI_Win_allocate_shared(WINDOW_BYTES, 1, MPI_INFO_NULL, comm, &base, &window);
    return window;
}

static MPI_Win create(MPI_Comm comm, int slot)
{
    static char memory[MAX_DEPTH][WINDOW_BYTES];
    MPI_Win window;
    MPI_Win_create(memory[slot], WINDOW_BYTES, 1, MPI_INFO_NULL, comm, &window);
    return window;
}

static void keep(make_t make, MPI_Comm comm, int count)
{
    alive = malloc((size_t)count * sizeof(MPI_Win));
    if (alive == NULL) {
        die("no memory for %d windows", count);
    }
    for (alive_count = 0; alive_count < count; alive_count++) {
        alive[alive_count] = make(comm, alive_count);
    }
}

static void free_all(void)
{
    for (int i = 0; i < alive_count; i++) {
        MPI_Win_free(&alive[i]);
    }
    free(alive);
    oldest = 0;
}

static void keep_allocated(const command_t *command)
{
    keep(allocate, team_comm, command->depth);
}

static void keep_created(const command_t *command)
{
    keep(create, team_comm, command->depth);
}

/* It frees the oldest, because the newest is first in any list that a component keeps. */
static long make_and_free(make_t make, long iterations)
{
    for (long i = 0; i < iterations; i++) {
        MPI_Win_free(&alive[oldest]);
        alive[oldest] = make(team_comm, oldest);
        oldest = (oldest + 1) % alive_count;
    }
    return iterations;
}

static long allocate_and_free(const command_t *command, long iterations)
{
    (void)command;
    return make_and_free(allocate, iterations);
}

static long create_and_free(const command_t *command, long iterations)
{
    (void)command;
    return make_and_free(create, iterations);
}

/* An operation is one window's making and freeing. */
static long keep_shared(const command_t *command, long iterations)
{
    for (long i = 0; i < iterations; i++) {
        keep(allocate_shared, team_comm, command->depth);
        free_all();
    }
    return iterations * command->depth;
}

/* Each pair keeps its windows, and only then do all ranks need the means to reach each other. */
static long keep_in_pairs(const command_t *command, long iterations)
{
    int bytes = (int)command->bytes;
    char *sent = send_buffer(command->bytes * (size_t)team_size);
    char *received = receive_buffer(command->bytes * (size_t)team_size);
    for (long i = 0; i < iterations; i++) {
        MPI_Comm pair;
        MPI_Comm_split(team_comm, team_rank / 2, team_rank, &pair);
        keep(allocate, pair, command->depth);
        MPI_Barrier(team_comm);
        for (int exchange = 0; exchange < EXCHANGES; exchange++) {
            MPI_Alltoall(sent, bytes, MPI_BYTE, received, bytes, MPI_BYTE, team_comm);
        }
        free_all();
        MPI_Comm_free(&pair);
        MPI_Barrier(team_comm);
    }
    return iterations;
}

/* A shared window to which rank 1 gives nothing. A wrong answer about that fails the row. */
static long query_empty(const command_t *command, long iterations)
{
    (void)command;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "alloc_shared_noncontig", "true");
    for (long i = 0; i < iterations; i++) {
        MPI_Win window;
        void *base = NULL;
        MPI_Aint bytes = team_rank == 1 ? 0 : WINDOW_BYTES;
        int unit = 0;
        MPI_Win_allocate_shared(bytes, 1, info, team_comm, &base, &window);
        MPI_Win_shared_query(window, 1, &bytes, &unit, &base);
        if (bytes != 0 || base != NULL) {
            die("a rank that gave 0 bytes has %ld at %p", (long)bytes, base);
        }
        MPI_Win_free(&window);
    }
    MPI_Info_free(&info);
    return iterations;
}

const kernel_t window_life_kernels[] = {
    {"allocated-make-free", keep_allocated, allocate_and_free, free_all, false},
    {"created-make-free", keep_created, create_and_free, free_all, false},
    {"shared-keep", NULL, keep_shared, NULL, false},
    {"shared-query-empty", NULL, query_empty, NULL, false},
    {"allocated-keep-in-pairs", NULL, keep_in_pairs, NULL, true},
    {NULL, NULL, NULL, NULL, false},
};
