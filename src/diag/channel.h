/* How ferry-status asks a rank. The rank holds a pipe and a file in memory, which the command opens
 * through /proc/PID/fd. That crosses network and IPC namespaces, the kernel allows it to no other
 * user, and nothing has a name that could be left behind.
 *
 * Any bytes in the pipe are a request, so none can be a bad one. The rank then gathers the job's
 * status and writes it to the file, which it never reads:
 *
 *  0          8
 *  | sequence | status (status.h) |    The sequence is odd while the rest is being written. */
#ifndef FERRY_DIAG_CHANNEL_H
#define FERRY_DIAG_CHANNEL_H

#include "core/worker.h"
#include "diag/gather.h"

/* The file's name: FERRY_CHANNEL_VERSION, which is that of the status's layout; the job's key, id
 * and size; the rank; its pid, which a child of fork does not share; and the pipe's descriptor. */
#define FERRY_CHANNEL_NAME "ferry-status %u %u %u %u %u %u %u"
/* How long a rank waits for the others. */
#define FERRY_CHANNEL_GATHER_MS 1300
#define FERRY_CHANNEL_VERSION 1

typedef struct ferry_channel {
    ferry_callback_t serve;
    bool is_open;
    bool is_watched;
    int pipe[2];
    int file;
    uint64_t sequence;
    uint64_t next_ms; /* the earliest for another request */
    ferry_gather_t *gather;
} ferry_channel_t;

/* `job_key` tells apart two launchers' jobs with the same id. Without descriptors to spare the rank
 * cannot be asked, and still answers other ranks. */
FERRY_INTERNAL void ferry_channel_open(ferry_diag_t *diag, uint32_t job_key);
void ferry_channel_tick(ferry_diag_t *diag);
void ferry_channel_close(ferry_diag_t *diag);

#endif
