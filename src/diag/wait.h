/* How a blocking call tells stall reports what it waits for. Use all of this under the lock.
 *
 * A call that has waited a little while lists itself with ferry_wait_begin. Its `describe` runs
 * only once it has lasted for seconds, or when a peer's query comes. */
#ifndef FERRY_DIAG_WAIT_H
#define FERRY_DIAG_WAIT_H

#include "diag/wait_state.h"
#include "transport/connect.h"

/* Turns of a waiting loop before it is worth listing. */
#define FERRY_TURNS_BEFORE_LISTING 512

/* A wait state that is being written. */
typedef struct ferry_wait_desc {
    ferry_diag_t *diag;
    ferry_wait_state_t *state;
    ferry_dep_t *dep; /* the one added last; NULL if there was no room for it */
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
};

FERRY_INTERNAL void ferry_wait_begin(ferry_diag_t *diag, ferry_wait_t *wait);
FERRY_INTERNAL void ferry_wait_end(ferry_wait_t *wait);
/* NULL if none is listed. */
const ferry_wait_t *ferry_wait_oldest(ferry_diag_t *diag);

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
/* "rank 1 on node7 (by ring)" or "... (by tcp/eth0)", for such a line. */
FERRY_INTERNAL ferry_label_t ferry_diag_peer_label(const ferry_diag_t *diag, ferry_name_t name);

#endif
