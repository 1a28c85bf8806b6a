#include "tools/status/jobs.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "diag/channel.h"

/* What /proc/PID/status says. */
typedef struct process {
    char name[64];
    char state;
    pid_t parent;
    uid_t user;
    pid_t own_pid; /* in its own namespace */
} process_t;

static process_t read_process(pid_t pid)
{
    process_t process = {.user = (uid_t)-1, .own_pid = pid};
    char line[256];
    snprintf(line, sizeof(line), "/proc/%d/status", pid);
    FILE *file = fopen(line, "re");
    if (file == NULL) {
        return process;
    }
    while (fgets(line, sizeof(line), file) != NULL) {
        sscanf(line, "Name: %63[^\n]", process.name);
        sscanf(line, "State: %c", &process.state);
        sscanf(line, "PPid: %d", &process.parent);
        sscanf(line, "Uid: %*u %u", &process.user);
        if (strncmp(line, "NSpid:\t", strlen("NSpid:\t")) == 0) {
            process.own_pid = (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
        }
    }
    fclose(file);
    return process;
}

bool ferry_pid_is_stopped(pid_t pid)
{
    char state = read_process(pid).state;
    return state == 'T' || state == 't';
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
    while (pid > 0 && pid != ancestor) {
        pid = read_process(pid).parent;
    }
    return pid > 0;
}

/* False unless the process is a rank. */
static bool find_channel(pid_t own_pid, ferry_local_job_t *job, ferry_local_rank_t *rank)
{
    char text[160];
    snprintf(text, sizeof(text), "/proc/%d/fd", rank->pid);
    DIR *descriptors = opendir(text);
    if (descriptors == NULL) {
        return false;
    }
    bool is_found = false;
    for (struct dirent *entry; !is_found && (entry = readdir(descriptors)) != NULL;) {
        ssize_t length = readlinkat(dirfd(descriptors), entry->d_name, text, sizeof(text) - 1);
        text[FERRY_MAX(length, 0)] = '\0';
        unsigned owner = 0;
        unsigned request_pipe = 0;
        is_found = sscanf(text, "/memfd:" FERRY_CHANNEL_NAME, &job->version, &job->key, &job->id,
                          &job->size, &rank->rank, &owner, &request_pipe) == 7 &&
                   (pid_t)owner == own_pid && rank->rank < job->size;
        rank->file = (int)strtol(entry->d_name, NULL, 10);
        rank->pipe = (int)request_pipe;
    }
    closedir(descriptors);
    return is_found;
}

static ferry_local_job_t *add_job(ferry_arena_t *arena, ferry_local_jobs_t *jobs,
                                  const ferry_local_job_t *found)
{
    ferry_for_each (job, jobs->items, jobs->count) {
        if (job->key == found->key && job->id == found->id && job->size == found->size) {
            return job;
        }
    }
    jobs->items = ferry_arena_grow(arena, jobs->items, jobs->count, sizeof(*found));
    jobs->items[jobs->count] = *found;
    return &jobs->items[jobs->count++];
}

static void add_process(ferry_arena_t *arena, ferry_local_jobs_t *jobs, pid_t pid, pid_t named)
{
    process_t process = read_process(pid);
    ferry_local_job_t found = {0};
    ferry_local_rank_t rank = {.pid = pid};
    if ((named == 0 && process.user != geteuid()) ||
        !find_channel(process.own_pid, &found, &rank)) {
        return;
    }
    found.command = ferry_printable(arena, process.name);
    ferry_local_job_t *job = add_job(arena, jobs, &found);
    job->ranks = ferry_arena_grow(arena, job->ranks, job->rank_count, sizeof(rank));
    job->ranks[job->rank_count++] = rank;
    job->is_named = job->is_named || named == 0 || descends_from(pid, named);
}

ferry_local_jobs_t ferry_find_jobs(ferry_arena_t *arena, pid_t pid)
{
    ferry_local_jobs_t jobs = {0};
    DIR *processes = opendir("/proc");
    if (processes == NULL) {
        return jobs;
    }
    for (struct dirent *entry; (entry = readdir(processes)) != NULL;) {
        pid_t next = (pid_t)strtol(entry->d_name, NULL, 10);
        if (next > 0) {
            add_process(arena, &jobs, next, pid);
        }
    }
    closedir(processes);
    size_t named = 0;
    for (size_t i = 0; i < jobs.count; i++) {
        if (jobs.items[i].is_named) {
            jobs.items[named++] = jobs.items[i];
        }
    }
    return (ferry_local_jobs_t){jobs.items, named};
}
