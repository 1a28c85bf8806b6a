/* The module's synchronisation entries. */
#include "ompi/osc/module.h"

#include "core/log.h"
#include "ompi/common/worker.h"
#include "rma/shm/direct.h"

static int fence(int assertions, ompi_win_t *win)
{
    int error = ferry_window_fence(ferry_osc_window(win), assertions);
    FERRY_NOTE_CALLER(&ferry_ompi_worker);
    return error;
}

/* The group's members as ranks of the window, to be freed. */
static int translate(ompi_group_t *group, ompi_win_t *win, const char *call, ferry_group_t *ranks)
{
    if (group == NULL || group == MPI_GROUP_NULL) {
        ferry_window_error(ferry_osc_window(win), MPI_ERR_GROUP, "%s was given MPI_GROUP_NULL.",
                           call);
        return MPI_ERR_GROUP;
    }
    int count = ompi_group_size(group);
    int *translated = ferry_require_memory(calloc(2 * (size_t)count + 1, sizeof(int)), "a group");
    int *in_group = translated + count;
    for (int i = 0; i < count; i++) {
        in_group[i] = i;
    }
    ompi_group_translate_ranks(group, count, in_group, win->w_group, translated);
    for (int i = 0; i < count; i++) {
        if (translated[i] == MPI_UNDEFINED) {
            free(translated);
            ferry_window_error(ferry_osc_window(win), MPI_ERR_GROUP,
                               "%s: rank %d of the group is not in the window.", call, i);
            return MPI_ERR_GROUP;
        }
    }
    *ranks = (ferry_group_t){translated, count};
    return MPI_SUCCESS;
}

static int start(ompi_group_t *group, int assertions, ompi_win_t *win)
{
    ferry_group_t ranks;
    int error = translate(group, win, "MPI_Win_start", &ranks);
    return error != MPI_SUCCESS ? error
                                : ferry_window_start(ferry_osc_window(win), ranks, assertions);
}

static int post(ompi_group_t *group, int assertions, ompi_win_t *win)
{
    ferry_group_t ranks;
    int error = translate(group, win, "MPI_Win_post", &ranks);
    return error != MPI_SUCCESS ? error
                                : ferry_window_post(ferry_osc_window(win), ranks, assertions);
}

static int win_complete(ompi_win_t *win)
{
    FERRY_NOTE_CALLER(&ferry_ompi_worker);
    return ferry_window_complete(ferry_osc_window(win));
}

static int win_wait(ompi_win_t *win)
{
    FERRY_NOTE_CALLER(&ferry_ompi_worker);
    return ferry_window_wait(ferry_osc_window(win));
}

static int win_test(ompi_win_t *win, int *flag)
{
    return ferry_window_test(ferry_osc_window(win), flag);
}

static int lock(int type, int rank, int assertions, ompi_win_t *win)
{
    return ferry_window_lock(ferry_osc_window(win), rank, type == MPI_LOCK_EXCLUSIVE, assertions);
}

static int unlock(int rank, ompi_win_t *win)
{
    FERRY_NOTE_CALLER(&ferry_ompi_worker);
    return ferry_window_unlock(ferry_osc_window(win), rank);
}

static int lock_all(int assertions, ompi_win_t *win)
{
    return ferry_window_lock_all(ferry_osc_window(win), assertions);
}

static int unlock_all(ompi_win_t *win)
{
    FERRY_NOTE_CALLER(&ferry_ompi_worker);
    return ferry_window_unlock_all(ferry_osc_window(win));
}

static int win_sync(ompi_win_t *win)
{
    ferry_window_progress(ferry_osc_window(win));
    ferry_memory_fence();
    return MPI_SUCCESS;
}

static int flush(int rank, ompi_win_t *win)
{
    return ferry_flush_direct(ferry_osc_window(win), rank, FERRY_FLUSH_REMOTE);
}

static int flush_local(int rank, ompi_win_t *win)
{
    return ferry_flush_direct(ferry_osc_window(win), rank, FERRY_FLUSH_LOCAL);
}

static int flush_all(ompi_win_t *win)
{
    return ferry_window_flush_all(ferry_osc_window(win), FERRY_FLUSH_REMOTE);
}

static int flush_local_all(ompi_win_t *win)
{
    return ferry_window_flush_all(ferry_osc_window(win), FERRY_FLUSH_LOCAL);
}

void ferry_osc_set_epochs(ompi_osc_base_module_t *module)
{
    module->osc_fence = fence;
    module->osc_start = start;
    module->osc_complete = win_complete;
    module->osc_post = post;
    module->osc_wait = win_wait;
    module->osc_test = win_test;
    module->osc_lock = lock;
    module->osc_unlock = unlock;
    module->osc_lock_all = lock_all;
    module->osc_unlock_all = unlock_all;
    module->osc_sync = win_sync;
    module->osc_flush = flush;
    module->osc_flush_all = flush_all;
    module->osc_flush_local = flush_local;
    module->osc_flush_local_all = flush_local_all;
}
