/* Traffic among any number of ranks: a ring, sends ahead of their receives, and a recorded mix of
 * sizes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

enum {
    MAX_HISTOGRAM_LINES = 1024,
    REPLAY_MESSAGES = 4096
};

static char *sent;
static char *received;
static MPI_Request *requests;
static int replay_sizes[REPLAY_MESSAGES];
static size_t replay_slot;

static void prepare_per_peer(const command_t *command)
{
    sent = send_buffer(command->bytes * (size_t)team_size);
    received = receive_buffer(command->bytes * (size_t)team_size);
}

static long ring(const command_t *command, long iterations)
{
    int bytes = (int)command->bytes;
    int next = (team_rank + 1) % team_size;
    int previous = (team_rank + team_size - 1) % team_size;
    for (long i = 0; i < iterations; i++) {
        MPI_Sendrecv(sent, bytes, MPI_BYTE, next, TAG_DATA, received, bytes, MPI_BYTE, previous,
                     TAG_DATA, team_comm, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(team_comm);
    return iterations;
}

/* Every rank sends all its messages to every other before it receives one. MPI does not promise
 * that this ends, but programs count on it. */
static long send_first(const command_t *command, long iterations)
{
    int bytes = (int)command->bytes;
    int messages = command->depth * (team_size - 1);
    for (long i = 0; i < iterations; i++) {
        for (int message = 0; message < messages; message++) {
            int peer = (team_rank + 1 + message / command->depth) % team_size;
            MPI_Send(sent, bytes, MPI_BYTE, peer, TAG_DATA, team_comm);
        }
        for (int message = 0; message < messages; message++) {
            int peer = (team_rank + 1 + message / command->depth) % team_size;
            MPI_Recv(received, bytes, MPI_BYTE, peer, TAG_DATA, team_comm, MPI_STATUS_IGNORE);
        }
        MPI_Barrier(team_comm);
    }
    return iterations;
}

/* Takes evenly spaced quantiles of a histogram of "bytes count" lines, and shuffles them. */
void load_message_sizes(const char *path)
{
    FILE *file = fopen(path, "r");
    if (file == NULL) {
        die("cannot read %s: %m", path);
    }
    int sizes[MAX_HISTOGRAM_LINES];
    long cumulative[MAX_HISTOGRAM_LINES];
    int lines = 0;
    long total = 0;
    char text[256];
    while (fgets(text, sizeof(text), file) != NULL) {
        int bytes = 0;
        long count = 0;
        if (sscanf(text, "%d %ld", &bytes, &count) != 2) {
            continue; /* the credit and the heading */
        }
        if (bytes < 0 || count < 0 || lines == MAX_HISTOGRAM_LINES) {
            die("%s: a negative number, or more than %d sizes", path, MAX_HISTOGRAM_LINES);
        }
        total += count;
        sizes[lines] = bytes;
        cumulative[lines++] = total;
    }
    fclose(file);
    if (total == 0) {
        die("%s has no \"bytes count\" lines", path);
    }

    unsigned short seed[3] = {1, 2, 3};
    int line = 0;
    for (int i = 0; i < REPLAY_MESSAGES; i++) {
        while (line + 1 < lines && cumulative[line] <= total * (2 * i + 1) / 2 / REPLAY_MESSAGES) {
            line++;
        }
        long other = nrand48(seed) % (i + 1);
        replay_sizes[i] = replay_sizes[other];
        replay_sizes[other] = sizes[line];
        size_t slot = ((size_t)sizes[line] / 64 + 1) * 64;
        replay_slot = slot > replay_slot ? slot : replay_slot;
    }
}

static void prepare_replay(const command_t *command)
{
    if (replay_slot == 0 || REPLAY_MESSAGES % command->depth != 0) {
        die("replay needs --sizes FILE, and a depth that divides %d", REPLAY_MESSAGES);
    }
    sent = send_buffer(replay_slot * (size_t)command->depth);
    received = receive_buffer(replay_slot * (size_t)command->depth);
    requests = request_array(2 * (size_t)command->depth);
}

/* All ranks draw the same distances, so each receives as many messages in a burst as it sends.
 * The tag keeps a fast rank's next burst out of this one's receives. */
static void replay_burst(const command_t *command, int first, unsigned short *seed)
{
    int tag = first / command->depth;
    for (int i = 0; i < command->depth; i++) {
        MPI_Irecv(received + i * replay_slot, (int)replay_slot, MPI_BYTE, MPI_ANY_SOURCE, tag,
                  team_comm, &requests[i]);
    }
    for (int i = 0; i < command->depth; i++) {
        int bytes = replay_sizes[(first + i + team_rank * 509) % REPLAY_MESSAGES];
        int distance = team_size == 2 ? 1 : 1 + (int)(nrand48(seed) % (team_size - 1));
        char *message = sent + i * replay_slot;
        if (command->written) {
            memset(message, tag, (size_t)bytes);
        }
        MPI_Isend(message, bytes, MPI_BYTE, (team_rank + distance) % team_size, tag, team_comm,
                  &requests[command->depth + i]);
    }
    MPI_Waitall(2 * command->depth, requests, MPI_STATUSES_IGNORE);
}

/* An operation is one message from each rank. */
static long replay(const command_t *command, long iterations)
{
    unsigned short seed[3] = {4, 5, 6};
    for (long i = 0; i < iterations; i++) {
        for (int first = 0; first < REPLAY_MESSAGES; first += command->depth) {
            replay_burst(command, first, seed);
        }
        MPI_Barrier(team_comm);
    }
    return iterations * REPLAY_MESSAGES;
}

const kernel_t pattern_kernels[] = {
    {"send-first", prepare_per_peer, send_first, NULL, true},
    {"ring", prepare_per_peer, ring, NULL, true},
    {"replay", prepare_replay, replay, NULL, true},
    {NULL, NULL, NULL, NULL, false},
};
