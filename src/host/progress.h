/* One turn of a loop that waits. Both components use it, outside the link's lock. */
#ifndef FERRY_HOST_PROGRESS_H
#define FERRY_HOST_PROGRESS_H

#include <ompi_config.h>

#include <opal/runtime/opal_progress.h>

#include "watch/wait.h"

/* The host's loop also serves nonblocking collectives and the run-time, and yields the core when
 * asked to. It is slower than ferry's own, so it gets a share of the turns. */
#define FERRY_TURNS_PER_HOST_TURN 64

static inline void ferry_host_wait_turn(void)
{
    if (FERRY_LIKELY(!ferry_link.shares_cores) && ferry_try_enter()) {
        bool our_turn = ++ferry_link.wait_turns % FERRY_TURNS_PER_HOST_TURN != 0;
        if (FERRY_LIKELY(our_turn)) {
            ferry_link_poll();
        }
        ferry_leave();
        if (FERRY_LIKELY(our_turn)) {
            return;
        }
    }
    opal_progress();
}

/* The same for a wait that stall reports should know of. *turns starts at 0, and
 * ferry_host_end_turns follows the loop. */
static inline void ferry_host_watched_turn(ferry_wait_t *wait, unsigned *turns)
{
    if (*turns < FERRY_TURNS_BEFORE_LISTING && ++*turns == FERRY_TURNS_BEFORE_LISTING) {
        ferry_enter();
        ferry_wait_begin(wait);
        ferry_leave();
    }
    ferry_host_wait_turn();
}

static inline void ferry_host_end_turns(ferry_wait_t *wait, unsigned turns)
{
    if (FERRY_UNLIKELY(turns == FERRY_TURNS_BEFORE_LISTING)) {
        ferry_enter();
        ferry_wait_end(wait);
        ferry_leave();
    }
}

#endif
