#include "diag/report.h"

#include <stdio.h>

#include "core/log.h"
#include "diag/diag.h"
#include "diag/liveness.h"
#include "transport/address.h"

#define MAX_HOPS 8
#define MAX_DETAILED 4
#define MAX_SILENT 3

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

static void write_state(FILE *out, const ferry_worker_t *worker, const ferry_vertex_t *vertex)
{
    const ferry_wait_state_t *state = vertex->state;
    ferry_label_t who = ferry_worker_label(worker, (ferry_name_t){worker->name.job, vertex->rank});
    if (state->activity != FERRY_RANK_RUNNING) {
        fprintf(out, "\n  %s has been in %s for %u s%s%s", who.text, state->call, state->seconds,
                state->text[0] == '\0' ? "." : ":", state->text);
    } else if (state->call[0] == '\0') {
        fprintf(out, "\n  %s is busy outside MPI.", who.text);
    } else {
        fprintf(out, "\n  %s is running: it calls MPI, and waits for nothing.", who.text);
    }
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

static void write_deadlock(FILE *out, const ferry_diag_t *diag)
{
    const ferry_graph_t *graph = &diag->query.graph;
    size_t hops;
    unsigned choices;
    const ferry_vertex_t *first = first_hop(graph, &hops);
    const ferry_vertex_t *at = first;
    fprintf(out, "deadlock:");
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
    fprintf(out, ".");
    at = first;
    for (size_t hop = 0; hop < FERRY_MIN(hops, (size_t)MAX_DETAILED); hop++) {
        write_state(out, diag->worker, at);
        at = next_hop(graph, at, &choices);
    }
    fprintf(out, "\n  None of these calls can ever return. Look for a tag or communicator that "
                 "differs, a call that one rank leaves out, or two ranks that both block first.");
}

static void write_silence(FILE *out, const ferry_diag_t *diag, uint32_t rank)
{
    const ferry_peer_t *peer = ferry_diag_peer(diag, rank);
    fprintf(out, "\n  %s does not answer: ", ferry_diag_peer_label(diag, peer->name).text);
    if (UCS_STATUS_IS_ERR(peer->status) || peer->address == NULL) {
        fprintf(out, "the connection to it is closed (%s).", ucs_status_string(peer->status));
    } else if (ferry_network_is_dead(peer)) {
        fprintf(out, "the transport has stopped delivering; its host acknowledges nothing. Check "
                     "the network, firewalls and UCX_NET_DEVICES.");
    } else if (ferry_process_is_stopped(peer)) {
        fprintf(out, "process %d is stopped, by a signal or a debugger.", peer->address->pid);
    } else if (peer->shares_memory) {
        fprintf(out, "it is busy outside MPI. Look at process %d.", peer->address->pid);
    } else {
        fprintf(out,
                "either it is busy outside MPI, or the transport has stopped delivering. Look at "
                "process %d there; if that is inside MPI, check the network and UCX_NET_DEVICES.",
                peer->address->pid);
    }
}

static void write_wait(FILE *out, const ferry_diag_t *diag)
{
    const ferry_graph_t *graph = &diag->query.graph;
    write_state(out, diag->worker, graph->vertices[0]);
    size_t detailed = 1;
    size_t silent = 0;
    size_t waiting = 0;
    for (size_t i = 1; i < graph->count; i++) {
        const ferry_vertex_t *vertex = graph->vertices[i];
        if (vertex->round != diag->query.round) {
            continue;
        }
        if (vertex->awaits_reply) {
            if (++silent <= MAX_SILENT) {
                write_silence(out, diag, vertex->rank);
            }
        } else if (!is_finalizing(vertex) && ++detailed <= MAX_DETAILED) {
            write_state(out, diag->worker, vertex);
        } else {
            waiting++;
        }
    }
    if (silent > MAX_SILENT) {
        fprintf(out, "\n  %zu more ranks do not answer.", silent - MAX_SILENT);
    }
    if (waiting > 0) {
        fprintf(out, "\n  %zu more answered, from MPI_Finalize or another call.", waiting);
    }
    if (diag->worker->threaded && silent == 0) {
        fprintf(out,
                "\n  With MPI_THREAD_MULTIPLE another thread may yet send or receive, so ferry "
                "cannot tell whether this wait will end.");
    }
}

void ferry_stall_report(const ferry_diag_t *diag, ferry_stall_kind_t kind, bool is_deadlock,
                        const char *abort_by)
{
    char text[7800];
    FILE *out = ferry_require_memory(fmemopen(text, sizeof(text), "w"), "a stall report");
    if (is_deadlock) {
        write_deadlock(out, diag);
    } else {
        fprintf(out, kind == FERRY_STALL_SIGNAL ? "stall report, as asked by signal."
                                                : "stall: no message has come for a long time.");
        write_wait(out, diag);
        if (kind == FERRY_STALL_LONG_WAIT) {
            fprintf(out, "\n  If such a wait is normal for this program, raise "
                         "pml_ferry_stall_patience (seconds).");
        }
    }
    if (abort_by != NULL) {
        fprintf(out, "\n  The job ends here, because pml_ferry_%s is set.", abort_by);
    } else if (kind != FERRY_STALL_SIGNAL) {
        fprintf(out, "\n  The job goes on waiting; pml_ferry_%s=1 would end it.",
                kind == FERRY_STALL_DEADLOCK ? "deadlock_abort" : "stall_abort");
    }
    fclose(out);
    ferry_log("%s", text);
}
