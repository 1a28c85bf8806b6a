/* Builds the wait-for graph: queries the ranks that this one waits for, then those that they wait
 * for, and so on. A query and its reply travel in order with the program's messages, so a reply
 * also proves that none is in flight.
 *
 * If every rank did that while one computes, all would query the few that wait for that one. So a
 * reply also says when its rank was last known to be *free*, that is, not deadlocked. A rank that
 * runs or is silent is free now. One that waits was free when its wait began, and whenever each of
 * its certain dependencies had a free rank. Once that time has moved on, a rank tells those that
 * have queried it that its reply is outdated, and they query again. In a healthy job it thus stays
 * recent everywhere, by messages along the graph's edges alone. In a deadlock it stands still, and
 * only then does a search go past the rank.
 *
 * That time travels as an age, for which both ends read the clock. The worker's own time is that of
 * its last poll: on slow ranks its error would add up along a chain, and keep a cycle free. */
#ifndef FERRY_DIAG_QUERY_H
#define FERRY_DIAG_QUERY_H

#include "diag/deadlock.h"

typedef struct ferry_query {
    ferry_graph_t graph;
    uint32_t epoch; /* counts the graphs, to tell a late reply */
    unsigned round;
    bool all_edges;
    uint64_t last_sent_ms;
    uint64_t stall_ms;
    uint64_t grace_ms; /* beyond that, for news of a free rank to reach all that wait for it */
    uint64_t oldest_told_ms; /* no peer's told_free_ms is earlier; 0 if none is set */
} ferry_query_t;

void ferry_query_init(ferry_diag_t *diag, uint64_t stall_ms);
void ferry_query_tick(ferry_diag_t *diag);
/* From when this rank may be deadlocked, unless news comes. */
uint64_t ferry_query_suspect_ms(const ferry_diag_t *diag);
/* Frees the graph: replies hold for one wait only. */
void ferry_query_reset(ferry_diag_t *diag);
/* Queries again. Without `all_edges`, it follows only those that could prove a deadlock. */
void ferry_query_start_round(ferry_diag_t *diag, bool all_edges);
/* Every rank has replied, or has had time to. */
bool ferry_query_round_is_over(const ferry_diag_t *diag);
/* The replies so far, with this rank's state as it is now. */
const ferry_graph_t *ferry_query_graph(ferry_diag_t *diag);

#endif
