/* One turn of a loop that waits. Both components use it, outside the link's lock. */
#ifndef FERRY_HOST_PROGRESS_H
#define FERRY_HOST_PROGRESS_H

#include <ompi_config.h>

#include <opal/runtime/opal_progress.h>

#include "link/link.h"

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

#endif
