#include "diag/report.h"

#include <stdio.h>

#include "core/log.h"
#include "diag/diag.h"
#include "diag/view.h"

#define MAX_HOPS 8

static bool is_finalizing(const ferry_vertex_t *vertex)
{
    return vertex->state->activity == FERRY_RANK_FINALIZING;
}

/* The next rank on the way round the deadlock, and how many could have met the same dependency. */
static const ferry_vertex_t *next_hop(const ferry_graph_t *graph, const ferry_vertex_t *vertex,
                                      unsigned *choices)
{
    const ferry_vertex_t *next = vertex;
    const ferry_wait_state_t *state = vertex->state;
    *choices = 0;
    for (uint32_t i = 0; i < state->edge_count && !is_finalizing(vertex); i++) {
        const ferry_edge_t *edge = &state->edges[i];
        if (edge->dep == (uint32_t)vertex->stuck_on) {
            ++*choices;
            next = next == vertex ? ferry_graph_vertex(graph, edge->rank) : next;
        }
    }
    return next;
}

/* Where the report starts: the lowest rank of the cycle, or, where the way ends at a rank in
 * MPI_Finalize, the rank that waits for it. */
static const ferry_vertex_t *first_hop(const ferry_graph_t *graph, size_t *hops)
{
    unsigned choices;
    const ferry_vertex_t *at = graph->vertices[0];
    for (size_t i = 0; i < graph->count; i++) {
        const ferry_vertex_t *next = next_hop(graph, at, &choices);
        if (is_finalizing(next)) {
            *hops = 2;
            return at;
        }
        at = next;
    }
    const ferry_vertex_t *lowest = at;
    *hops = 1;
    for (const ferry_vertex_t *member = next_hop(graph, at, &choices); member != at;
         member = next_hop(graph, member, &choices)) {
        lowest = member->rank < lowest->rank ? member : lowest;
        ++*hops;
    }
    return lowest;
}

static void write_cycle(FILE *out, const ferry_diag_t *diag)
{
    const ferry_graph_t *graph = &diag->query.graph;
    size_t hops;
    unsigned choices;
    const ferry_vertex_t *first = first_hop(graph, &hops);
    const ferry_vertex_t *at = first;
    for (size_t hop = 0; hop < FERRY_MIN(hops, (size_t)MAX_HOPS); hop++) {
        const ferry_vertex_t *next = next_hop(graph, at, &choices);
        fprintf(out, "%s rank %u waits for ", hop == 0 ? "" : ";", at->rank);
        if (is_finalizing(at)) {
            fprintf(out, "rank %u, in MPI_Finalize", first->rank);
        } else {
            fprintf(out, "rank %u, %s", next->rank, at->state->deps[at->stuck_on].label);
        }
        if (choices > 1) {
            fprintf(out, " (or any of %u ranks, all as stuck)", choices);
        }
        at = next;
    }
    if (hops > MAX_HOPS) {
        fprintf(out, "; and so on, round %zu ranks", hops);
    }
    fprintf(out, ".\n");
}

static void write_view(FILE *out, const ferry_graph_t *graph, bool is_deadlock,
                       ferry_job_status_t *status)
{
    ferry_status_complete(status);
    for (size_t i = 0; is_deadlock && i < graph->count; i++) {
        const ferry_vertex_t *vertex = graph->vertices[i];
        status->ranks[vertex->rank].is_deadlocked = vertex->stuck_on != FERRY_NOT_STUCK;
    }
    ferry_arena_t arena = {0};
    ferry_view_t view = ferry_view_of(&arena, status, ferry_call_site_location);
    ferry_view_print(out, &view, "  ");
    ferry_arena_free(&arena);
}

static bool has_hosts_wait(const ferry_graph_t *graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        const ferry_vertex_t *vertex = graph->vertices[i];
        if (vertex->stuck_on != FERRY_NOT_STUCK && vertex->state->id == FERRY_WAIT_ID_POLLING) {
            return true;
        }
    }
    return false;
}

void ferry_stall_report(const ferry_diag_t *diag, ferry_stall_kind_t kind, ferry_stall_kind_t found,
                        ferry_job_status_t *status, const char *abort_by)
{
    char text[7800] = "";
    FILE *out = ferry_require_memory(fmemopen(text, sizeof(text) - 1, "w"), "a stall report");
    bool is_deadlock = found != FERRY_STALL_LONG_WAIT;
    if (is_deadlock) {
        fputs(found == FERRY_STALL_DEADLOCK ? "deadlock:" : "likely deadlock:", out);
        write_cycle(out, diag);
    } else {
        fputs(kind == FERRY_STALL_SIGNAL ? "stall report, as asked by signal.\n"
                                         : "stall: no message has come for a long time.\n",
              out);
    }
    write_view(out, &diag->query.graph, is_deadlock, status);
    if (found == FERRY_STALL_DEADLOCK) {
        fputs(
            "  None of these calls can ever return. Look for a tag or communicator that differs, a "
            "call that one rank leaves out, or two ranks that both block first.\n",
            out);
    } else if (is_deadlock) {
        fputs(has_hosts_wait(&diag->query.graph) ? "  ferry cannot prove it, because a call that "
                                                   "makes a communicator waits inside Open MPI.\n"
                                                 : "  Only another thread can end these waits: "
                                                   "under MPI_THREAD_MULTIPLE, one that runs or "
                                                   "sleeps for a time may yet send or receive.\n",
              out);
    }
    if (found != FERRY_STALL_DEADLOCK && kind != FERRY_STALL_SIGNAL) {
        fputs("  If such a wait is normal for this program, raise pml_ferry_stall_patience "
              "(seconds).\n",
              out);
    }
    if (abort_by != NULL) {
        fprintf(out, "  The job ends here, because pml_ferry_%s is set.", abort_by);
    } else if (kind != FERRY_STALL_SIGNAL) {
        fprintf(out, "  The job goes on waiting; pml_ferry_%s=1 would end it.",
                kind == FERRY_STALL_DEADLOCK ? "deadlock_abort" : "stall_abort");
    } else {
        fputs("  The job goes on. ferry-status shows the same, and needs no signal.", out);
    }
    fclose(out);
    ferry_log("%s", text);
}
