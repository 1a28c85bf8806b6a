/* Round trips while a second thread of each rank, bound to the same core, sits in MPI_Recv. */
#include <pthread.h>

#include "bench.h"

static pthread_t receiver;
static atomic_bool started;

static void *receive(void *unused)
{
    atomic_store(&started, true);
    MPI_Recv(NULL, 0, MPI_BYTE, 1 - team_rank, TAG_ACK, team_comm, MPI_STATUS_IGNORE);
    return unused;
}

static void prepare(const command_t *command)
{
    int provided = 0;
    MPI_Query_thread(&provided);
    if (provided != MPI_THREAD_MULTIPLE) {
        die("%s needs --thread-multiple", command->kernel);
    }
    atomic_store(&started, false);
    if (pthread_create(&receiver, NULL, receive, NULL) != 0) {
        die("cannot start a thread");
    }
    while (!atomic_load(&started)) {
        sched_yield();
    }
}

static void finish(void)
{
    MPI_Send(NULL, 0, MPI_BYTE, 1 - team_rank, TAG_ACK, team_comm);
    pthread_join(receiver, NULL);
}

static void round_trip(bool last)
{
    MPI_Send(&last, 1, MPI_C_BOOL, 1, TAG_DATA, team_comm);
    MPI_Recv(&last, 1, MPI_C_BOOL, 1, TAG_DATA, team_comm, MPI_STATUS_IGNORE);
}

static long echo(void)
{
    for (bool last = false; !last;) {
        MPI_Recv(&last, 1, MPI_C_BOOL, 0, TAG_DATA, team_comm, MPI_STATUS_IGNORE);
        MPI_Send(&last, 1, MPI_C_BOOL, 0, TAG_DATA, team_comm);
    }
    return 1;
}

/* It goes by the clock, not by a count: within one time slice a round trip can be ten thousand
 * times faster than in the next. */
static long round_trips(const command_t *command, long iterations)
{
    (void)iterations;
    if (team_rank != 0) {
        return echo();
    }
    double end = now() + command->seconds;
    long trips = 0;
    for (bool last = false; !last; trips++) {
        last = now() >= end;
        round_trip(last);
    }
    return trips;
}

const kernel_t thread_kernels[] = {
    {"beside-receive", prepare, round_trips, finish, false},
    {NULL, NULL, NULL, NULL, false},
};
