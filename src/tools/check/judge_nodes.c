/* Findings about nodes: their own notices, and how they differ from each other. */
#include "tools/check/findings.h"

#include <string.h>

#include "select/inventory.h"

enum {
    MAX_VALUES_LISTED = 4
};

typedef struct group {
    const char *key;
    const void *first; /* what the first node brought */
    ferry_names_t nodes;
} group_t;

typedef struct groups {
    group_t *items;
    size_t count;
} groups_t;

static void join_group(ferry_arena_t *arena, groups_t *groups, const char *key, const void *item,
                       const ferry_node_t *node)
{
    size_t i = 0;
    while (i < groups->count && strcmp(groups->items[i].key, key) != 0) {
        i++;
    }
    if (i == groups->count) {
        groups->items = ferry_arena_grow(arena, groups->items, groups->count++, sizeof(group_t));
        groups->items[i] = (group_t){.key = key, .first = item};
    }
    ferry_names_t *nodes = &groups->items[i].nodes;
    if (nodes->count == 0 || nodes->items[nodes->count - 1] != node->name) {
        ferry_names_append(arena, nodes, node->name);
    }
}

static void judge_components(ferry_findings_t *findings, const ferry_cluster_t *cluster)
{
    ferry_arena_t *arena = ferry_verdict_arena(findings->verdict);
    ferry_names_t without_rdma = {0}, without_osc = {0};
    ferry_for_each_node(node, cluster)
    {
        if (!node->has_rdma) {
            ferry_names_append(arena, &without_rdma, node->name);
        }
        if (!node->has_osc) {
            ferry_names_append(arena, &without_osc, node->name);
        }
    }
    if (without_rdma.count > 0 && without_rdma.count < cluster->node_count) {
        ferry_findings_add(
            findings, FERRY_NOTICE_TCP_FALLBACK, without_rdma,
            ferry_format(arena,
                         "Messages to and from %s go over TCP: ferry has opened no RDMA transport "
                         "there, as it has on %zu of the %zu nodes.",
                         ferry_names_prose(arena, &without_rdma),
                         cluster->node_count - without_rdma.count, cluster->node_count),
            "Mend the other findings about such a node. If it has none, it sees no card: load the "
            "driver and rdma-core there, until ibv_devinfo shows an active port");
    }
    if (without_osc.count > 0) {
        ferry_findings_add(findings, FERRY_NOTICE_FERRY_UNUSED, without_osc,
                           ferry_format(arena, "One-sided calls do NOT go through osc/ferry on %s.",
                                        ferry_names_prose(arena, &without_osc)),
                           "Let the parameter osc admit ferry, and put mca_osc_ferry.so beside "
                           "mca_pml_ferry.so; ferry-info says which is amiss");
    }
}

static ferry_code_t code_of(const ferry_notice_t *notice)
{
    for (ferry_code_t code = 0; code < FERRY_NOTICE_CODES; code++) {
        if (strcmp(notice->code, ferry_code_name(code)) == 0) {
            return code;
        }
    }
    return FERRY_NOTICE_VERSION_DIFFERS; /* a later release knows it */
}

/* Like notices have the same fix. Their messages may quote different amounts. */
static void merge_notices(ferry_findings_t *findings, const ferry_cluster_t *cluster)
{
    ferry_arena_t *arena = ferry_verdict_arena(findings->verdict);
    groups_t groups = {0};
    ferry_for_each_node(node, cluster)
    {
        ferry_for_each_notice (notice, node) {
            join_group(arena, &groups, ferry_format(arena, "%s %s", notice->code, notice->fix),
                       notice, node);
        }
    }
    ferry_for_each (group, groups.items, groups.count) {
        const ferry_notice_t *notice = group->first;
        ferry_findings_add(findings, code_of(notice), group->nodes,
                           ferry_format(arena, "On %s: %s", ferry_names_prose(arena, &group->nodes),
                                        notice->message),
                           notice->fix);
    }
}

static bool has_notice(const ferry_node_t *node, ferry_code_t code)
{
    ferry_for_each_notice (notice, node) {
        if (code_of(notice) == code) {
            return true;
        }
    }
    return false;
}

/* A node's own verdict minds the limit only if it sees a card. */
static void judge_memlock(ferry_findings_t *findings, const ferry_cluster_t *cluster)
{
    ferry_arena_t *arena = ferry_verdict_arena(findings->verdict);
    uint64_t highest = 0, lowest = FERRY_UNLIMITED;
    ferry_for_each_node(node, cluster)
    {
        highest = FERRY_MAX(highest, node->memlock);
    }
    ferry_names_t names = {0};
    ferry_for_each_node(node, cluster)
    {
        if (node->memlock < FERRY_MIN(highest, FERRY_MEMLOCK_FOR_MESSAGES) &&
            !has_notice(node, FERRY_NOTICE_MEMLOCK_LOW)) {
            ferry_names_append(arena, &names, node->name);
            lowest = FERRY_MIN(lowest, node->memlock);
        }
    }
    if (names.count > 0) {
        ferry_findings_add(
            findings, FERRY_NOTICE_MEMLOCK_LOW, names,
            ferry_format(
                arena,
                "On %s the memlock limit (locked memory, ulimit -l) is as low as %s, which "
                "is too little for RDMA. Elsewhere it is %s.",
                ferry_names_prose(arena, &names), ferry_size_text(arena, lowest),
                highest == FERRY_UNLIMITED ? "unlimited" : ferry_size_text(arena, highest)),
            FERRY_MEMLOCK_FIX);
    }
}

static const char *value_on(ferry_arena_t *arena, const ferry_node_t *node,
                            const ferry_fact_t *like)
{
    ferry_for_each (fact, node->facts, node->fact_count) {
        if (strcmp(fact->name, like->name) == 0) {
            return fact->kind == FERRY_FACT_SETTING ? ferry_format(arena, "\"%s\"", fact->value)
                                                    : fact->value;
        }
    }
    return like->kind == FERRY_FACT_DEVICE ? NULL : "not set";
}

static void compare_fact(ferry_findings_t *findings, const ferry_cluster_t *cluster,
                         const ferry_fact_t *fact)
{
    static const char *const fixes[] = {
        [FERRY_FACT_VERSION] = "Install the same release on every node, and load the same modules",
        [FERRY_FACT_SETTING] =
            "Give every node the same value: compare their ucx.conf, openmpi-mca-params.conf and "
            "shell start-up files. mpirun passes a UCX variable to other nodes only with -x",
        [FERRY_FACT_DEVICE] =
            "Check the cable, and configure the port and its switch as on the other nodes"};
    ferry_arena_t *arena = ferry_verdict_arena(findings->verdict);
    groups_t values = {0};
    ferry_for_each_node(node, cluster)
    {
        const char *value = value_on(arena, node, fact);
        if (value != NULL) {
            join_group(arena, &values, value, NULL, node);
        }
    }
    if (values.count < 2) {
        return;
    }
    const group_t *usual = values.items;
    ferry_for_each (value, values.items, values.count) {
        usual = value->nodes.count > usual->nodes.count ? value : usual;
    }
    ferry_names_t odd_nodes = {0}, clauses = {0};
    ferry_for_each (value, values.items, values.count) {
        for (size_t i = 0; value != usual && i < value->nodes.count; i++) {
            ferry_names_append(arena, &odd_nodes, value->nodes.items[i]);
        }
        if (value != usual && clauses.count <= MAX_VALUES_LISTED) {
            ferry_names_append(arena, &clauses,
                               clauses.count == MAX_VALUES_LISTED
                                   ? "other values elsewhere"
                                   : ferry_format(arena, "%s on %s", value->key,
                                                  ferry_names_prose(arena, &value->nodes)));
        }
    }
    ferry_findings_add(findings,
                       fact->kind == FERRY_FACT_VERSION ? FERRY_NOTICE_VERSION_DIFFERS
                                                        : FERRY_NOTICE_SETTING_DIFFERS,
                       odd_nodes,
                       ferry_format(arena, "%s is %s, but %s on %s.", fact->name,
                                    ferry_names_join(arena, &clauses, "; "), usual->key,
                                    usual->nodes.count == 1 ? usual->nodes.items[0]
                                                            : ferry_format(arena, "%zu other nodes",
                                                                           usual->nodes.count)),
                       fixes[fact->kind]);
}

void ferry_judge_nodes(ferry_findings_t *findings, const ferry_cluster_t *cluster)
{
    judge_components(findings, cluster);
    merge_notices(findings, cluster);
    judge_memlock(findings, cluster);
    ferry_names_t compared = {0};
    ferry_for_each_node(node, cluster)
    {
        ferry_for_each (fact, node->facts, node->fact_count) {
            if (!ferry_names_contain(&compared, fact->name)) {
                ferry_names_append(ferry_verdict_arena(findings->verdict), &compared, fact->name);
                compare_fact(findings, cluster, fact);
            }
        }
    }
}
