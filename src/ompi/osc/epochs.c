/* The module's synchronisation entries. */
#include "ompi/osc/module.h"

#include "core/log.h"
#include "rma/epoch.h"

static int fence(int assertions, ompi_win_t *win)
{
    return ferry_fence(ferry_osc_window(win), assertions);
}

/* The group's members as ranks of the window, to be freed. */
static int translate(ompi_group_t *group, ompi_win_t *win, const char *call, int **ranks)
{
    if (group == NULL || group == MPI_GROUP_NULL) {
        ferry_refuse(ferry_osc_window(win), MPI_ERR_GROUP, "%s was given MPI_GROUP_NULL.", call);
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
            ferry_refuse(ferry_osc_window(win), MPI_ERR_GROUP,
                         "%s: rank %d of the group is not in the window.", call, i);
            return MPI_ERR_GROUP;
        }
    }
    *ranks = translated;
    return MPI_SUCCESS;
}

static int start(ompi_group_t *group, int assertions, ompi_win_t *win)
{
    int *ranks;
    int error = translate(group, win, "MPI_Win_start", &ranks);
    return error != MPI_SUCCESS
               ? error
               : ferry_start(ferry_osc_window(win), ranks, ompi_group_size(group), assertions);
}

static int post(ompi_group_t *group, int assertions, ompi_win_t *win)
{
    int *ranks;
    int error = translate(group, win, "MPI_Win_post", &ranks);
    return error != MPI_SUCCESS
               ? error
               : ferry_post(ferry_osc_window(win), ranks, ompi_group_size(group), assertions);
}

static int end_access(ompi_win_t *win)
{
    return ferry_end_access(ferry_osc_window(win));
}

static int end_exposure(ompi_win_t *win)
{
    return ferry_end_exposure(ferry_osc_window(win));
}

static int test_exposure(ompi_win_t *win, int *ended)
{
    return ferry_test_exposure(ferry_osc_window(win), ended);
}

static int lock(int type, int rank, int assertions, ompi_win_t *win)
{
    return ferry_lock(ferry_osc_window(win), rank, type == MPI_LOCK_EXCLUSIVE, assertions);
}

static int unlock(int rank, ompi_win_t *win)
{
    return ferry_unlock(ferry_osc_window(win), rank);
}

static int lock_all(int assertions, ompi_win_t *win)
{
    return ferry_lock_all(ferry_osc_window(win), assertions);
}

static int unlock_all(ompi_win_t *win)
{
    return ferry_unlock_all(ferry_osc_window(win));
}

static int sync_memory(ompi_win_t *win)
{
    (void)win;
    ferry_rma_serve();
    ferry_memory_fence();
    return MPI_SUCCESS;
}

static int flush(int rank, ompi_win_t *win)
{
    return ferry_flush(ferry_osc_window(win), rank, FERRY_AT_TARGET);
}

static int flush_local(int rank, ompi_win_t *win)
{
    return ferry_flush(ferry_osc_window(win), rank, FERRY_AT_ORIGIN);
}

static int flush_all(ompi_win_t *win)
{
    return ferry_flush_all(ferry_osc_window(win), FERRY_AT_TARGET);
}

static int flush_local_all(ompi_win_t *win)
{
    return ferry_flush_all(ferry_osc_window(win), FERRY_AT_ORIGIN);
}

void ferry_osc_offer_epochs(ompi_osc_base_module_t *module)
{
    module->osc_fence = fence;
    module->osc_start = start;
    module->osc_complete = end_access;
    module->osc_post = post;
    module->osc_wait = end_exposure;
    module->osc_test = test_exposure;
    module->osc_lock = lock;
    module->osc_unlock = unlock;
    module->osc_lock_all = lock_all;
    module->osc_unlock_all = unlock_all;
    module->osc_sync = sync_memory;
    module->osc_flush = flush;
    module->osc_flush_all = flush_all;
    module->osc_flush_local = flush_local;
    module->osc_flush_local_all = flush_local_all;
}
