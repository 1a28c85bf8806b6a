#include "rma/wait.h"

#include <sched.h>

#include "diag/wait.h"
#include "rma/host.h"
#include "rma/lock.h"

#define SPINS_BEFORE_YIELD 1024

typedef struct listing {
    ferry_wait_t entry;
    const ferry_rma_wait_t *wait;
} listing_t;

static void describe_exposure(const ferry_window_t *window, ferry_wait_desc_t *desc)
{
    /* Completions are only counted, so any rank of the group may be the one that is missing. */
    ferry_wait_add_dep(desc, true, "to call MPI_Win_complete on window %s",
                       ferry_host_window_label(window).text);
    for (int i = 0; i < window->exposed_count; i++) {
        if (!ferry_wait_add_rank(desc, ferry_host_member(window, window->exposed[i]))) {
            break;
        }
    }
}

static void describe(const ferry_wait_t *entry, ferry_wait_desc_t *desc)
{
    static const char *const goals[] = {[FERRY_AWAIT_PROGRESS] = "to complete operations on",
                                        [FERRY_AWAIT_LOCK] = "for its lock on",
                                        [FERRY_AWAIT_POST] = "to call MPI_Win_post on"};
    const ferry_rma_wait_t *wait = ((const listing_t *)entry)->wait;
    if (wait->goal == FERRY_AWAIT_COMPLETIONS) {
        describe_exposure(wait->window, desc);
        return;
    }
    ferry_label_t window = ferry_host_window_label(wait->window);
    ferry_name_t name = ferry_host_member(wait->window, ferry_target_rank(wait->target));
    ferry_wait_add_dep(desc, wait->goal == FERRY_AWAIT_POST, "%s window %s", goals[wait->goal],
                       window.text);
    ferry_wait_add_rank(desc, name);
    const ferry_locker_t *locker = wait->goal == FERRY_AWAIT_LOCK ? wait->target->locker : NULL;
    if (locker == NULL) {
        ferry_wait_add_line(desc, "window %s: waits for %s, %s it", window.text,
                            ferry_diag_peer_label(desc->diag, name).text,
                            wait->goal == FERRY_AWAIT_LOCK
                                ? "for the lock that guards accumulates on"
                                : goals[wait->goal]);
        return;
    }
    const ferry_control_t *control = wait->target->shared;
    ferry_lockers_t lockers =
        control == NULL ? locker->lockers : ferry_lockers_read(wait->window, control);
    ferry_wait_add_line(desc, "window %s: waits for %s, for %s lock on it%s", window.text,
                        ferry_diag_peer_label(desc->diag, name).text,
                        locker->exclusive ? "an exclusive" : "a shared",
                        lockers.holders.count + lockers.waiters.count == 0
                            ? "; that rank has not answered, and may be outside MPI"
                            : "");
    ferry_lockers_describe(wait->window, &lockers, desc);
}

/* Until the link has written a failed peer off, its frames may still come. */
static bool is_lost(const ferry_target_t *target)
{
    const ferry_peer_t *peer = target == NULL ? NULL : target->peer;
    return peer != NULL && UCS_STATUS_IS_ERR(peer->status) && (peer->is_dead || peer->fin_received);
}

static int check_hope(const ferry_rma_wait_t *wait)
{
    if (FERRY_UNLIKELY(is_lost(wait->target))) {
        ferry_peer_report_failure(wait->target->peer);
        return MPI_ERR_OTHER;
    }
    if (FERRY_UNLIKELY(wait->window->broken) &&
        (wait->goal == FERRY_AWAIT_LOCK || wait->goal == FERRY_AWAIT_COMPLETIONS)) {
        return ferry_refuse(wait->window, MPI_ERR_OTHER,
                            "%s cannot wait, because a rank of the window has failed.", wait->call);
    }
    return MPI_SUCCESS;
}

int ferry_rma_await(ferry_rma_wait_t *wait)
{
    listing_t listing;
    unsigned turns = 0;
    int error = MPI_SUCCESS;
    while (!wait->is_over(wait) && (error = check_hope(wait)) == MPI_SUCCESS) {
        if (turns < FERRY_TURNS_BEFORE_LISTING && ++turns == FERRY_TURNS_BEFORE_LISTING) {
            listing = (listing_t){{.call = wait->call, .describe = describe}, wait};
            ferry_wait_begin(ferry_ompi_worker.diag, &listing.entry);
        }
        if (wait->window->nic != NULL) {
            ferry_worker_expect_network(&ferry_ompi_worker);
        }
        ferry_worker_unlock(&ferry_ompi_worker);
        /* The host takes each read of a NIC lock for progress, and would never let its holder run.
         * That may be one of our threads, so the link's lock must be free meanwhile. */
        if (ferry_ompi_worker.shares_cores && wait->goal == FERRY_AWAIT_LOCK &&
            wait->window->nic != NULL) {
            sched_yield();
        }
        ferry_host_turn(turns == FERRY_TURNS_BEFORE_LISTING ? &listing.entry : NULL);
        ferry_worker_lock(&ferry_ompi_worker);
    }
    if (FERRY_UNLIKELY(turns == FERRY_TURNS_BEFORE_LISTING)) {
        ferry_wait_end(&listing.entry);
    }
    return error;
}

FERRY_NOINLINE int ferry_rma_serve_fully(void)
{
    ferry_host_progress();
    return MPI_SUCCESS;
}

FERRY_NOINLINE int ferry_rma_serve_link(void)
{
    if (ferry_worker_trylock(&ferry_ompi_worker)) {
        ferry_worker_progress(&ferry_ompi_worker);
        ferry_worker_unlock(&ferry_ompi_worker);
    }
    return ferry_rma_serve_sometimes();
}

FERRY_NOINLINE void ferry_accumulate_lock_contended(ferry_control_t *control, bool may_yield)
{
    for (unsigned spins = 1; !ferry_accumulate_retry_lock(control); spins++) {
        ferry_cpu_pause();
        if (may_yield && spins % SPINS_BEFORE_YIELD == 0) {
            sched_yield();
        }
    }
}

typedef struct accumulate_wait {
    ferry_rma_wait_t wait;
    ferry_control_t *control;
} accumulate_wait_t;

static bool has_accumulate_lock(ferry_rma_wait_t *wait)
{
    return ferry_accumulate_retry_lock(ucs_container_of(wait, accumulate_wait_t, wait)->control);
}

int ferry_await_accumulate_lock(ferry_target_t *target, ferry_control_t *control, const char *call)
{
    accumulate_wait_t waiter = {
        {call, target->window, target, FERRY_AWAIT_PROGRESS, has_accumulate_lock}, control};
    return ferry_rma_await(&waiter.wait);
}
