#include "rma/wait.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>

#include "rma/lock.h"

/* Between two system calls of a wait for an accumulate lock. */
#define SPINS_PER_CHECK 1024

typedef struct listing {
    ferry_wait_t entry;
    const ferry_rma_wait_t *wait;
} listing_t;

static void describe_exposure(const ferry_window_t *window, ferry_wait_desc_t *desc)
{
    /* Completions are only counted, so any rank of the group may be the one that is missing. */
    ferry_wait_add_dep(desc, true, "to call MPI_Win_complete on window %s",
                       ferry_window_label(window).text);
    for (int i = 0; i < window->post_group.count; i++) {
        if (!ferry_wait_add_rank(desc, ferry_window_name_of(window, window->post_group.ranks[i]))) {
            break;
        }
    }
}

static void describe(const ferry_wait_t *entry, ferry_wait_desc_t *desc)
{
    static const char *const reasons[] = {[FERRY_WAIT_PROGRESS] = "to complete operations on",
                                          [FERRY_WAIT_LOCK] = "for its lock on",
                                          [FERRY_WAIT_POST] = "to call MPI_Win_post on"};
    const ferry_rma_wait_t *wait = ((const listing_t *)entry)->wait;
    if (wait->reason == FERRY_WAIT_COMPLETIONS) {
        describe_exposure(wait->window, desc);
        return;
    }
    ferry_label_t window = ferry_window_label(wait->window);
    ferry_name_t name = ferry_window_name_of(wait->window, ferry_target_rank(wait->target));
    ferry_wait_add_dep(desc, wait->reason == FERRY_WAIT_POST, "%s window %s", reasons[wait->reason],
                       window.text);
    ferry_wait_add_rank(desc, name);
    if (wait->reason == FERRY_WAIT_LOCK && wait->target->lock_request != NULL) {
        ferry_lock_request_describe(wait->target->lock_request, desc);
    } else {
        ferry_wait_add_line(desc, "window %s: waits for %s, %s it", window.text,
                            ferry_diag_peer_label(desc->diag, name).text,
                            wait->reason == FERRY_WAIT_LOCK
                                ? "for the lock that guards accumulates on"
                                : reasons[wait->reason]);
    }
}

/* The kernel is asked, since a handler cannot wait for the worker to hear of a failure. */
static bool holder_has_died(const ferry_window_t *window, const ferry_control_t *control)
{
    int32_t holder = atomic_load(&control->accumulate_lock);
    return holder != 0 && window->shares_pids && kill(holder, 0) != 0 && errno == ESRCH &&
           atomic_load(&control->accumulate_lock) == holder;
}

int ferry_accumulate_lock_error(const ferry_target_t *target, const char *call)
{
    return ferry_window_error(target->window, FERRY_RMA_ERR_OTHER,
                              "%s: a rank died in the middle of an accumulate on rank %d.", call,
                              ferry_target_rank(target));
}

/* Until the worker has written a failed peer off, its messages may still come. */
static bool is_lost(const ferry_target_t *target)
{
    const ferry_peer_t *peer = target == NULL ? NULL : target->peer;
    return peer != NULL && UCS_STATUS_IS_ERR(peer->status) && (peer->is_dead || peer->fin_received);
}

static int check_failure(const ferry_rma_wait_t *wait, uint64_t turns)
{
    const ferry_target_t *target = wait->target;
    if (FERRY_UNLIKELY(is_lost(target))) {
        ferry_peer_report_failure(target->peer);
        return FERRY_RMA_ERR_OTHER;
    }
    if (FERRY_UNLIKELY(wait->window->has_failed) &&
        (wait->reason == FERRY_WAIT_LOCK || wait->reason == FERRY_WAIT_COMPLETIONS)) {
        return ferry_window_error(wait->window, FERRY_RMA_ERR_OTHER,
                                  "%s cannot wait, because a rank of the window has failed.",
                                  wait->call);
    }
    if (FERRY_UNLIKELY(turns % SPINS_PER_CHECK == SPINS_PER_CHECK - 1) && target != NULL &&
        target->control != NULL && holder_has_died(wait->window, target->control)) {
        wait->window->has_failed = true;
        return ferry_accumulate_lock_error(target, wait->call);
    }
    return FERRY_RMA_OK;
}

int ferry_rma_wait(ferry_rma_wait_t *wait)
{
    listing_t listing;
    uint64_t turns = 0;
    int error = FERRY_RMA_OK;
    while (!wait->is_over(wait) && (error = check_failure(wait, turns)) == FERRY_RMA_OK) {
        if (++turns == FERRY_TURNS_BEFORE_LISTING) {
            listing = (listing_t){{.call = wait->call, .describe = describe}, wait};
            ferry_wait_begin(wait->window->worker->diag, &listing.entry);
        }
        if (wait->window->polls_network) {
            ferry_worker_expect_network(wait->window->worker);
        }
        ferry_worker_unlock(wait->window->worker);
        /* Outside the lock, since the thread that is to run may be one of ours. */
        if (wait->yields && wait->window->worker->shares_cores) {
            sched_yield();
        }
        wait->window->rma->host->wait_turn(
            wait->window, turns >= FERRY_TURNS_BEFORE_LISTING ? &listing.entry : NULL);
        ferry_worker_lock(wait->window->worker);
    }
    if (FERRY_UNLIKELY(turns >= FERRY_TURNS_BEFORE_LISTING)) {
        ferry_wait_end(&listing.entry);
    }
    return error;
}

int ferry_target_wait(ferry_target_t *target, ferry_rma_condition_t *is_over, void *argument,
                      const char *call)
{
    return ferry_rma_wait(&(ferry_rma_wait_t){.call = call,
                                              .window = target->window,
                                              .target = target,
                                              .reason = FERRY_WAIT_PROGRESS,
                                              .is_over = is_over,
                                              .argument = argument});
}

static bool has_accumulate_lock(ferry_rma_wait_t *wait)
{
    return ferry_accumulate_retry_lock(wait->argument, wait->window->pid);
}

int ferry_accumulate_wait_lock(ferry_target_t *target, ferry_control_t *control, const char *call)
{
    return ferry_target_wait(target, has_accumulate_lock, control, call);
}

FERRY_NOINLINE bool ferry_accumulate_lock_contended(const ferry_window_t *window,
                                                    ferry_control_t *control, bool may_yield)
{
    for (unsigned spins = 1; !ferry_accumulate_retry_lock(control, window->pid); spins++) {
        ferry_cpu_pause();
        if (spins % SPINS_PER_CHECK != 0) {
            continue;
        }
        if (holder_has_died(window, control)) {
            return false;
        }
        if (may_yield) {
            sched_yield();
        }
    }
    return true;
}

FERRY_NOINLINE int ferry_window_progress_host(ferry_window_t *window)
{
    window->rma->host->progress(window);
    return FERRY_RMA_OK;
}

FERRY_NOINLINE int ferry_window_progress_worker(ferry_window_t *window)
{
    if (ferry_worker_trylock(window->worker)) {
        ferry_worker_progress(window->worker);
        ferry_worker_unlock(window->worker);
    }
    return ferry_window_progress_periodically(window);
}
