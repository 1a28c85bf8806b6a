#include "tools/status/ask.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "diag/channel.h"

/* A rank inside MPI looks at its pipe ten times a second. One that has not by then may be busy with
 * no helper thread, so more are asked, and finally all. */
#define TURN_MS 150
#define GROWTH 16
#define MAX_ASKED 400
#define NAP_US 5000

typedef struct request {
    int file;
    int pipe;
    uint64_t sequence; /* before it was made */
} request_t;

static int open_descriptor(pid_t pid, int descriptor, int flags)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, descriptor);
    return open(path, flags | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
}

static uint64_t read_sequence(int file)
{
    uint64_t sequence;
    return pread(file, &sequence, sizeof(sequence), 0) == sizeof(sequence) ? sequence : 0;
}

static void close_request(const request_t *request)
{
    if (request->file >= 0) {
        close(request->file);
    }
    if (request->pipe >= 0) {
        close(request->pipe);
    }
}

/* For reading too, so that a rank that ends meanwhile causes no SIGPIPE. */
static bool make_request(const ferry_local_rank_t *rank, request_t *request)
{
    request->file = open_descriptor(rank->pid, rank->file, O_RDONLY);
    request->pipe = open_descriptor(rank->pid, rank->pipe, O_RDWR);
    struct stat kind;
    if (request->file < 0 || request->pipe < 0 || fstat(request->pipe, &kind) != 0 ||
        !S_ISFIFO(kind.st_mode)) {
        close_request(request);
        return false;
    }
    request->sequence = read_sequence(request->file);
    (void)!write(request->pipe, "?", 1); /* a full pipe is a request already */
    return true;
}

static bool any_is_taken(const request_t *requests, size_t count)
{
    ferry_for_each (request, requests, count) {
        int unread;
        if (ioctl(request->pipe, FIONREAD, &unread) == 0 && unread == 0) {
            return true;
        }
    }
    return false;
}

static bool read_answer(const request_t *request, ferry_job_status_t *status)
{
    uint64_t sequence = read_sequence(request->file);
    struct stat file;
    if (sequence == request->sequence || sequence % 2 != 0 || fstat(request->file, &file) != 0 ||
        file.st_size <= (off_t)sizeof(sequence) || file.st_size > INT_MAX) {
        return false;
    }
    size_t size = file.st_size - sizeof(sequence);
    void *packed = ferry_must(malloc(size));
    bool is_whole = pread(request->file, packed, size, sizeof(sequence)) == (ssize_t)size &&
                    read_sequence(request->file) == sequence &&
                    ferry_status_merge(status, packed, size);
    free(packed);
    return is_whole;
}

static bool await_answer(const request_t *requests, size_t count, ferry_job_status_t *status,
                         uint64_t end_ms)
{
    for (; ferry_coarse_ms() < end_ms; usleep(NAP_US)) {
        ferry_for_each (request, requests, count) {
            if (read_answer(request, status)) {
                return true;
            }
        }
    }
    return false;
}

static void ask_ranks(ferry_arena_t *arena, const ferry_local_job_t *job,
                      ferry_job_status_t *status, uint64_t end_ms)
{
    request_t *requests = ferry_arena_calloc(arena, MAX_ASKED, sizeof(*requests));
    size_t count = 0;
    size_t next = 0;
    uint64_t now_ms;
    do {
        size_t wanted = any_is_taken(requests, count) ? count : count * GROWTH + 1;
        for (; count < FERRY_MIN(wanted, (size_t)MAX_ASKED) && next < job->rank_count; next++) {
            count += !ferry_pid_is_stopped(job->ranks[next].pid) &&
                     make_request(&job->ranks[next], &requests[count]);
        }
        now_ms = ferry_coarse_ms();
    } while (count > 0 && now_ms < end_ms &&
             !await_answer(requests, count, status, FERRY_MIN(now_ms + TURN_MS, end_ms)));
    ferry_for_each (request, requests, count) {
        close_request(request);
    }
}

ferry_job_status_t ferry_ask_job(ferry_arena_t *arena, const ferry_local_job_t *job,
                                 uint64_t end_ms)
{
    ferry_job_status_t status = {.job_size = job->size};
    ask_ranks(arena, job, &status, end_ms);
    /* These count only for ranks of which the answer knows less. One that answers may be cut off
     * from others on this node, so those do not pass for busy. */
    bool has_answer = status.rank_count > 0;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof(host) - 1);
    ferry_for_each (rank, job->ranks, job->rank_count) {
        bool is_stopped = ferry_pid_is_stopped(rank->pid);
        if (is_stopped || !has_answer) {
            ferry_status_add_silent(&status, is_stopped ? FERRY_STATUS_STOPPED : FERRY_STATUS_BUSY,
                                    rank->rank, rank->pid, host);
        }
    }
    ferry_status_complete(&status);
    return status;
}
