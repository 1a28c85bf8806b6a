/* Coordination between ranks, outside the timings. It avoids nonblocking collectives, whose
 * progress function would stay registered and slow every later poll. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench.h"

enum {
    YIELDS_BEFORE_NAPS = 2000,
    NAP_MICROSECONDS = 2000,
    IDLE_NAP_MICROSECONDS = 100000,
    /* Enough for every component to set up its fastest path. */
    NEIGHBOUR_ROUND_TRIPS = 64
};

typedef struct {
    pthread_barrier_t barrier;
    struct {
        _Alignas(256) atomic_ulong word;
    } lines[WORD_COUNT];
} shared_t;

int team_rank;
int team_size;
MPI_Comm team_comm;
static shared_t *shared;
static int neighbour = MPI_PROC_NULL;

void team_wait(int count, MPI_Request *requests)
{
    int done = 0;
    for (long tries = 0;; tries++) {
        MPI_Testall(count, requests, &done, MPI_STATUSES_IGNORE);
        if (done) {
            return;
        }
        if (tries < YIELDS_BEFORE_NAPS) {
            sched_yield();
        } else {
            usleep(NAP_MICROSECONDS);
        }
    }
}

static void transfer(bool send, void *data, size_t bytes, int peer)
{
    MPI_Request *request = request_array(1);
    if (send) {
        MPI_Isend(data, (int)bytes, MPI_BYTE, peer, TAG_TEAM, MPI_COMM_WORLD, request);
    } else {
        MPI_Irecv(data, (int)bytes, MPI_BYTE, peer, TAG_TEAM, MPI_COMM_WORLD, request);
    }
    team_wait(1, request);
}

void team_broadcast(void *data, size_t bytes)
{
    if (team_rank != 0) {
        transfer(false, data, bytes, 0);
        return;
    }
    for (int peer = 1; peer < team_size; peer++) {
        transfer(true, data, bytes, peer);
    }
}

double team_mean(double value)
{
    if (team_rank != 0) {
        transfer(true, &value, sizeof(value), 0);
        return 0;
    }
    for (int peer = 1; peer < team_size; peer++) {
        double theirs = 0;
        transfer(false, &theirs, sizeof(theirs), peer);
        value += theirs;
    }
    return value / team_size;
}

static shared_t *map_shared(const char *name, bool create)
{
    int file = shm_open(name, create ? O_RDWR | O_CREAT | O_EXCL : O_RDWR, 0600);
    if (file < 0 && !create) {
        return NULL;
    }
    if (file < 0 || ftruncate(file, sizeof(shared_t)) != 0) {
        die("cannot create %s in /dev/shm: %m", name);
    }
    shared_t *mapped = mmap(NULL, sizeof(shared_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED) {
        die("cannot map %s: %m", name);
    }
    close(file);
    return mapped;
}

static void sleep_until_dismissed(void)
{
    MPI_Request *request = request_array(1);
    MPI_Irecv(NULL, 0, MPI_BYTE, neighbour, TAG_TEAM, MPI_COMM_WORLD, request);
    for (int done = 0; !done; MPI_Test(request, &done, MPI_STATUS_IGNORE)) {
        usleep(IDLE_NAP_MICROSECONDS);
    }
}

static bool leave_out(int idle)
{
    if (team_size != 2 * idle) {
        die("%d idle ranks need a job of %d, not %d", idle, 2 * idle, team_size);
    }
    bool is_idle = team_rank >= idle;
    MPI_Comm_split(MPI_COMM_WORLD, is_idle ? MPI_UNDEFINED : 0, 0, &team_comm);
    neighbour = (team_rank + idle) % team_size;
    team_size = idle;
    for (int i = 0; i < NEIGHBOUR_ROUND_TRIPS; i++) {
        transfer(is_idle, NULL, 0, neighbour);
        transfer(!is_idle, NULL, 0, neighbour);
    }
    if (is_idle) {
        sleep_until_dismissed();
    }
    return !is_idle;
}

void team_finish(void)
{
    transfer(true, NULL, 0, neighbour);
}

bool team_start(int idle)
{
    team_comm = MPI_COMM_WORLD;
    MPI_Comm_rank(MPI_COMM_WORLD, &team_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &team_size);
    if (idle != 0 && !leave_out(idle)) {
        return false;
    }

    char name[64] = "";
    /* First contact is the likeliest step to fail, so it comes before there is a file to leave. */
    snprintf(name, sizeof(name), "/mpi-bench.%d.%.9f", (int)getpid(), now());
    team_broadcast(name, sizeof(name));
    team_mean(0);
    if (team_rank == 0) {
        shared = map_shared(name, true);
        pthread_barrierattr_t attributes;
        pthread_barrierattr_init(&attributes);
        pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
        pthread_barrier_init(&shared->barrier, &attributes, (unsigned)team_size);
        pthread_barrierattr_destroy(&attributes);
    }
    team_broadcast(NULL, 0);
    if (team_rank != 0) {
        shared = map_shared(name, false);
    }
    bool one_node = team_mean(shared == NULL) == 0;
    if (team_rank == 0) {
        shm_unlink(name);
    }
    team_broadcast(&one_node, sizeof(one_node));
    if (!one_node && shared != NULL) {
        munmap(shared, sizeof(*shared));
        shared = NULL;
    }
    return true;
}

void team_sleep(void)
{
    if (shared != NULL) {
        pthread_barrier_wait(&shared->barrier);
    }
}

atomic_ulong *team_shared_word(int index)
{
    return shared == NULL ? NULL : &shared->lines[index].word;
}
