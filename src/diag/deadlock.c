#include "diag/deadlock.h"

#include <stdlib.h>

typedef int stuck_on_fn_t(const ferry_graph_t *graph, const ferry_wait_state_t *state);

static int compare_rank(const void *key, const void *entry)
{
    uint32_t rank = *(const uint32_t *)key;
    uint32_t other = (*(ferry_vertex_t *const *)entry)->rank;
    return (rank > other) - (rank < other);
}

ferry_vertex_t *ferry_graph_vertex(const ferry_graph_t *graph, uint32_t rank)
{
    ferry_vertex_t **entry = graph->count == 0 ? NULL
                                               : bsearch(&rank, graph->by_rank, graph->count,
                                                         sizeof(void *), compare_rank);
    return entry == NULL ? NULL : *entry;
}

/* Graph reduction: of the ranks that start as stuck, frees those that a free rank could help, until
 * none is left to free. A rank in MPI_Finalize helps nobody. */
static void reduce(const ferry_graph_t *graph, stuck_on_fn_t *stuck_on)
{
    for (bool changed = true; changed;) {
        changed = false;
        /* Backwards, because the vertices come in the order in which they wait for each other. */
        for (size_t i = graph->count; i-- > 0;) {
            ferry_vertex_t *vertex = graph->vertices[i];
            if (vertex->stuck_on != FERRY_NOT_STUCK &&
                vertex->state->activity != FERRY_RANK_FINALIZING) {
                vertex->stuck_on = stuck_on(graph, vertex->state);
                changed = changed || vertex->stuck_on == FERRY_NOT_STUCK;
            }
        }
    }
}

static bool is_never_met(const ferry_graph_t *graph, const ferry_wait_state_t *state, uint32_t dep)
{
    bool has_ranks = false;
    for (uint32_t i = 0; i < state->edge_count; i++) {
        const ferry_edge_t *edge = &state->edges[i];
        const ferry_vertex_t *target = ferry_graph_vertex(graph, edge->rank);
        if (edge->dep == dep) {
            if (target == NULL || target->stuck_on == FERRY_NOT_STUCK ||
                target->state->id != edge->seen_id) {
                return false;
            }
            has_ranks = true;
        }
    }
    return has_ranks && state->deps[dep].certain;
}

/* Each of the rank's waits must have one. */
static int dep_never_met(const ferry_graph_t *graph, const ferry_wait_state_t *state)
{
    int first = FERRY_NOT_STUCK;
    for (uint32_t dep = 0; dep < state->dep_count;) {
        int found = FERRY_NOT_STUCK;
        for (uint8_t wait = state->deps[dep].wait_index;
             dep < state->dep_count && state->deps[dep].wait_index == wait; dep++) {
            found = found == FERRY_NOT_STUCK && is_never_met(graph, state, dep) ? (int)dep : found;
        }
        if (found == FERRY_NOT_STUCK) {
            return FERRY_NOT_STUCK;
        }
        first = first == FERRY_NOT_STUCK ? found : first;
    }
    return first;
}

static bool find_deadlock(const ferry_graph_t *graph, bool is_likely_enough)
{
    for (size_t i = 0; i < graph->count; i++) {
        ferry_vertex_t *vertex = graph->vertices[i];
        bool may_be_stuck = vertex->state != NULL && vertex->state->id != 0 &&
                            (is_likely_enough || !vertex->state->is_unprovable);
        vertex->stuck_on = may_be_stuck ? 0 : FERRY_NOT_STUCK;
    }
    reduce(graph, dep_never_met);
    const ferry_vertex_t *own = graph->vertices[0];
    return own->stuck_on != FERRY_NOT_STUCK && own->state->activity != FERRY_RANK_FINALIZING;
}

bool ferry_graph_find_deadlock(const ferry_graph_t *graph)
{
    return find_deadlock(graph, false);
}

bool ferry_graph_find_likely_deadlock(const ferry_graph_t *graph)
{
    return find_deadlock(graph, true);
}

bool ferry_graph_may_be_in_cycle(const ferry_graph_t *graph, uint32_t rank)
{
    const ferry_vertex_t *vertex = ferry_graph_vertex(graph, rank);
    return vertex == NULL || vertex->stuck_on != FERRY_NOT_STUCK;
}

static int dep_on_cycle(const ferry_graph_t *graph, const ferry_wait_state_t *state)
{
    unsigned can_be_met = 0; /* a bit for each dependency */
    for (uint32_t i = 0; i < state->edge_count; i++) {
        if (!ferry_graph_may_be_in_cycle(graph, state->edges[i].rank)) {
            can_be_met |= 1U << state->edges[i].dep;
        }
    }
    bool goes_on =
        can_be_met == (1U << state->dep_count) - 1 || (state->any_dep && can_be_met != 0);
    return goes_on ? FERRY_NOT_STUCK : __builtin_ctz(~can_be_met);
}

bool ferry_graph_find_cycle(const ferry_graph_t *graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        ferry_vertex_t *vertex = graph->vertices[i];
        bool is_current = vertex->state != NULL && (i == 0 || !vertex->awaits_reply);
        vertex->stuck_on = is_current && vertex->state->blocked ? 0 : FERRY_NOT_STUCK;
    }
    reduce(graph, dep_on_cycle);
    return graph->vertices[0]->stuck_on != FERRY_NOT_STUCK;
}
