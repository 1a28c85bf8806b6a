/* A rank's wait state: which call it is in, and for whom it waits. It holds no pointer, so it can
 * be sent as it is.
 *
 * A call returns once all of its dependencies are met, and any one of a dependency's ranks can meet
 * it. Each such rank is an edge of the job's wait-for graph. */
#ifndef FERRY_DIAG_WAIT_STATE_H
#define FERRY_DIAG_WAIT_STATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FERRY_MAX_DEPS 8
#define FERRY_MAX_EDGES 64

/* The ids of waits that are not in diag->waits. */
#define FERRY_WAIT_ID_FINALIZE UINT64_MAX
#define FERRY_WAIT_ID_POLLING (UINT64_MAX - 1)

typedef struct ferry_diag ferry_diag_t;

/* The kinds of stall report. */
typedef enum ferry_stall_kind {
    FERRY_STALL_DEADLOCK,
    FERRY_STALL_LIKELY_DEADLOCK, /* one with a state that is_unprovable */
    FERRY_STALL_LONG_WAIT,
    FERRY_STALL_SIGNAL, /* the user asked for it */
    FERRY_STALL_KINDS
} ferry_stall_kind_t;

enum {
    FERRY_RANK_RUNNING,
    FERRY_RANK_WAITING,   /* in a blocking call, or testing requests in a loop */
    FERRY_RANK_FINALIZING /* it will never send or receive again */
};

typedef struct ferry_dep {
    bool certain;       /* see ferry_wait_add_dep */
    uint8_t wait_index; /* with threads, a rank goes on as soon as any of its waits ends */
    char label[46];
} ferry_dep_t;

typedef struct ferry_edge {
    uint32_t rank;
    uint32_t dep;
    /* The wait that `rank` was in when it replied with no message in flight; otherwise 0. */
    uint64_t seen_id;
} ferry_edge_t;

/* A rank is `blocked` once it has waited or polled for requests for a moment, with no message
 * coming. One that polls slowly, only probes, or waits while messages come may be getting
 * somewhere, and counts only after some seconds.
 *
 *  0    8         12         13        14        15         16          20           24
 *  | id | seconds | activity | blocked | any_dep | reported | dep_count | edge_count |
 *  24             408             416
 *  | deps, 8 x 48 | is_unprovable | edges, edge_count x 16 |
 *
 *  A dependency:  0         1            2       48      An edge:  0      4     8         16
 *                 | certain | wait_index | label |                 | rank | dep | seen_id | */
typedef struct ferry_wait_state {
    uint64_t id; /* tells this wait from the rank's others; 0 unless it may be in a deadlock */
    uint32_t seconds;
    uint8_t activity; /* FERRY_RANK_* */
    bool blocked;
    bool any_dep;     /* it polls, and may go on when just one dependency is met */
    uint8_t reported; /* a bit for each ferry_stall_kind_t, whichever rank printed it */
    uint32_t dep_count;
    uint32_t edge_count;
    ferry_dep_t deps[FERRY_MAX_DEPS];
    bool is_unprovable; /* another thread could still call MPI, or the dependencies are a guess */
    ferry_edge_t edges[FERRY_MAX_EDGES];
} ferry_wait_state_t;

static inline size_t ferry_wait_state_size(const ferry_wait_state_t *state)
{
    return offsetof(ferry_wait_state_t, edges) + state->edge_count * sizeof(ferry_edge_t);
}

/* This rank's. Any thread that holds the lock may ask: it sends nothing and does not poll. */
void ferry_wait_state_get(ferry_diag_t *diag, ferry_wait_state_t *state);

#endif
