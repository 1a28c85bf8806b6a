#include "diag/query.h"

#include <stdlib.h>
#include <string.h>

#include "core/log.h"
#include "diag/diag.h"
#include "transport/control.h"

#define REPLY_TIMEOUT_MS 1000
#define GRACE_MS_PER_DOUBLING 200
#define QUERIES_IN_GRACE 4
#define MAX_QUERIED 8192
#define PURPOSE "a stall report"

/*  0       4                  8
 *  | epoch | has_queued_sends |     FERRY_DIAG_QUERY */
typedef struct query_hdr {
    uint32_t epoch;
    uint32_t has_queued_sends; /* they wait for credit, so the query has overtaken them */
} query_hdr_t;

/*  0       4                  8                  16            24
 *  | epoch | has_queued_sends | rgets_unexpected | free_ago_ms | state |    FERRY_DIAG_REPLY
 *
 * wait_state.h draws the state. FERRY_DIAG_OUTDATED has no payload. */
typedef struct reply_hdr {
    query_hdr_t query; /* has_queued_sends is now about both ranks */
    uint64_t rgets_unexpected;
    uint64_t free_ago_ms;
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
    size_t at = graph->count++;
    size_t size = graph->count * sizeof(void *);
    graph->vertices = ferry_require_memory(realloc(graph->vertices, size), PURPOSE);
    graph->by_rank = ferry_require_memory(realloc(graph->by_rank, size), PURPOSE);
    graph->vertices[at] = vertex;
    for (; at > 0 && graph->by_rank[at - 1]->rank > rank; at--) {
        graph->by_rank[at] = graph->by_rank[at - 1];
    }
    graph->by_rank[at] = vertex;
    return vertex;
}

static void store_state(ferry_vertex_t *vertex, const ferry_wait_state_t *state)
{
    if (vertex->state == NULL) {
        vertex->state = ferry_require_memory(malloc(sizeof(*state)), PURPOSE);
    }
    memcpy(vertex->state, state, ferry_wait_state_size(state));
}

/* As of the last round; NULL before the first. */
static const ferry_wait_state_t *stored_state(const ferry_diag_t *diag)
{
    return diag->query.graph.count == 0 ? NULL : diag->query.graph.vertices[0]->state;
}

/* With what the replies have shown about its edges. */
static void get_own_state(ferry_diag_t *diag, ferry_wait_state_t *state)
{
    const ferry_graph_t *graph = &diag->query.graph;
    ferry_wait_state_get(diag, state);
    /* The wait may be newer than the graph, which is reset only on the next tick. */
    const ferry_wait_state_t *stored = stored_state(diag);
    if (stored == NULL || stored->id != state->id) {
        return;
    }
    for (uint32_t i = 0; i < state->edge_count; i++) {
        const ferry_vertex_t *vertex = ferry_graph_vertex(graph, state->edges[i].rank);
        if (vertex != NULL && vertex->flushed) {
            state->edges[i].seen_id = vertex->state->id;
        }
    }
}

static bool has_queued_sends(ferry_peer_t *peer)
{
    return !ucs_list_is_empty(&ferry_proc_of(peer)->queued);
}

static void send_query(ferry_diag_t *diag, ferry_vertex_t *vertex)
{
    if (vertex->awaits_reply) {
        return;
    }
    vertex->awaits_reply = true;
    vertex->queried_ms = diag->query.last_sent_ms = ferry_coarse_ms();
    ferry_peer_t *peer = ferry_diag_peer(diag, vertex->rank);
    query_hdr_t hdr = {diag->query.epoch, has_queued_sends(peer)};
    if (!UCS_STATUS_IS_ERR(peer->status)) {
        ferry_control_send(peer, FERRY_DIAG_QUERY, &hdr, sizeof(hdr));
    }
}

static void visit(ferry_diag_t *diag, uint32_t rank)
{
    ferry_query_t *query = &diag->query;
    ferry_vertex_t *vertex = ferry_graph_vertex(&query->graph, rank);
    if (vertex == NULL && query->graph.count < max_vertices(diag)) {
        vertex = add_vertex(&query->graph, rank);
    }
    if (vertex != NULL && vertex->round != query->round) {
        vertex->round = query->round;
        send_query(diag, vertex);
    }
}

/* Where this rank's edge leads, if it could be part of a proof and has been queried. */
static ferry_vertex_t *certain_target(const ferry_diag_t *diag, uint32_t index)
{
    const ferry_wait_state_t *state = stored_state(diag);
    return state->id != 0 && state->deps[state->edges[index].dep].certain
               ? ferry_graph_vertex(&diag->query.graph, state->edges[index].rank)
               : NULL;
}

static uint64_t own_free_ms(const ferry_diag_t *diag)
{
    const ferry_wait_state_t *state = stored_state(diag);
    uint64_t now_ms = diag->worker->now_ms;
    if (state == NULL || state->activity == FERRY_RANK_FINALIZING) {
        return diag->stall.since_ms;
    }
    uint64_t by_dep[FERRY_MAX_DEPS] = {0};
    for (uint32_t i = 0; i < state->edge_count; i++) {
        const ferry_vertex_t *target = certain_target(diag, i);
        bool is_free = target == NULL ||
                       (target->awaits_reply && now_ms >= target->queried_ms + REPLY_TIMEOUT_MS);
        uint64_t *dep = &by_dep[state->edges[i].dep];
        *dep = FERRY_MAX(*dep, is_free ? now_ms : target->free_ms);
    }
    uint64_t free_ms = now_ms;
    for (uint32_t i = 0; i < state->edge_count; i++) {
        free_ms = FERRY_MIN(free_ms, by_dep[state->edges[i].dep]);
    }
    return FERRY_MAX(free_ms, diag->stall.since_ms);
}

/* Until a rank that was last free then may be deadlocked. */
static uint64_t time_left(const ferry_diag_t *diag, uint64_t free_ms)
{
    uint64_t end_ms = free_ms + diag->query.stall_ms + diag->query.grace_ms;
    return end_ms - FERRY_MIN(end_ms, diag->worker->now_ms);
}

static void note_told(ferry_query_t *query, uint64_t free_ms)
{
    if (free_ms != 0 && (query->oldest_told_ms == 0 || free_ms < query->oldest_told_ms)) {
        query->oldest_told_ms = free_ms;
    }
}

/* Only news that doubles the time left is worth three messages. The last moments are not: a cycle
 * could keep them up with the error of its clocks. */
static void outdate_replies(ferry_diag_t *diag)
{
    ferry_query_t *query = &diag->query;
    if (query->oldest_told_ms == 0 || diag->worker->program_has_ended) {
        return;
    }
    uint64_t left = time_left(diag, own_free_ms(diag));
    if (left < query->grace_ms / 2 || left <= 2 * time_left(diag, query->oldest_told_ms)) {
        return;
    }
    query->oldest_told_ms = 0;
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &diag->worker->peers, in_peers) {
        if (peer->told_free_ms != 0 && left > 2 * time_left(diag, peer->told_free_ms)) {
            peer->told_free_ms = 0;
            if (peer->status == UCS_OK) {
                ferry_control_send(peer, FERRY_DIAG_OUTDATED, NULL, 0);
            }
        }
        note_told(query, peer->told_free_ms);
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
            visit(diag, state->edges[i].rank);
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
    if (reply.state.id != 0) {
        uint64_t now_ms = ferry_coarse_ms();
        peer->told_free_ms = reply.state.id == diag->stall.state_id ? own_free_ms(diag) : now_ms;
        reply.free_ago_ms = now_ms - peer->told_free_ms;
        note_told(&diag->query, peer->told_free_ms);
    }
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
    ferry_vertex_t *vertex = ferry_graph_vertex(&diag->query.graph, peer->name.rank);
    vertex->awaits_reply = false;
    /* An RGET does not tell its sender that it has been matched, hence the count. */
    vertex->flushed =
        !reply.query.has_queued_sends && reply.rgets_unexpected == ferry_proc_of(peer)->rgets_sent;
    /* From the query, so that time on the way never makes it later. */
    vertex->free_ms = vertex->queried_ms - FERRY_MIN(vertex->queried_ms, reply.free_ago_ms);
    if (ferry_peer_is_self(peer)) {
        return;
    }
    store_state(vertex, &reply.state);
    bool is_suspect = time_left(diag, vertex->free_ms) == 0;
    if (is_suspect || diag->query.all_edges) {
        follow_edges(diag, &reply.state, false);
    }
    if (!is_suspect) {
        outdate_replies(diag);
    }
}

static void on_outdated(ferry_peer_t *peer, const void *data, size_t size)
{
    (void)data, (void)size;
    ferry_diag_t *diag = peer->worker->diag;
    const ferry_wait_state_t *state = stored_state(diag);
    for (uint32_t i = 0; state != NULL && i < state->edge_count; i++) {
        ferry_vertex_t *target = certain_target(diag, i);
        if (target != NULL && target->rank == peer->name.rank) {
            send_query(diag, target);
        }
    }
}

/* A rank that runs, or has left MPI since its reply, does not say that this is outdated. */
void ferry_query_tick(ferry_diag_t *diag)
{
    const ferry_wait_state_t *state = stored_state(diag);
    uint64_t grace_ms = diag->query.grace_ms;
    for (uint32_t i = 0; state != NULL && i < state->edge_count; i++) {
        ferry_vertex_t *target = certain_target(diag, i);
        uint64_t left = target == NULL ? 0 : time_left(diag, target->free_ms);
        if (left > 0 && left <= grace_ms &&
            diag->worker->now_ms >= target->queried_ms + grace_ms / QUERIES_IN_GRACE) {
            send_query(diag, target);
        }
    }
    outdate_replies(diag);
}

uint64_t ferry_query_suspect_ms(const ferry_diag_t *diag)
{
    return own_free_ms(diag) + diag->query.stall_ms + diag->query.grace_ms;
}

void ferry_query_init(ferry_diag_t *diag, uint64_t stall_ms)
{
    diag->query.stall_ms = stall_ms;
    for (uint32_t size = diag->worker->job_size; size > 1; size /= 2) {
        diag->query.grace_ms += GRACE_MS_PER_DOUBLING;
    }
    ferry_control_listen(diag->worker, FERRY_DIAG_OUTDATED, on_outdated);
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
    for (size_t i = 0; i < query->graph.count && now_ms < query->last_sent_ms + REPLY_TIMEOUT_MS;
         i++) {
        const ferry_vertex_t *vertex = query->graph.vertices[i];
        if (vertex->awaits_reply && now_ms < vertex->queried_ms + REPLY_TIMEOUT_MS) {
            return false;
        }
    }
    return true;
}
