/* One turn of a loop that waits. Both components use it, outside the worker's lock. */
#ifndef FERRY_OMPI_COMMON_PROGRESS_H
#define FERRY_OMPI_COMMON_PROGRESS_H

#include <ompi_config.h>

#include <opal/runtime/opal_progress.h>
#include <sched.h>

#include "diag/wait.h"
#include "ompi/common/worker.h"

/* After this long, a thread that waits leaves its core to any other that can use it. */
#define FERRY_THREAD_SPIN_US 100

/* The host's loop polls ferry too, runs nonblocking collectives and I/O, and yields the core when
 * asked to. It is slower than ferry's own, which takes the turns while the host has no work.
 * `needs_event` says that nothing but a poll can end the wait. */
static inline void ferry_host_wait_turn(bool needs_event)
{
    if (FERRY_LIKELY(ferry_worker_trylock(&ferry_ompi_worker))) {
        bool is_hosts = ferry_worker_host_is_due(&ferry_ompi_worker);
        if (FERRY_UNLIKELY(is_hosts)) {
            ferry_worker_count_host_poll(&ferry_ompi_worker);
        } else if (needs_event && !ferry_ompi_worker.threaded) {
            ferry_worker_spin(&ferry_ompi_worker);
        } else {
            ferry_worker_poll(&ferry_ompi_worker);
        }
        ferry_worker_unlock(&ferry_ompi_worker);
        if (FERRY_LIKELY(!is_hosts)) {
            return;
        }
    }
    opal_progress();
}

/* A wait that has lasted can spare the time to look everywhere. No thread sleeps in it: a sleeper
 * depends on the one that polls, and on one core waits out that thread's time slice. */
static inline void ferry_host_long_turn(const ferry_wait_t *wait)
{
    if (ferry_worker_trylock(&ferry_ompi_worker)) {
        ferry_ompi_worker.network_polled_at = 0;
        ferry_worker_unlock(&ferry_ompi_worker);
    }
    opal_progress();
    ferry_cpu_pause();
    if (ferry_ompi_worker.threaded &&
        ferry_worker_has_passed(&ferry_ompi_worker, wait->listed_at, ferry_cycles(),
                                FERRY_THREAD_SPIN_US)) {
        sched_yield();
    }
}

/* A turn of a wait that stall reports should know of. *turns starts at 0, and ferry_host_end_turns
 * follows the loop. `needs_host` says that only the host's progress can end the wait. */
static inline void ferry_host_watched_turn(ferry_wait_t *wait, unsigned *turns, bool needs_host)
{
    if (FERRY_UNLIKELY(*turns == FERRY_TURNS_BEFORE_LISTING)) {
        ferry_host_long_turn(wait);
    } else if (FERRY_UNLIKELY(++*turns == FERRY_TURNS_BEFORE_LISTING)) {
        ferry_worker_lock(&ferry_ompi_worker);
        ferry_wait_begin(ferry_ompi_worker.diag, wait);
        ferry_worker_unlock(&ferry_ompi_worker);
    } else if (needs_host) {
        opal_progress();
    } else {
        ferry_host_wait_turn(true);
    }
}

static inline void ferry_host_end_turns(ferry_wait_t *wait, unsigned turns)
{
    if (FERRY_UNLIKELY(turns == FERRY_TURNS_BEFORE_LISTING)) {
        ferry_worker_lock(&ferry_ompi_worker);
        ferry_wait_end(wait);
        ferry_worker_unlock(&ferry_ompi_worker);
    }
}

#endif
