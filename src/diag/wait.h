/* How a blocking call tells the stall watch what it waits for.
 *
 * A call that has waited a little while lists itself with ferry_wait_begin. The watch asks it for
 * its needs only once it has lasted for seconds, or when a peer enquires. Use all of this under
 * the link's lock. */
#ifndef FERRY_DIAG_WAIT_H
#define FERRY_DIAG_WAIT_H

#include "link/peer.h"

/* Turns of a waiting loop before it is worth listing. */
#define FERRY_TURNS_BEFORE_LISTING 512

typedef struct ferry_needs ferry_needs_t;

typedef struct ferry_wait ferry_wait_t;
struct ferry_wait {
    const char *call; /* "MPI_Win_lock" */
    void (*describe)(const ferry_wait_t *wait, ferry_needs_t *needs);
    ucs_list_link_t in_waits;
    uint64_t listed_at; /* in ferry_cycles */
    uint64_t serial;
    uint64_t since_ms;
};

FERRY_INTERNAL void ferry_wait_begin(ferry_wait_t *wait);
FERRY_INTERNAL void ferry_wait_end(ferry_wait_t *wait);

/* For `describe`. The call returns only once all of its needs are met, and any one of a need's
 * ranks can meet it.
 *
 * A need is `certain` if nothing but a new MPI call by one of its ranks can meet it: not their
 * progress, and not a third rank. Only certain needs can prove a deadlock. The label, such as
 * "tag 7", follows "rank 0 waits for rank 1, ". */
FERRY_INTERNAL FERRY_PRINTF(3) void ferry_needs_open(ferry_needs_t *needs, bool certain,
                                                     const char *label_format, ...);
/* Adds a rank to the need opened last. False once there is no room for more. */
FERRY_INTERNAL bool ferry_needs_add_rank(ferry_needs_t *needs, ferry_name_t name);
/* Adds a line to the report. */
FERRY_INTERNAL FERRY_PRINTF(2) void ferry_needs_say(ferry_needs_t *needs, const char *format, ...);
/* "rank 1 on node7, by ring" or "... by tcp/eth0", for such a line. */
FERRY_INTERNAL ferry_label_t ferry_needs_route(ferry_name_t name);

#endif
