/* Fences, and post, start, complete and wait. */
#include <stdlib.h>

#include "rma/epoch.h"
#include "rma/host.h"
#include "rma/wire.h"

static const char *open_epoch(const ferry_window_t *window)
{
    switch (ferry_window_epoch(window)) {
    case FERRY_EPOCH_LOCKS:
        return "MPI_Win_lock without MPI_Win_unlock";
    case FERRY_EPOCH_LOCK_ALL:
        return "MPI_Win_lock_all without MPI_Win_unlock_all";
    case FERRY_EPOCH_STARTED:
        return "MPI_Win_start without MPI_Win_complete";
    case FERRY_EPOCH_FENCE:
        return "operations after MPI_Win_fence without a second fence";
    default:
        return NULL;
    }
}

static int refuse_inside(const ferry_window_t *window, const char *call, const char *epoch)
{
    return ferry_refuse(window, MPI_ERR_RMA_SYNC, "%s is called in an open epoch: %s.", call,
                        epoch);
}

int ferry_check_no_epoch(const ferry_window_t *window, const char *call)
{
    const char *epoch = open_epoch(window);
    return epoch == NULL ? MPI_SUCCESS : refuse_inside(window, call, epoch);
}

static int check_not_posted(const ferry_window_t *window, const char *call)
{
    return window->exposed != NULL
               ? refuse_inside(window, call, "MPI_Win_post without MPI_Win_wait")
               : MPI_SUCCESS;
}

int ferry_check_closed(const ferry_window_t *window, const char *call)
{
    int error = check_not_posted(window, call);
    if (error == MPI_SUCCESS && ferry_window_epoch(window) != FERRY_EPOCH_FENCE) {
        error = ferry_check_no_epoch(window, call);
    }
    return error;
}

int ferry_finish_fence_epoch(ferry_window_t *window, const char *call)
{
    ferry_memory_fence();
    ferry_worker_lock(&ferry_ompi_worker);
    int error = ferry_complete_all(window, FERRY_AT_TARGET, call);
    ferry_worker_unlock(&ferry_ompi_worker);
    return error;
}

int ferry_fence(ferry_window_t *window, int assertions)
{
    static const char call[] = "MPI_Win_fence";
    const int no_epoch = MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED;
    int error = ferry_check_closed(window, call);
    if (error != MPI_SUCCESS) {
        return error;
    }
    error = ferry_finish_fence_epoch(window, call);
    /* Operations start at once, so a fence that only opens an epoch needs the barrier too. */
    if ((assertions & no_epoch) != no_epoch) {
        error = ferry_first_error(error, ferry_host_barrier(window));
    }
    ferry_memory_fence();
    ferry_window_set_epoch(window, (assertions & MPI_MODE_NOSUCCEED) ? FERRY_EPOCH_NONE
                                                                     : FERRY_EPOCH_AFTER_FENCE);
    return error;
}

/* Counts in the target's control words if they are mapped, and otherwise has the target do it. The
 * count of a completion must not overtake pieces that only the target can apply. */
static int signal_target(ferry_target_t *target, ferry_note_kind_t kind)
{
    ferry_window_t *window = target->window;
    if (kind == FERRY_NOTE_POST && target->shared != NULL) {
        atomic_fetch_add(ferry_posts_word(window, target->shared, window->neighbour_index), 1);
        return MPI_SUCCESS;
    }
    if (target->control != NULL || target->may_attach) {
        atomic_fetch_add(&target->shared->completions, 1);
        return MPI_SUCCESS;
    }
    int error = ferry_target_connect(target);
    if (error == MPI_SUCCESS) {
        ferry_wire_note(target, kind, false);
        ferry_send_push(target->peer);
    }
    return error;
}

static int post(ferry_window_t *window, int *ranks, int count, int assertions)
{
    int error = check_not_posted(window, "MPI_Win_post");
    if (error != MPI_SUCCESS) {
        free(ranks);
        return error;
    }
    window->exposed = ranks;
    window->exposed_count = count;
    window->completions_due += (uint32_t)count;
    for (int i = 0; i < count && !(assertions & MPI_MODE_NOCHECK); i++) {
        error =
            ferry_first_error(error, signal_target(&window->targets[ranks[i]], FERRY_NOTE_POST));
    }
    return error;
}

int ferry_post(ferry_window_t *window, int *ranks, int count, int assertions)
{
    ferry_memory_fence();
    ferry_worker_lock(&ferry_ompi_worker);
    int error = post(window, ranks, count, assertions);
    ferry_worker_unlock(&ferry_ompi_worker);
    ferry_rma_serve();
    return error;
}

static bool has_posted(ferry_rma_wait_t *wait)
{
    return atomic_load(wait->target->posts) != wait->target->starts;
}

static int await_posts(ferry_window_t *window, const int *ranks, int count)
{
    for (int i = 0; i < count; i++) {
        ferry_target_t *target = &window->targets[ranks[i]];
        int error = target->shared != NULL ? MPI_SUCCESS : ferry_target_connect(target);
        if (error == MPI_SUCCESS) {
            error = ferry_rma_await(
                &(ferry_rma_wait_t){"MPI_Win_start", window, target, FERRY_AWAIT_POST, has_posted});
        }
        if (error != MPI_SUCCESS) {
            return error;
        }
        target->starts++;
    }
    return MPI_SUCCESS;
}

int ferry_start(ferry_window_t *window, int *ranks, int count, int assertions)
{
    ferry_worker_lock(&ferry_ompi_worker);
    int error = ferry_check_no_epoch(window, "MPI_Win_start");
    if (error == MPI_SUCCESS && !(assertions & MPI_MODE_NOCHECK)) {
        error = await_posts(window, ranks, count);
    }
    if (error == MPI_SUCCESS) {
        for (int i = 0; i < count; i++) {
            window->targets[ranks[i]].permitted = true;
        }
        window->started = ranks;
        window->started_count = count;
        ferry_window_set_epoch(window, FERRY_EPOCH_STARTED);
    } else {
        free(ranks);
    }
    ferry_worker_unlock(&ferry_ompi_worker);
    return error;
}

static int end_access(ferry_window_t *window)
{
    static const char call[] = "MPI_Win_complete";
    /* A note arrives after the pieces before it, but is not ordered with RDMA. Only the owner of
     * a dynamic window knows whether those pieces were right. */
    bool must_hear = window->nic != NULL || ferry_window_is_dynamic(window);
    int error = ferry_complete_all(window, must_hear ? FERRY_AT_TARGET : FERRY_AT_ORIGIN, call);
    for (int i = 0; i < window->started_count; i++) {
        ferry_target_t *target = &window->targets[window->started[i]];
        target->permitted = false;
        if (target->may_attach) {
            error = ferry_first_error(error, ferry_complete(target, FERRY_AT_TARGET, call));
        }
        error = ferry_first_error(error, signal_target(target, FERRY_NOTE_COMPLETE));
    }
    /* The program may now compute for long, while its targets wait. */
    for (int i = 0; i < window->started_count; i++) {
        ferry_target_t *target = &window->targets[window->started[i]];
        error = ferry_first_error(error, ferry_complete_sends(target, call));
    }
    free(window->started);
    window->started = NULL;
    ferry_window_set_epoch(window, FERRY_EPOCH_NONE);
    return error;
}

int ferry_end_access(ferry_window_t *window)
{
    if (ferry_window_epoch(window) != FERRY_EPOCH_STARTED) {
        return ferry_refuse(window, MPI_ERR_RMA_SYNC,
                            "MPI_Win_complete does not follow MPI_Win_start.");
    }
    ferry_memory_fence();
    ferry_worker_lock(&ferry_ompi_worker);
    int error = end_access(window);
    ferry_worker_unlock(&ferry_ompi_worker);
    return error;
}

static bool all_have_completed(const ferry_window_t *window)
{
    return (int32_t)(atomic_load(&window->control->completions) - window->completions_due) >= 0;
}

static bool exposure_is_over(ferry_rma_wait_t *wait)
{
    return all_have_completed(wait->window);
}

int ferry_end_exposure(ferry_window_t *window)
{
    if (window->exposed == NULL) {
        return ferry_refuse(window, MPI_ERR_RMA_SYNC, "MPI_Win_wait does not follow MPI_Win_post.");
    }
    ferry_worker_lock(&ferry_ompi_worker);
    int error = ferry_rma_await(&(ferry_rma_wait_t){"MPI_Win_wait", window, NULL,
                                                    FERRY_AWAIT_COMPLETIONS, exposure_is_over});
    free(window->exposed);
    window->exposed = NULL;
    ferry_worker_unlock(&ferry_ompi_worker);
    return error;
}

int ferry_test_exposure(ferry_window_t *window, int *ended)
{
    if (window->exposed == NULL) {
        return ferry_refuse(window, MPI_ERR_RMA_SYNC, "MPI_Win_test does not follow MPI_Win_post.");
    }
    ferry_host_progress();
    ferry_worker_lock(&ferry_ompi_worker);
    *ended = all_have_completed(window) || window->broken;
    ferry_worker_unlock(&ferry_ompi_worker);
    return *ended ? ferry_end_exposure(window) : MPI_SUCCESS;
}
