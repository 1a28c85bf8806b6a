/* docs/ferry-check.1 describes the fields of the JSON. */
#include "tools/check/check.h"

#include <stdlib.h>
#include <string.h>

#include "select/report.h"
#include "tools/json.h"

static const char *kind_of(const ferry_link_t *link)
{
    return ferry_link_is_local(link) ? "within a node" : ferry_link_is_rdma(link) ? "RDMA" : "TCP";
}

/* The typical figures are the better quartile, as in ferry_typical. */
static void print_kind(FILE *stream, ferry_arena_t *arena, const ferry_cluster_t *cluster,
                       const char *kind)
{
    double *latencies = ferry_arena_calloc(arena, cluster->link_count, sizeof(double));
    double *bandwidths = ferry_arena_calloc(arena, cluster->link_count, sizeof(double));
    const char *transports = NULL;
    size_t count = 0;
    ferry_for_each_link(link, cluster)
    {
        if (ferry_link_works(link) && strcmp(kind_of(link), kind) == 0) {
            transports = link->ends[0].transports;
            latencies[count] = ferry_link_latency(link);
            bandwidths[count++] = FERRY_MIN(link->ends[0].bandwidth, link->ends[1].bandwidth);
        }
    }
    if (count > 0) {
        fprintf(
            stream, "  %-13s %6zu  %9s %9s  %10s %10s  %s\n", kind, count,
            ferry_latency_text(arena, ferry_nth_lowest(latencies, count, count / 4)),
            ferry_latency_text(arena, ferry_nth_lowest(latencies, count, count - 1)),
            ferry_bandwidth_text(arena, ferry_nth_lowest(bandwidths, count, count - 1 - count / 4)),
            ferry_bandwidth_text(arena, ferry_nth_lowest(bandwidths, count, 0)), transports);
    }
}

static void print_links(FILE *stream, ferry_arena_t *arena, const ferry_cluster_t *cluster)
{
    size_t nodes = cluster->node_count, pairs = 0, working = 0, preempted = 0;
    ferry_for_each_link(link, cluster)
    {
        pairs += !ferry_link_is_local(link);
        working += ferry_link_works(link);
        preempted += ferry_link_works(link) && ferry_link_was_preempted(link);
    }
    if (nodes == 1) {
        fputs("The job runs on pml/ferry, on one node, so no network was checked.\n", stream);
    } else {
        fprintf(stream, "The job runs on pml/ferry, on %zu nodes. Pairs checked: %zu of %zu.\n",
                nodes, pairs, nodes * (nodes - 1) / 2);
    }
    if (nodes == 2) {
        fputs("It takes a third node to tell whether their link is slow in both directions.\n",
              stream);
    }
    if (2 * preempted > working) {
        fputs(
            "The ranks shared their cores with other work, so the figures are low, and only a far "
            "slower link can be found.\n",
            stream);
    }
    if (working > 0) {
        fprintf(stream, "\n  %-13s %6s  %9s %9s  %10s %10s  %s\n", "Intact links", "Count",
                "Latency", "at worst", "Bandwidth", "at worst", "Over, for example");
        print_kind(stream, arena, cluster, "RDMA");
        print_kind(stream, arena, cluster, "TCP");
        print_kind(stream, arena, cluster, "within a node");
    }
}

void ferry_check_print(FILE *stream, const char *pml, const ferry_cluster_t *cluster,
                       const ferry_findings_t *findings)
{
    ferry_verdict_t *verdict = findings->verdict;
    if (cluster->node_count > 0) {
        print_links(stream, ferry_verdict_arena(verdict), cluster);
    } else {
        fprintf(stream, "The job runs on pml/%s and NOT on ferry, so nothing was checked.\n", pml);
    }
    if (verdict->notice_count == 0) {
        fputs("\nAll is well.\n", stream);
    } else {
        fprintf(stream, "\n%zu finding%s:\n%s", verdict->notice_count,
                verdict->notice_count == 1 ? "" : "s",
                ferry_report_notices(verdict, FERRY_SCOPE_ALL, false));
    }
}

static void add_findings(json_object *array, const ferry_findings_t *findings)
{
    ferry_for_each_notice (notice, findings->verdict) {
        json_object *object = ferry_json_append_object(array);
        ferry_json_add_text(object, "code", notice->code);
        ferry_json_add_text(object, "message", notice->message);
        ferry_json_add_text(object, "fix", notice->fix);
        json_object *nodes = ferry_json_add_child(object, "nodes", json_object_new_array());
        const ferry_names_t *names = &findings->nodes[notice - findings->verdict->notices];
        ferry_for_each (name, names->items, names->count) {
            json_object_array_add(nodes, json_object_new_string(*name));
        }
    }
}

static void add_nodes(json_object *array, const ferry_cluster_t *cluster)
{
    ferry_for_each_node(node, cluster)
    {
        json_object *object = ferry_json_append_object(array);
        ferry_json_add_text(object, "name", node->name);
        ferry_json_add_child(object, "rank", json_object_new_int64(node->first_rank));
        ferry_json_add_flag(object, "rdma", node->has_rdma);
        ferry_json_add_bytes(object, "memlock_bytes", node->memlock);
        json_object *kinds[] = {
            [FERRY_FACT_VERSION] =
                ferry_json_add_child(object, "versions", json_object_new_object()),
            [FERRY_FACT_SETTING] =
                ferry_json_add_child(object, "settings", json_object_new_object()),
            [FERRY_FACT_DEVICE] = ferry_json_add_child(object, "port", json_object_new_object())};
        ferry_for_each (fact, node->facts, node->fact_count) {
            ferry_json_add_text(kinds[fact->kind], fact->name, fact->value);
        }
    }
}

static void add_links(json_object *array, const ferry_cluster_t *cluster)
{
    ferry_typical_t typical = ferry_typical(cluster);
    ferry_for_each_link(link, cluster)
    {
        bool corrupts = link->ends[0].fault == FERRY_LINK_CORRUPTS ||
                        link->ends[1].fault == FERRY_LINK_CORRUPTS;
        const char *state = corrupts                                      ? "corrupts"
                            : !ferry_link_works(link)                     ? "failed"
                            : ferry_link_is_slow(cluster, link, &typical) ? "slow"
                            : link->is_unconfirmed                        ? "suspect"
                                                                          : "ok";
        for (size_t i = 0; i < 2; i++) {
            const ferry_link_end_t *end = &link->ends[i];
            json_object *object = ferry_json_append_object(array);
            ferry_json_add_text(object, "from", cluster->nodes[link->nodes[i]].name);
            ferry_json_add_text(object, "to", cluster->nodes[link->nodes[!i]].name);
            ferry_json_add_text(object, "state", state);
            ferry_json_add_flag(object, "preempted", ferry_link_was_preempted(link));
            ferry_json_add_text(object, "transports", end->transports);
            json_object_object_add(object, "latency_us", ferry_json_figure(end->latency * 1e6));
            json_object_object_add(object, "megabytes_per_second",
                                   ferry_json_figure(end->bandwidth / 1e6));
        }
    }
}

void ferry_check_print_json(FILE *stream, const char *pml, const ferry_cluster_t *cluster,
                            const ferry_findings_t *findings)
{
    json_object *root = ferry_must(json_object_new_object());
    ferry_json_add_flag(root, "ok", findings->verdict->notice_count == 0);
    ferry_json_add_text(root, "pml", pml);
    ferry_json_add_text(root, "version", PACKAGE_VERSION);
    ferry_json_add_flag(root, "sampled", cluster->is_sampled);
    add_findings(ferry_json_add_child(root, "findings", json_object_new_array()), findings);
    add_nodes(ferry_json_add_child(root, "nodes", json_object_new_array()), cluster);
    add_links(ferry_json_add_child(root, "links", json_object_new_array()), cluster);
    fprintf(stream, "%s\n", ferry_json_text(root));
    json_object_put(root);
}
