/* The helper thread as the kernel sees it. */
#include "mpi/progress/helper.h"

#include <dirent.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Longer than any timer that the helper sets. */
#define QUIET_US 150000
#define ROUNDS 40

static bool read_status(pid_t process, pid_t thread, const char *field, char value[64])
{
    char line[256];
    snprintf(line, sizeof(line), "/proc/%d/task/%d/status", process, thread);
    FILE *file = fopen(line, "r");
    bool is_found = false;
    while (file != NULL && !is_found && fgets(line, sizeof(line), file) != NULL) {
        is_found = strncmp(line, field, strlen(field)) == 0 &&
                   sscanf(line + strlen(field), ": %63s", value) == 1;
    }
    if (file != NULL) {
        fclose(file);
    }
    return is_found;
}

pid_t helper_of(pid_t process)
{
    char text[64];
    snprintf(text, sizeof(text), "/proc/%d/task", process);
    DIR *tasks = opendir(text);
    CHECK(tasks != NULL);
    pid_t helper = 0;
    for (struct dirent *task; (task = readdir(tasks)) != NULL;) {
        pid_t thread = (pid_t)strtol(task->d_name, NULL, 10);
        if (read_status(process, thread, "Name", text) && strcmp(text, "ferry-progress") == 0) {
            CHECK_EQ(helper, 0);
            helper = thread;
        }
    }
    closedir(tasks);
    return helper;
}

void refuse_system_call(int number)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog program = {sizeof(filter) / sizeof(filter[0]), filter};
    CHECK_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    CHECK_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

/* Returns once the helper has slept through a whole period, which one with a timer never does. */
static void await_quiet(pid_t process)
{
    pid_t helper = helper_of(process);
    char before[64] = "";
    char now[64] = "none";
    char state[64] = "";
    while (strcmp(before, now) != 0 || strcmp(state, "S") != 0) {
        memcpy(before, now, sizeof(now));
        usleep(QUIET_US);
        CHECK(read_status(process, helper, "voluntary_ctxt_switches", now));
        CHECK(read_status(process, helper, "State", state));
    }
}

/* Rank 1 computes, then blocks, then computes again; all with a window and a receive. */
static void an_idle_job_has_no_wakeups(void)
{
    pid_t process = getpid();
    long memory = 0;
    MPI_Request request;
    MPI_Win window;
    MPI_Bcast(&process, sizeof(process), MPI_BYTE, 1, WORLD);
    MPI_Win_create(&memory, sizeof(memory), 1, MPI_INFO_NULL, WORLD, &window);
    if (test_rank == 0) {
        await_signal();
        await_quiet(process);
        signal_rank(1);
        await_signal();
        await_quiet(process);
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
        MPI_Ssend(NULL, 0, MPI_BYTE, 1, 1, WORLD);
        signal_rank(1);
    } else if (test_rank == 1) {
        MPI_Irecv(NULL, 0, MPI_BYTE, 0, 1, WORLD, &request);
        signal_rank(0);
        await_signal();
        signal_rank(0);
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        await_signal();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Win_free(&window);
}

/* The helper has parked by the time that rank 1's wait ends. */
static void the_end_of_a_long_wait_is_noticed(void)
{
    pid_t process = getpid();
    MPI_Request request;
    MPI_Bcast(&process, sizeof(process), MPI_BYTE, 1, WORLD);
    if (test_rank == 0) {
        await_quiet(process);
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
        await_signal();
        MPI_Ssend(NULL, 0, MPI_BYTE, 1, 1, WORLD);
        signal_rank(1);
    } else if (test_rank == 1) {
        MPI_Irecv(NULL, 0, MPI_BYTE, 0, 1, WORLD, &request);
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        signal_rank(0);
        await_signal();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void it_blocks_signals_and_keeps_to_the_ranks_cores(void)
{
    pid_t helper = helper_of(getpid());
    char text[64];
    CHECK(read_status(getpid(), helper, "SigBlk", text));
    unsigned long long blocked = strtoull(text, NULL, 16);
    for (int number = 1; number <= SIGRTMAX; number++) {
        bool is_reserved = number > SIGSYS && number < SIGRTMIN;
        test_context("signal %d", number);
        CHECK(number == SIGKILL || number == SIGSTOP || is_reserved ||
              (blocked >> (number - 1) & 1));
    }
    cpu_set_t ours;
    cpu_set_t its;
    CHECK_EQ(sched_getaffinity(0, sizeof(ours), &ours), 0);
    CHECK_EQ(sched_getaffinity(helper, sizeof(its), &its), 0);
    CHECK(CPU_EQUAL(&ours, &its));
}

/* The child runs the library's destructors, and the parent's helper still works afterwards. */
static void a_forked_child_exits(void)
{
    MPI_Request request;
    if (test_rank == 0) {
        await_signal();
        MPI_Ssend(NULL, 0, MPI_BYTE, 1, 0, WORLD);
        signal_rank(1);
    } else if (test_rank == 1) {
        MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, WORLD, &request);
        pid_t child = fork();
        if (child == 0) {
            exit(helper_of(getpid()) == 0 ? 7 : 1);
        }
        int status;
        CHECK_EQ(waitpid(child, &status, 0), child);
        CHECK(WIFEXITED(status));
        CHECK_EQ(WEXITSTATUS(status), 7);
        signal_rank(0);
        await_signal();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static unsigned tcp_segments_sent(void)
{
    unsigned segments = 0;
    for (int fd = 0; fd < 256; fd++) {
        struct tcp_info tcp;
        socklen_t size = sizeof(tcp);
        segments +=
            getsockopt(fd, IPPROTO_TCP, TCP_INFO, &tcp, &size) == 0 ? tcp.tcpi_data_segs_out : 0;
    }
    return segments;
}

/* The fewest of many, since a sender that loses its core starts a new burst. */
static unsigned segments_of_a_burst(int count)
{
    unsigned fewest = UINT32_MAX;
    MPI_Request requests[64];
    warm_up(1);
    for (int round = 0; round < ROUNDS && test_rank < 2; round++) {
        unsigned before = tcp_segments_sent();
        for (int i = 0; i < count; i++) {
            if (test_rank == 0) {
                MPI_Isend(NULL, 0, MPI_BYTE, 1, 0, WORLD, &requests[i]);
            } else {
                MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, WORLD, &requests[i]);
            }
        }
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
        MPI_Sendrecv(NULL, 0, MPI_BYTE, 1 - test_rank, 1, NULL, 0, MPI_BYTE, 1 - test_rank, 1,
                     WORLD, MPI_STATUS_IGNORE);
        unsigned segments = tcp_segments_sent() - before;
        fewest = segments < fewest ? segments : fewest;
    }
    return fewest;
}

/* Sends that are complete at once share one handle. Now and then one takes credit, and is not. */
static int held_of_a_burst(int count)
{
    int held = 0;
    MPI_Request requests[64];
    for (int i = 0; i < count; i++) {
        MPI_Isend(NULL, 0, MPI_BYTE, 1, 0, WORLD, &requests[i]);
        held += i > 0 && requests[i] != requests[0];
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    return held;
}

static void expect_unheld(int count)
{
    int held = 0;
    warm_up(1);
    for (int round = 0; round < ROUNDS; round++) {
        held += test_rank == 0 ? held_of_a_burst(count) : 0;
        for (int i = 0; i < count && test_rank == 1; i++) {
            MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        }
        MPI_Barrier(WORLD);
    }
    CHECK_LE(held, ROUNDS / 2);
}

static void a_stream_is_coalesced_and_a_halo_is_not(void)
{
    expect_unheld(6);
    unsigned segments = segments_of_a_burst(64);
    CHECK_GE(segments, 1);
    CHECK_LE(segments, 4);
}

static void there_is_no_helper_and_nothing_is_held(void)
{
    CHECK_EQ(helper_of(getpid()), 0);
    expect_unheld(64);
}

const struct test_case conduct[] = {TEST_CASE(an_idle_job_has_no_wakeups),
                                    TEST_CASE(the_end_of_a_long_wait_is_noticed),
                                    TEST_CASE(it_blocks_signals_and_keeps_to_the_ranks_cores),
                                    TEST_CASE(a_forked_child_exits),
                                    TEST_CASE_BY_NAME(a_stream_is_coalesced_and_a_halo_is_not),
                                    TEST_CASE_BY_NAME(there_is_no_helper_and_nothing_is_held),
                                    TEST_END};
