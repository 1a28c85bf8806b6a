/* Active-target synchronisation: fence, and post, start, complete and wait. */
#include <stdlib.h>

#include "rma/epoch.h"

static int epoch_error(const ferry_window_t *window, const char *call, const char *epoch)
{
    return ferry_window_error(window, FERRY_RMA_ERR_SYNC, "%s is called in an open epoch: %s.",
                              call, epoch);
}

static int order_error(const ferry_window_t *window, const char *call, const char *opener)
{
    return ferry_window_error(window, FERRY_RMA_ERR_SYNC, "%s does not follow %s.", call, opener);
}

int ferry_window_check_no_epoch(const ferry_window_t *window, const char *call)
{
    static const char *const epochs[] = {
        [FERRY_EPOCH_LOCK] = "MPI_Win_lock without MPI_Win_unlock",
        [FERRY_EPOCH_START] = "MPI_Win_start without MPI_Win_complete",
        [FERRY_EPOCH_FENCE] = "operations after MPI_Win_fence without a second fence",
        [FERRY_EPOCH_LOCK_ALL] = "MPI_Win_lock_all without MPI_Win_unlock_all"};
    const char *epoch = epochs[ferry_window_epoch(window)];
    return epoch == NULL ? FERRY_RMA_OK : epoch_error(window, call, epoch);
}

static int check_not_posted(const ferry_window_t *window, const char *call)
{
    return window->post_group.ranks != NULL
               ? epoch_error(window, call, "MPI_Win_post without MPI_Win_wait")
               : FERRY_RMA_OK;
}

int ferry_window_check_closed(const ferry_window_t *window, const char *call)
{
    int error = check_not_posted(window, call);
    if (error == FERRY_RMA_OK && ferry_window_epoch(window) != FERRY_EPOCH_FENCE) {
        error = ferry_window_check_no_epoch(window, call);
    }
    return error;
}

int ferry_window_fence(ferry_window_t *window, int assertions)
{
    static const char call[] = "MPI_Win_fence";
    const int no_epoch = FERRY_MODE_NOPRECEDE | FERRY_MODE_NOSUCCEED;
    int error = ferry_window_check_closed(window, call);
    if (error != FERRY_RMA_OK) {
        return error;
    }
    ferry_memory_fence();
    ferry_worker_lock(window->worker);
    error = ferry_targets_flush(window, FERRY_FLUSH_REMOTE, call);
    ferry_worker_unlock(window->worker);
    /* Operations start at once, so a fence that only opens an epoch needs the barrier too. */
    if ((assertions & no_epoch) != no_epoch) {
        error = ferry_first_error(error, window->rma->host->barrier(window));
    }
    ferry_memory_fence();
    ferry_window_set_epoch(window, (assertions & FERRY_MODE_NOSUCCEED) ? FERRY_EPOCH_NONE
                                                                       : FERRY_EPOCH_AFTER_FENCE);
    return error;
}

int ferry_window_post(ferry_window_t *window, ferry_group_t group, int assertions)
{
    int error = check_not_posted(window, "MPI_Win_post");
    if (error != FERRY_RMA_OK) {
        free(group.ranks);
        return error;
    }
    ferry_memory_fence();
    ferry_worker_lock(window->worker);
    window->post_group = group;
    window->completions_due += (uint32_t)group.count;
    for (int i = 0; i < group.count && !(assertions & FERRY_MODE_NOCHECK); i++) {
        ferry_target_t *origin = ferry_window_target(window, group.ranks[i]);
        error = ferry_first_error(error, origin->backend->post(origin));
    }
    ferry_worker_unlock(window->worker);
    ferry_window_progress(window);
    return error;
}

static bool has_posted(ferry_rma_wait_t *wait)
{
    return atomic_load(wait->target->posts) != wait->target->starts;
}

static int wait_post(ferry_target_t *target)
{
    /* A post that comes as a message can come only from a rank that can be reached. */
    int error =
        target->posts == &target->posts_received ? ferry_target_connect(target) : FERRY_RMA_OK;
    if (error == FERRY_RMA_OK) {
        error = ferry_rma_wait(&(ferry_rma_wait_t){.call = "MPI_Win_start",
                                                   .window = target->window,
                                                   .target = target,
                                                   .reason = FERRY_WAIT_POST,
                                                   .is_over = has_posted});
    }
    target->starts += error == FERRY_RMA_OK;
    return error;
}

int ferry_window_start(ferry_window_t *window, ferry_group_t group, int assertions)
{
    ferry_worker_lock(window->worker);
    int error = ferry_window_check_no_epoch(window, "MPI_Win_start");
    for (int i = 0; i < group.count && !(assertions & FERRY_MODE_NOCHECK); i++) {
        error =
            error != FERRY_RMA_OK ? error : wait_post(ferry_window_target(window, group.ranks[i]));
    }
    if (error == FERRY_RMA_OK) {
        for (int i = 0; i < group.count; i++) {
            ferry_target_set_in_epoch(ferry_window_target(window, group.ranks[i]), true);
        }
        window->start_group = group;
        ferry_window_set_epoch(window, FERRY_EPOCH_START);
    } else {
        free(group.ranks);
    }
    ferry_worker_unlock(window->worker);
    return error;
}

int ferry_window_complete(ferry_window_t *window)
{
    static const char call[] = "MPI_Win_complete";
    if (ferry_window_epoch(window) != FERRY_EPOCH_START) {
        return order_error(window, call, "MPI_Win_start");
    }
    ferry_memory_fence();
    ferry_worker_lock(window->worker);
    ferry_group_t group = window->start_group;
    int error = ferry_targets_flush(window, window->complete_scope, call);
    for (int i = 0; i < group.count; i++) {
        ferry_target_t *target = ferry_window_target(window, group.ranks[i]);
        ferry_target_set_in_epoch(target, false);
        error = ferry_first_error(error, target->backend->complete(target));
    }
    /* The program may now compute for long, while its targets wait. */
    for (int i = 0; i < group.count; i++) {
        error = ferry_first_error(
            error, ferry_target_wait_sends(ferry_window_target(window, group.ranks[i]), call));
    }
    free(group.ranks);
    window->start_group.ranks = NULL;
    ferry_window_set_epoch(window, FERRY_EPOCH_NONE);
    ferry_worker_unlock(window->worker);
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

int ferry_window_wait(ferry_window_t *window)
{
    static const char call[] = "MPI_Win_wait";
    if (window->post_group.ranks == NULL) {
        return order_error(window, call, "MPI_Win_post");
    }
    ferry_worker_lock(window->worker);
    int error = ferry_rma_wait(&(ferry_rma_wait_t){.call = call,
                                                   .window = window,
                                                   .reason = FERRY_WAIT_COMPLETIONS,
                                                   .is_over = exposure_is_over});
    free(window->post_group.ranks);
    window->post_group.ranks = NULL;
    ferry_worker_unlock(window->worker);
    return error;
}

int ferry_window_test(ferry_window_t *window, int *flag)
{
    if (window->post_group.ranks == NULL) {
        return order_error(window, "MPI_Win_test", "MPI_Win_post");
    }
    ferry_window_progress_host(window);
    ferry_worker_lock(window->worker);
    *flag = all_have_completed(window) || window->has_failed;
    ferry_worker_unlock(window->worker);
    return *flag ? ferry_window_wait(window) : FERRY_RMA_OK;
}
