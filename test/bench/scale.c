/* What a job's size costs each rank: Init, memory, and a poll that finds nothing. */
#include <math.h>
#include <stdio.h>

#include "bench.h"

enum {
    POLLS_PER_BATCH = 1000
};

static double init_seconds;
static double init_bytes;

/* Anonymous and shared memory; a page that several ranks map is divided among them. */
static double resident_bytes(void)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    if (file == NULL) {
        die("cannot read /proc/self/smaps_rollup: %m");
    }
    double total = 0;
    char line[256];
    while (fgets(line, sizeof(line), file) != NULL) {
        double kib = 0;
        if (sscanf(line, "Pss_Anon: %lf", &kib) == 1 || sscanf(line, "Pss_Shmem: %lf", &kib) == 1) {
            total += 1024 * kib;
        }
    }
    fclose(file);
    return total;
}

void scale_note_init(double seconds)
{
    init_seconds = seconds;
    init_bytes = resident_bytes();
}

static void exchange_with_all(const command_t *command)
{
    int bytes = (int)command->bytes;
    char *sent = send_buffer(command->bytes);
    char *received = receive_buffer(command->bytes * (size_t)team_size);
    MPI_Request *requests = request_array(2 * (size_t)team_size);
    for (int round = 0; round < command->depth; round++) {
        int posted = 0;
        for (int distance = 1; distance < team_size; distance++) {
            int peer = (team_rank + distance) % team_size;
            MPI_Irecv(received + peer * command->bytes, bytes, MPI_BYTE, peer, TAG_DATA,
                      MPI_COMM_WORLD, &requests[posted++]);
            MPI_Isend(sent, bytes, MPI_BYTE, peer, TAG_DATA, MPI_COMM_WORLD, &requests[posted++]);
        }
        team_wait(posted, requests);
    }
}

/* The best batch, because the other ranks may still be on their way to sleep. */
static double idle_poll_seconds(double duration)
{
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, TAG_ACK, MPI_COMM_WORLD, &request);
    double best = INFINITY;
    double end = now() + duration;
    do {
        double start = now();
        for (int i = 0; i < POLLS_PER_BATCH; i++) {
            int done = 0;
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        }
        double took = now() - start;
        best = took < best ? took : best;
    } while (now() < end);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return best / POLLS_PER_BATCH;
}

static void add_figure(json_object *figures, const char *name, double value)
{
    json_object_object_add(figures, name, json_object_new_double(value));
}

/* Each rank sends depth messages to every other before the last two figures are taken. */
json_object *scale_figures(const command_t *command)
{
    json_object *figures = json_object_new_object();
    add_figure(figures, "init", team_mean(init_seconds));
    add_figure(figures, "memory-after-init", team_mean(init_bytes));
    exchange_with_all(command);
    team_mean(0);
    team_broadcast(NULL, 0);
    double growth = resident_bytes() - init_bytes;
    add_figure(figures, "memory-per-busy-peer", team_mean(growth / (team_size - 1)));
    if (team_rank == 0) {
        add_figure(figures, "idle-poll", idle_poll_seconds(command->samples * command->seconds));
    }
    team_sleep();
    return figures;
}
