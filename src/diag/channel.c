#include "diag/channel.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/helper.h"
#include "diag/diag.h"

/* After each answer, so that endless requests take next to nothing from the job. */
#define REST_MS 200
#define PIPE_CAPACITY 65536

static void watch(ferry_diag_t *diag, bool watches)
{
    ferry_channel_t *channel = &diag->channel;
    if (watches && !channel->is_watched) {
        channel->is_watched = ferry_helper_watch(diag->worker, channel->pipe[0], &channel->serve);
    } else if (!watches && channel->is_watched) {
        ferry_helper_unwatch(diag->worker, channel->pipe[0]);
        channel->is_watched = false;
    }
}

static bool take_request(const ferry_channel_t *channel)
{
    char bytes[1024];
    size_t reads = 0;
    while (reads < PIPE_CAPACITY / sizeof(bytes) &&
           read(channel->pipe[0], bytes, sizeof(bytes)) > 0) {
        reads++;
    }
    return reads > 0;
}

static void answer(ferry_channel_t *channel, const ferry_job_status_t *status)
{
    size_t size;
    uint64_t *packed = ferry_status_pack(status, sizeof(channel->sequence), &size);
    /* A write past ulimit -f would kill the rank. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur) {
        *packed = channel->sequence + 1;
        channel->sequence += 2;
        (void)!(pwrite(channel->file, packed, size, 0) == (ssize_t)size &&
                ftruncate(channel->file, (off_t)size) == 0 &&
                pwrite(channel->file, &channel->sequence, sizeof(channel->sequence), 0) > 0);
    }
    free(packed);
}

static unsigned serve(ferry_callback_t *callback)
{
    ferry_diag_t *diag = ucs_container_of(callback, ferry_diag_t, channel.serve);
    ferry_channel_t *channel = &diag->channel;
    if (channel->gather != NULL && ferry_gather_result(channel->gather) != NULL) {
        answer(channel, ferry_gather_result(channel->gather));
        ferry_gather_free(channel->gather);
        channel->gather = NULL;
        channel->next_ms = ferry_coarse_ms() + REST_MS;
    }
    bool is_idle = channel->gather == NULL && ferry_coarse_ms() >= channel->next_ms;
    if (is_idle && take_request(channel)) {
        channel->gather = ferry_gather_start(diag, FERRY_CHANNEL_GATHER_MS);
        is_idle = false;
    }
    watch(diag, is_idle);
    if (!is_idle) {
        ferry_worker_schedule(diag->worker, callback);
    }
    return 0;
}

void ferry_channel_open(ferry_diag_t *diag, uint32_t job_key)
{
    ferry_channel_t *channel = &diag->channel;
    const ferry_worker_t *worker = diag->worker;
    if (channel->is_open || pipe2(channel->pipe, O_CLOEXEC | O_NONBLOCK) != 0) {
        return;
    }
    char name[96];
    snprintf(name, sizeof(name), FERRY_CHANNEL_NAME, FERRY_CHANNEL_VERSION, job_key,
             worker->name.job, worker->job_size, worker->name.rank, (unsigned)getpid(),
             (unsigned)channel->pipe[0]);
    channel->file = memfd_create(name, MFD_CLOEXEC);
    if (channel->file < 0) {
        close(channel->pipe[0]);
        close(channel->pipe[1]);
        return;
    }
    channel->is_open = true;
    ferry_callback_init(&channel->serve, serve);
    watch(diag, true);
}

/* For a rank that has no helper thread. */
void ferry_channel_tick(ferry_diag_t *diag)
{
    if (diag->channel.is_open && !diag->channel.is_watched) {
        ferry_worker_schedule(diag->worker, &diag->channel.serve);
    }
}

void ferry_channel_close(ferry_diag_t *diag)
{
    ferry_channel_t *channel = &diag->channel;
    if (channel->is_open) {
        watch(diag, false);
        ferry_callback_cancel(&channel->serve);
        ferry_gather_free(channel->gather);
        close(channel->pipe[0]);
        close(channel->pipe[1]);
        close(channel->file);
        *channel = (ferry_channel_t){0};
    }
}
