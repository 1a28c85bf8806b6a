/* How a blocking call tells stall reports what it waits for. Use all of this under the lock.
 *
 * A call that has waited a little while lists itself with ferry_wait_begin. Its `describe` runs
 * only once it has lasted for seconds, or when a peer's query comes. */
#ifndef FERRY_DIAG_WAIT_H
#define FERRY_DIAG_WAIT_H

#include <sys/types.h>

#include "diag/status.h"
#include "diag/wait_state.h"
#include "transport/connect.h"

/* Turns of a waiting loop before it is worth listing. */
#define FERRY_TURNS_BEFORE_LISTING 512
/* Unless somebody asks, a wait or a silence that is shorter costs no stack. */
#define FERRY_NOTABLE_WAIT_MS 150

/* A wait state that is being written. */
typedef struct ferry_wait_desc {
    ferry_diag_t *diag;
    ferry_wait_state_t *state;
    ferry_dep_t *dep; /* the one added last; NULL if there was no room for it */

    /* Of the wait that is being described */
    uint8_t wait_index;
    const char *user_call; /* as its stack names it; NULL if that is unknown */

    /* For diag/status.h */
    ferry_call_status_t *call;           /* takes the lines; NULL if nobody wants them */
    const struct ferry_comm *collective; /* of the first request of a collective */
    bool has_left_out;                   /* a dependency, for want of room */
} ferry_wait_desc_t;

typedef struct ferry_wait ferry_wait_t;
struct ferry_wait {
    const char *call; /* "MPI_Win_lock" */
    void (*describe)(const ferry_wait_t *wait, ferry_wait_desc_t *desc);
    ucs_list_link_t in_waits;
    ferry_worker_t *worker;
    uint64_t listed_at; /* in ferry_cycles */
    uint64_t id;        /* 0, with since_ms unset, until ferry_wait_oldest has seen it */
    uint64_t since_ms;
    struct ferry_wait_origin *origin; /* NULL until its stack has been captured */
    pid_t thread;                     /* 0 unless the program has threads in MPI */
};

FERRY_INTERNAL void ferry_wait_begin(ferry_diag_t *diag, ferry_wait_t *wait);
FERRY_INTERNAL void ferry_wait_end(ferry_wait_t *wait);
/* For waits that have never returned. */
void ferry_waits_cleanup(ferry_diag_t *diag);
/* NULL if none is listed. */
const ferry_wait_t *ferry_wait_oldest(ferry_diag_t *diag);

/* Captures the stack of this thread's wait, if that has lasted so long. Only the thread itself can.
 */
void ferry_wait_capture_stack(ferry_diag_t *diag, uint64_t least_ms);
/* Where the program made the call. Without a stack, only the name that the wait was listed with. */
ferry_call_site_t ferry_wait_site(const ferry_wait_t *wait);
/* Runs its `describe`, and returns its number of dependencies. */
unsigned ferry_wait_describe(const ferry_wait_t *wait, ferry_wait_desc_t *desc);

/* For `describe`: adds a dependency (diag/wait_state.h).
 *
 * It is `certain` if nothing but a new MPI call by one of its ranks can meet it: not their
 * progress, and not a third rank. Only certain ones can prove a deadlock. The label, such as
 * "tag 7", follows "rank 0 waits for rank 1, ". */
FERRY_INTERNAL FERRY_PRINTF(3) void ferry_wait_add_dep(ferry_wait_desc_t *desc, bool certain,
                                                       const char *label_format, ...);
/* Adds a rank to the last dependency. False once there is no room for more. */
FERRY_INTERNAL bool ferry_wait_add_rank(ferry_wait_desc_t *desc, ferry_name_t name);
/* Adds a line to the report. */
FERRY_INTERNAL FERRY_PRINTF(2) void ferry_wait_add_line(ferry_wait_desc_t *desc, const char *format,
                                                        ...);
/* The same for a guess at the cause, which is shown only if the rank is stuck. */
FERRY_PRINTF(2) void ferry_wait_add_hint(ferry_wait_desc_t *desc, const char *format, ...);
/* "rank 1 on node7 (by ring)" or "... (by tcp/eth0)", for such a line. */
FERRY_INTERNAL ferry_label_t ferry_diag_peer_label(const ferry_diag_t *diag, ferry_name_t name);

#endif
