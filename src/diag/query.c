#include "diag/query.h"

#include <stdlib.h>
#include <string.h>

#include "core/log.h"
#include "diag/diag.h"
#include "transport/control.h"

#define REPLY_TIMEOUT_MS 1000
#define MAX_QUERIED 8192
#define PURPOSE "a stall report"

/*  0       4                  8
 *  | epoch | has_queued_sends |     FERRY_DIAG_QUERY */
typedef struct query_hdr {
    uint32_t epoch;
    uint32_t has_queued_sends; /* they wait for credit, so the query has overtaken them */
} query_hdr_t;

/*  0       4                  8                  16
 *  | epoch | has_queued_sends | rgets_unexpected | state (wait_state.h) |    FERRY_DIAG_REPLY */
typedef struct reply_hdr {
    query_hdr_t query; /* has_queued_sends is now about both ranks */
    uint64_t rgets_unexpected;
    ferry_wait_state_t state;
} reply_hdr_t;

/* A cycle can be as long as the job, but not every rank should walk it. Every second rank may query
 * twice as many as the least, every fourth four times as many, and so on. */
static size_t max_vertices(const ferry_diag_t *diag)
{
    uint32_t rank = diag->worker->name.rank;
    size_t limit = rank == 0 ? MAX_QUERIED : (size_t)FERRY_MAX_EDGES << __builtin_ctz(rank);
    return FERRY_MIN(limit, (size_t)MAX_QUERIED) + 1;
}

static ferry_vertex_t *add_vertex(ferry_graph_t *graph, uint32_t rank)
{
    ferry_vertex_t *vertex = ferry_require_memory(calloc(1, sizeof(*vertex)), PURPOSE);
    vertex->rank = rank;
    graph->by_rank[rank] = graph->vertices[graph->count++] = vertex;
    return vertex;
}

static void store_state(ferry_vertex_t *vertex, const ferry_wait_state_t *state)
{
    if (vertex->state == NULL) {
        vertex->state = ferry_require_memory(malloc(sizeof(*state)), PURPOSE);
    }
    memcpy(vertex->state, state, ferry_wait_state_size(state));
}

/* With what the replies have shown about its edges. */
static void get_own_state(ferry_diag_t *diag, ferry_wait_state_t *state)
{
    const ferry_graph_t *graph = &diag->query.graph;
    ferry_wait_state_get(diag, state);
    /* The wait may be newer than the graph, which is reset only on the next tick. */
    const ferry_wait_state_t *stored = graph->count == 0 ? NULL : graph->vertices[0]->state;
    if (stored == NULL || stored->id != state->id) {
        return;
    }
    for (uint32_t i = 0; i < state->edge_count; i++) {
        const ferry_vertex_t *vertex = graph->by_rank[state->edges[i].rank];
        if (vertex != NULL && vertex->flushed) {
            state->edges[i].seen_id = vertex->state->id;
        }
    }
}

static bool has_queued_sends(ferry_peer_t *peer)
{
    return !ucs_list_is_empty(&ferry_proc_of(peer)->queued);
}

static void send_query(ferry_diag_t *diag, uint32_t rank)
{
    ferry_query_t *query = &diag->query;
    ferry_vertex_t *vertex = query->graph.by_rank[rank];
    if (vertex == NULL && query->graph.count < max_vertices(diag)) {
        vertex = add_vertex(&query->graph, rank);
    }
    if (vertex == NULL || vertex->round == query->round) {
        return;
    }
    vertex->round = query->round;
    if (vertex->awaits_reply) {
        return;
    }
    vertex->awaits_reply = true;
    vertex->queried_ms = query->last_sent_ms = diag->worker->now_ms;
    ferry_peer_t *peer = ferry_diag_peer(diag, rank);
    query_hdr_t hdr = {query->epoch, has_queued_sends(peer)};
    if (!UCS_STATUS_IS_ERR(peer->status)) {
        ferry_control_send(peer, FERRY_DIAG_QUERY, &hdr, sizeof(hdr));
    }
}

static bool all_edges_are_seen(const ferry_wait_state_t *state, uint32_t dep)
{
    for (uint32_t i = 0; i < state->edge_count; i++) {
        if (state->edges[i].dep == dep && state->edges[i].seen_id == 0) {
            return false;
        }
    }
    return true;
}

static void follow_edges(ferry_diag_t *diag, const ferry_wait_state_t *state, bool is_own)
{
    for (uint32_t i = 0; i < state->edge_count; i++) {
        uint32_t dep = state->edges[i].dep;
        if (diag->query.all_edges ? state->activity != FERRY_RANK_RUNNING || state->blocked
                                  : state->id != 0 && state->deps[dep].certain &&
                                        (is_own || all_edges_are_seen(state, dep))) {
            send_query(diag, state->edges[i].rank);
        }
    }
}

static void on_query(ferry_peer_t *peer, const void *data, size_t size)
{
    (void)size;
    ferry_diag_t *diag = peer->worker->diag;
    reply_hdr_t reply = {*(const query_hdr_t *)data,
                         .rgets_unexpected = ferry_proc_of(peer)->rgets_unexpected};
    reply.query.has_queued_sends |= has_queued_sends(peer);
    get_own_state(diag, &reply.state);
    ferry_control_send(peer, FERRY_DIAG_REPLY, &reply,
                       offsetof(reply_hdr_t, state) + ferry_wait_state_size(&reply.state));
}

static void on_reply(ferry_peer_t *peer, const void *data, size_t size)
{
    ferry_diag_t *diag = peer->worker->diag;
    reply_hdr_t reply;
    memcpy(&reply, data, size);
    if (reply.query.epoch != diag->query.epoch) {
        return;
    }
    ferry_vertex_t *vertex = diag->query.graph.by_rank[peer->name.rank];
    vertex->awaits_reply = false;
    /* An RGET does not tell its sender that it has been matched, hence the count. */
    vertex->flushed =
        !reply.query.has_queued_sends && reply.rgets_unexpected == ferry_proc_of(peer)->rgets_sent;
    if (!ferry_peer_is_self(peer)) {
        store_state(vertex, &reply.state);
        follow_edges(diag, &reply.state, false);
    }
}

void ferry_query_init(ferry_diag_t *diag)
{
    ferry_control_listen(diag->worker, FERRY_DIAG_QUERY, on_query);
    ferry_control_listen(diag->worker, FERRY_DIAG_REPLY, on_reply);
}

void ferry_query_reset(ferry_diag_t *diag)
{
    ferry_graph_t *graph = &diag->query.graph;
    for (size_t i = 0; i < graph->count; i++) {
        free(graph->vertices[i]->state);
        free(graph->vertices[i]);
    }
    free(graph->by_rank);
    free(graph->vertices);
    *graph = (ferry_graph_t){0};
    diag->query.epoch++;
}

const ferry_graph_t *ferry_query_graph(ferry_diag_t *diag)
{
    ferry_graph_t *graph = &diag->query.graph;
    if (graph->count == 0) {
        graph->by_rank =
            ferry_require_memory(calloc(diag->worker->job_size, sizeof(void *)), PURPOSE);
        graph->vertices = ferry_require_memory(calloc(max_vertices(diag), sizeof(void *)), PURPOSE);
        add_vertex(graph, diag->worker->name.rank);
    }
    ferry_wait_state_t state;
    get_own_state(diag, &state);
    store_state(graph->vertices[0], &state);
    return graph;
}

void ferry_query_start_round(ferry_diag_t *diag, bool all_edges)
{
    diag->query.round++;
    diag->query.all_edges = all_edges;
    follow_edges(diag, ferry_query_graph(diag)->vertices[0]->state, true);
}

bool ferry_query_round_is_over(const ferry_diag_t *diag)
{
    const ferry_query_t *query = &diag->query;
    uint64_t now_ms = diag->worker->now_ms;
    for (size_t i = 0; i < query->graph.count && now_ms - query->last_sent_ms < REPLY_TIMEOUT_MS;
         i++) {
        const ferry_vertex_t *vertex = query->graph.vertices[i];
        if (vertex->awaits_reply && now_ms - vertex->queried_ms < REPLY_TIMEOUT_MS) {
            return false;
        }
    }
    return true;
}
