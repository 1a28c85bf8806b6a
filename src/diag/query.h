/* Builds the wait-for graph: queries the ranks that this one waits for, then those that they wait
 * for, and so on. A query and its reply travel in order with the program's messages, so a reply
 * also proves that none is in flight. */
#ifndef FERRY_DIAG_QUERY_H
#define FERRY_DIAG_QUERY_H

#include "diag/deadlock.h"

typedef struct ferry_query {
    ferry_graph_t graph;
    uint32_t epoch; /* counts the graphs, to tell a late reply */
    unsigned round;
    bool all_edges;
    uint64_t last_sent_ms;
} ferry_query_t;

void ferry_query_init(ferry_diag_t *diag);
/* Frees the graph: replies hold for one wait only. */
void ferry_query_reset(ferry_diag_t *diag);
/* Queries again. Without `all_edges`, it follows only those that could prove a deadlock. */
void ferry_query_start_round(ferry_diag_t *diag, bool all_edges);
/* Every rank has replied, or has had time to. */
bool ferry_query_round_is_over(const ferry_diag_t *diag);
/* The replies so far, with this rank's state as it is now. */
const ferry_graph_t *ferry_query_graph(ferry_diag_t *diag);

#endif
