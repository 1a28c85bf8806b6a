/* The wait-for graph, as far as one rank knows it, and the proof of a deadlock in it.
 *
 * A set of ranks is deadlocked if each has a certain dependency that only members can meet, and has
 * had a reply from each of those, with no message in flight between them, while that one was in the
 * wait that it is in the set with. Suppose that a member did go on, and take the first to. It
 * needed a new MPI call by a member, made after that member's reply, and so after that member went
 * on. A member with threads needs such a dependency in each of its waits, and no other thread that
 * could call MPI (diag/threads.h). */
#ifndef FERRY_DIAG_DEADLOCK_H
#define FERRY_DIAG_DEADLOCK_H

#include "diag/wait_state.h"

#define FERRY_NOT_STUCK (-1)

typedef struct ferry_vertex {
    ferry_wait_state_t *state; /* NULL if it has never replied */
    uint32_t rank;
    int stuck_on;      /* the index of a dependency, or FERRY_NOT_STUCK; 0 if it is finalizing */
    bool awaits_reply; /* to the last query */
    bool flushed;      /* its reply showed no message in flight between us */
    unsigned round;    /* the last that led to it */
    uint64_t queried_ms;
    uint64_t free_ms; /* diag/query.h; 0 if it has never replied */
} ferry_vertex_t;

typedef struct ferry_graph {
    ferry_vertex_t **by_rank;  /* sorted */
    ferry_vertex_t **vertices; /* in the order in which they were found; this rank is the first */
    size_t count;
} ferry_graph_t;

/* NULL if the rank has not been queried. */
ferry_vertex_t *ferry_graph_vertex(const ferry_graph_t *graph, uint32_t rank);

/* Sets stuck_on in each vertex, and returns whether this rank's call can never return. */
bool ferry_graph_find_deadlock(const ferry_graph_t *graph);
/* The same, counting the ranks whose state is_unprovable too. */
bool ferry_graph_find_likely_deadlock(const ferry_graph_t *graph);

/* The same for ranks that seem to wait for each other. That is no proof: it takes each rank's word
 * for being blocked. Returns whether this rank is among them. */
bool ferry_graph_find_cycle(const ferry_graph_t *graph);
/* Afterwards. Ranks that could not be queried count, so that a long cycle is not overlooked. */
bool ferry_graph_may_be_in_cycle(const ferry_graph_t *graph, uint32_t rank);

#endif
