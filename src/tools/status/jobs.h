/* Finds the ranks on this node in /proc, by the file that each holds (diag/channel.h). */
#ifndef FERRY_TOOLS_STATUS_JOBS_H
#define FERRY_TOOLS_STATUS_JOBS_H

#include <sys/types.h>

#include "select/text.h"

typedef struct ferry_local_rank {
    uint32_t rank;
    pid_t pid; /* as this process sees it */
    int file;  /* both are descriptors of that process */
    int pipe;
} ferry_local_rank_t;

typedef struct ferry_local_job {
    uint32_t version;
    uint32_t key;
    uint32_t id;
    uint32_t size;
    const char *command; /* printable */
    ferry_local_rank_t *ranks;
    size_t rank_count;
    bool is_named; /* one of its ranks is the given process, or descends from it */
} ferry_local_job_t;

typedef struct ferry_local_jobs {
    ferry_local_job_t *items;
    size_t count;
} ferry_local_jobs_t;

/* The jobs that `pid` is a rank or a launcher of; for 0, all of this user's. */
ferry_local_jobs_t ferry_find_jobs(ferry_arena_t *arena, pid_t pid);
/* Whether a signal or a debugger has stopped it. */
bool ferry_pid_is_stopped(pid_t pid);

#endif
