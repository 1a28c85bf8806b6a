/* Prints how many packets Soft-RoCE sends for a one-sided call and its flush, acknowledgements
 * included, as "WINDOW CALL FEWEST MEAN". It runs on any OSC, so that ferry can be compared with
 * osc/ucx. Both ranks use the same port, whose counter thus sees both directions.
 *
 * MEAN includes UCX's flow control, and whatever a late target causes. */
#include "mpi/rma/window.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define COUNTER "/sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts"

enum {
    TARGET = 1,
    ROUND_TRIP = 4,
    SAMPLES = 6,
    MOST_SAMPLES = 2000, /* a late answer sends the next 32 accumulates by RDMA */
    DOUBLES = 64
};

typedef struct memory {
    int64_t word;
    int64_t counter;
    double sums[DOUBLES];
} memory_t;

typedef enum call {
    PUT,
    GET,
    FETCH_AND_OP,
    COMPARE_AND_SWAP,
    ACCUMULATE,
    ACCUMULATE_64_DOUBLES,
    LOCK_PUT_UNLOCK,
    LOCK_ALL_UNUSED,
    CALLS
} call_t;

static const char *const call_names[CALLS] = {
    "put",        "get",        "fetch_and_op",    "compare_and_swap",
    "accumulate", "64_doubles", "lock_put_unlock", "lock_all_unused"};

static const char *read_line(const char *path)
{
    static char line[256];
    FILE *file = fopen(path, "r");
    CHECK(file != NULL && fgets(line, sizeof(line), file) != NULL);
    fclose(file);
    return line;
}

static long kernel_tick(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_nsec;
}

/* Even with a lifespan of 0, the kernel keeps a value that was read until its next tick. */
static long packets_sent(void)
{
    static long last_tick = -1;
    while (kernel_tick() == last_tick) {
        sched_yield();
    }
    long packets = strtol(read_line(COUNTER), NULL, 10);
    last_tick = kernel_tick();
    return packets;
}

/* `model` follows the target's memory. */
static void make_call(MPI_Win win, call_t call, memory_t *model)
{
    const MPI_Aint counter = offsetof(memory_t, counter);
    const int64_t one = 1;
    const int64_t next = model->counter + 1;
    int64_t old = model->counter;
    int64_t word = model->word;
    double ones[DOUBLES];
    if (call == LOCK_ALL_UNUSED) {
        MPI_Win_lock_all(0, win);
        MPI_Win_unlock_all(win);
        return;
    }
    if (call == LOCK_PUT_UNLOCK) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, win);
    }
    if (call == PUT || call == LOCK_PUT_UNLOCK) {
        word = ++model->word;
        MPI_Put(&word, 1, MPI_INT64_T, TARGET, 0, 1, MPI_INT64_T, win);
    } else if (call == GET) {
        word = -1;
        MPI_Get(&word, 1, MPI_INT64_T, TARGET, 0, 1, MPI_INT64_T, win);
    } else if (call == FETCH_AND_OP) {
        old = -1;
        MPI_Fetch_and_op(&one, &old, MPI_INT64_T, TARGET, counter, MPI_SUM, win);
    } else if (call == COMPARE_AND_SWAP) {
        old = -1;
        MPI_Compare_and_swap(&next, &model->counter, &old, MPI_INT64_T, TARGET, counter, win);
    } else if (call == ACCUMULATE) {
        MPI_Accumulate(&one, 1, MPI_INT64_T, TARGET, counter, 1, MPI_INT64_T, MPI_SUM, win);
    } else {
        for (int i = 0; i < DOUBLES; i++) {
            ones[i] = 1;
            model->sums[i]++;
        }
        MPI_Accumulate(ones, DOUBLES, MPI_DOUBLE, TARGET, offsetof(memory_t, sums), DOUBLES,
                       MPI_DOUBLE, MPI_SUM, win);
    }
    if (call == LOCK_PUT_UNLOCK) {
        MPI_Win_unlock(TARGET, win);
    } else {
        MPI_Win_flush(TARGET, win);
    }
    CHECK_EQ(word, model->word);
    CHECK_EQ(old, model->counter);
    model->counter += call >= FETCH_AND_OP && call <= ACCUMULATE;
}

static void count(const char *name, MPI_Win win, call_t call, memory_t *model)
{
    bool may_be_late = test_on_ferry() && strcmp(name, "default") == 0 && call < LOCK_PUT_UNLOCK;
    long fewest = 0;
    test_context("%s, %s", name, call_names[call]);
    if (call < LOCK_PUT_UNLOCK) {
        MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, win);
    }
    make_call(win, call, model);
    int samples = 0;
    long start = packets_sent();
    long total = 0;
    while (samples < SAMPLES || (may_be_late && fewest > ROUND_TRIP && samples < MOST_SAMPLES)) {
        make_call(win, call, model);
        long packets = packets_sent() - start - total;
        fewest = samples++ == 0 || packets < fewest ? packets : fewest;
        total += packets;
    }
    if (call < LOCK_PUT_UNLOCK) {
        MPI_Win_unlock(TARGET, win);
    }
    printf("%s %s %ld %.1f\n", name, call_names[call], fewest, (double)total / samples);
}

/* No thread of a stopped process runs, so whatever completes has done so by RDMA alone. */
static void stop(int pid)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/stat", pid);
    CHECK_EQ(kill(pid, SIGSTOP), 0);
    for (double deadline = deadline_from_now(); strstr(read_line(path), ") T ") == NULL;
         usleep(1000)) {
        check_before(deadline, "the target to stop");
    }
}

static void count_window(const char *name, call_t first, call_t last)
{
    bool stops = strcmp(name, "stopped") == 0;
    MPI_Info info;
    MPI_Info_create(&info);
    if (strcmp(name, "intrinsic") == 0) {
        MPI_Info_set(info, "acc_single_intrinsic", "true");
    }
    struct window window = window_open_on(MPI_COMM_WORLD, CREATED, sizeof(memory_t), 1, info);
    MPI_Info_free(&info);
    memory_t model = {0};
    int pids[2] = {0};
    int pid = getpid();
    MPI_Allgather(&pid, 1, MPI_INT, pids, 1, MPI_INT, MPI_COMM_WORLD);
    if (test_rank != TARGET) {
        if (stops) {
            stop(pids[TARGET]);
        }
        for (call_t call = first; call <= last; call++) {
            count(name, window.win, call, &model);
        }
        CHECK(!stops || kill(pids[TARGET], SIGCONT) == 0);
    }
    /* This follows the message that a stopped target has not seen, which it must now ignore. */
    MPI_Bcast(&model, sizeof(model), MPI_BYTE, 0, MPI_COMM_WORLD);
    if (test_rank == TARGET) {
        MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window.win);
        CHECK_BYTES(window.base, &model, sizeof(model));
        MPI_Win_unlock(TARGET, window.win);
    }
    window_close(&window);
}

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    CHECK_EQ(test_size, 2);
    count_window("default", PUT, LOCK_ALL_UNUSED);
    count_window("intrinsic", FETCH_AND_OP, ACCUMULATE);
    /* osc/ucx takes its locks by UCX's emulated atomics here, which need the target. */
    if (test_on_ferry()) {
        count_window("stopped", PUT, LOCK_ALL_UNUSED);
    }
    MPI_Finalize();
    return 0;
}
