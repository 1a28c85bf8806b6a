/* Ping-pongs for callgrind, which runs rank 0: mpi-instructions BYTES...
 *
 * Only one rank runs at a time, and it lets the other run before each poll. A message is therefore
 * there when its receiver looks, however slow the machine. The counts are dumped at each poll and
 * at the end of each operation, so that driver/instructions.py can leave out the turns of a waiting
 * loop that found nothing. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include <ucp/api/ucp.h>

#include "bench.h"

#if __has_include(<valgrind/callgrind.h>)
#include <valgrind/callgrind.h>
#else
#define CALLGRIND_START_INSTRUMENTATION die("install valgrind, and build this program again")
#define CALLGRIND_TOGGLE_COLLECT
#define CALLGRIND_ZERO_STATS
#define CALLGRIND_DUMP_STATS_AT(label) (void)(label)
#endif

enum {
    WARM_UP = 128,
    COUNTED = 15,
    /* To show what an idle turn runs, rank 0 polls this often while the other stands still. In the
     * second half nothing is left to do. */
    POLLS_IN_A_ROW = 32
};

typedef enum {
    WARMING,
    IDLING,
    COUNTING
} phase_t;

static _Thread_local phase_t phase;
static unsigned long polls; /* in this operation */
static unsigned long receives;
/* In an operation, and not yet in a poll. */
static _Thread_local bool is_outermost;

static void let_peer_run(void)
{
    team_sleep();
    team_sleep();
}

static void before_poll(void)
{
    if (phase == COUNTING) {
        CALLGRIND_DUMP_STATS_AT(polls == 0 ? "start" : "turn");
    } else if (phase == IDLING && polls % POLLS_IN_A_ROW > POLLS_IN_A_ROW / 2) {
        CALLGRIND_DUMP_STATS_AT("idle");
    }
    polls++;
    if (phase != IDLING || polls % POLLS_IN_A_ROW == 0) {
        let_peer_run();
    }
    if (phase != WARMING) {
        CALLGRIND_ZERO_STATS;
    }
}

static bool enter_poll(void)
{
    bool was_outermost = is_outermost;
    is_outermost = false;
    if (was_outermost) {
        before_poll();
    }
    return was_outermost;
}

/* Every component waits by one of these two, which stand in front of the libraries' own. */

__attribute__((visibility("default"))) unsigned ucp_worker_progress(ucp_worker_h worker)
{
    static unsigned (*next)(ucp_worker_h);
    if (next == NULL) {
        next = (unsigned (*)(ucp_worker_h))dlsym(RTLD_NEXT, "ucp_worker_progress");
    }
    bool was_outermost = enter_poll();
    unsigned events = next(worker);
    is_outermost = was_outermost;
    return events;
}

/* Open MPI 4.1's returns nothing, and its callers read nothing. */
__attribute__((visibility("default"))) int opal_progress(void);
int opal_progress(void)
{
    static int (*next)(void);
    if (next == NULL) {
        next = (int (*)(void))dlsym(RTLD_NEXT, "opal_progress");
    }
    bool was_outermost = enter_poll();
    int events = next();
    is_outermost = was_outermost;
    return events;
}

/* The clocks stand still after the warm-up. Under callgrind, work that is due once a millisecond
 * would fall on every message, and reading a clock would be a system call. */

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
    static _Thread_local struct timespec last[CLOCK_BOOTTIME + 1];
    if (clock < 0 || clock > CLOCK_BOOTTIME) {
        return (int)syscall(SYS_clock_gettime, clock, time);
    }
    if (phase == WARMING || last[clock].tv_sec == 0) {
        syscall(SYS_clock_gettime, clock, &last[clock]);
    }
    *time = last[clock];
    return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int gettimeofday(struct timeval *time, void *zone)
{
    (void)zone;
    struct timespec exact;
    clock_gettime(CLOCK_REALTIME, &exact);
    TIMESPEC_TO_TIMEVAL(time, &exact);
    return 0;
}

static void announce_step(void)
{
    atomic_fetch_add(team_shared_word(WORD_STEPS + team_rank), 1);
}

static unsigned long steps_of_peer(void)
{
    return atomic_load(team_shared_word(WORD_STEPS + 1 - team_rank));
}

static void operate(bool sends, bool blocks, int bytes)
{
    char label[64];
    snprintf(label, sizeof(label), "%s %d",
             sends ? (blocks ? "MPI_Send" : "MPI_Isend") : (blocks ? "MPI_Recv" : "MPI_Irecv"),
             bytes);
    char *buffer = sends ? send_buffer((size_t)bytes) : receive_buffer((size_t)bytes);
    MPI_Request *request = request_array(1);
    int peer = 1 - team_rank;
    if (sends) {
        /* Every message finds its receive posted. */
        while (steps_of_peer() < receives + (team_rank == 0)) {
            let_peer_run();
        }
    } else {
        receives++;
        announce_step();
    }

    polls = 0;
    is_outermost = true;
    if (phase != WARMING) {
        CALLGRIND_ZERO_STATS;
    }
    if (sends && blocks) {
        MPI_Send(buffer, bytes, MPI_BYTE, peer, TAG_DATA, MPI_COMM_WORLD);
    } else if (blocks) {
        MPI_Recv(buffer, bytes, MPI_BYTE, peer, TAG_DATA, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (sends) {
        MPI_Isend(buffer, bytes, MPI_BYTE, peer, TAG_DATA, MPI_COMM_WORLD, request);
        MPI_Wait(request, MPI_STATUS_IGNORE);
    } else {
        MPI_Irecv(buffer, bytes, MPI_BYTE, peer, TAG_DATA, MPI_COMM_WORLD, request);
        MPI_Wait(request, MPI_STATUS_IGNORE);
    }
    if (phase == COUNTING) {
        CALLGRIND_DUMP_STATS_AT(label);
    }
    is_outermost = false;
}

static void ping_pong(phase_t on_rank_0, int round_trips, bool blocks, int bytes)
{
    phase = team_rank == 0 ? on_rank_0 : WARMING;
    for (int i = 0; i < round_trips; i++) {
        operate(team_rank == 0, blocks, bytes);
        operate(team_rank != 0, blocks, bytes);
    }
    phase = WARMING;
}

/* The rank that ends last wakes the other for good. */
static void stop_taking_turns(void)
{
    announce_step();
    if (steps_of_peer() > receives) {
        team_sleep();
    }
    while (steps_of_peer() <= receives) {
        let_peer_run();
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    team_start(0);
    if (team_size != 2 || team_shared_word(WORD_STEPS) == NULL) {
        die("it takes 2 ranks on one node");
    }
    answer("components", describe_components());
    MPI_Barrier(MPI_COMM_WORLD);

    CALLGRIND_START_INSTRUMENTATION;
    CALLGRIND_TOGGLE_COLLECT;
    if (team_rank == 1) {
        team_sleep();
    }
    for (int i = 1; i < argc; i++) {
        int bytes = (int)strtol(argv[i], NULL, 10);
        for (int blocks = 1; blocks >= 0; blocks--) {
            ping_pong(WARMING, WARM_UP, blocks, bytes);
            ping_pong(IDLING, 1, blocks, bytes);
            ping_pong(COUNTING, COUNTED, blocks, bytes);
        }
    }
    stop_taking_turns();
    CALLGRIND_ZERO_STATS;
    CALLGRIND_TOGGLE_COLLECT;
    return MPI_Finalize();
}
