/* Findings about links. A node with a fault has it on all its links, and gets one finding for them.
 */
#include "tools/check/findings.h"

enum {
    MAX_LINKS_LISTED = 8
};

typedef struct judgement {
    ferry_findings_t *findings;
    ferry_arena_t *arena;
    const ferry_cluster_t *cluster;
    ferry_typical_t typical;
} judgement_t;

typedef enum grade {
    NOT_JUDGED,
    GOOD,
    UNCONFIRMED, /* counts against its nodes, but is no finding by itself */
    BAD
} grade_t;

typedef struct rule {
    ferry_code_t code;
    grade_t (*grade)(const judgement_t *judgement, const ferry_link_t *link);
    /* What is wrong with a bad link, as a clause. */
    const char *(*describe)(const judgement_t *judgement, const ferry_link_t *link);
    const char *predicate; /* "The links of node7 ..." */
    const char *fix_for_nodes;
    const char *fix_for_link;
} rule_t;

static const char *name_at(const judgement_t *judgement, const ferry_link_t *link, size_t end)
{
    return judgement->cluster->nodes[link->nodes[end]].name;
}

static const char *between(const judgement_t *judgement, const ferry_link_t *link)
{
    const char *first = name_at(judgement, link, 0);
    const char *transports = link->ends[link->ends[0].transports[0] == '\0'].transports;
    const char *over =
        *transports != '\0' ? ferry_format(judgement->arena, " (%s)", transports) : "";
    return ferry_link_is_local(link)
               ? ferry_format(judgement->arena, "between two ranks of %s%s", first, over)
               : ferry_format(judgement->arena, "between %s and %s%s", first,
                              name_at(judgement, link, 1), over);
}

static bool has_fault(const ferry_link_t *link, ferry_link_fault_t fault)
{
    return link->ends[0].fault == fault || link->ends[1].fault == fault;
}

static grade_t grade_data(const judgement_t *judgement, const ferry_link_t *link)
{
    (void)judgement;
    return has_fault(link, FERRY_LINK_CORRUPTS) ? BAD : ferry_link_works(link) ? GOOD : NOT_JUDGED;
}

static const char *describe_data(const judgement_t *judgement, const ferry_link_t *link)
{
    size_t receiver = link->ends[0].fault != FERRY_LINK_CORRUPTS;
    return ferry_format(judgement->arena,
                        "a message of %u bytes from %s reached %s (%s) with wrong data, first at "
                        "byte %u",
                        link->ends[receiver].size, name_at(judgement, link, !receiver),
                        name_at(judgement, link, receiver), link->ends[receiver].transports,
                        link->ends[receiver].offset);
}

static grade_t grade_delivery(const judgement_t *judgement, const ferry_link_t *link)
{
    (void)judgement;
    return has_fault(link, FERRY_LINK_SILENT) || has_fault(link, FERRY_LINK_BROKEN) ? BAD : GOOD;
}

static const char *describe_delivery(const judgement_t *judgement, const ferry_link_t *link)
{
    uint32_t size = FERRY_MAX(link->ends[0].size, link->ends[1].size);
    const char *outcome =
        has_fault(link, FERRY_LINK_BROKEN) ? "ended in an error" : "did not arrive in time";
    return size == 0 ? ferry_format(judgement->arena, "the first message %s %s",
                                    between(judgement, link), outcome)
                     : ferry_format(judgement->arena,
                                    "a message of %u bytes %s %s, after others had arrived", size,
                                    between(judgement, link), outcome);
}

static grade_t grade_speed(const judgement_t *judgement, const ferry_link_t *link)
{
    const ferry_typical_t *typical = &judgement->typical;
    if (!ferry_link_is_comparable(link, typical)) {
        return NOT_JUDGED;
    }
    if (link->is_unconfirmed) {
        return UNCONFIRMED;
    }
    return ferry_link_is_slow(judgement->cluster, link, typical) ? BAD : GOOD;
}

static const char *describe_speed(const judgement_t *judgement, const ferry_link_t *link)
{
    ferry_arena_t *arena = judgement->arena;
    size_t sender = link->ends[1].bandwidth < link->ends[0].bandwidth;
    return ferry_format(
        arena,
        "from %s to %s (%s) the best of %u measurements is %s with a latency of %s, "
        "where %s and %s are typical",
        name_at(judgement, link, sender), name_at(judgement, link, !sender),
        link->ends[sender].transports, link->repeats + 1,
        ferry_bandwidth_text(arena, link->ends[sender].bandwidth),
        ferry_latency_text(arena, ferry_link_latency(link)),
        ferry_bandwidth_text(arena, judgement->typical.speed.bandwidth),
        ferry_latency_text(arena, judgement->typical.speed.latency));
}

/* A node without RDMA has a finding of its own. */
static grade_t grade_transport(const judgement_t *judgement, const ferry_link_t *link)
{
    const ferry_node_t *nodes = judgement->cluster->nodes;
    if (ferry_link_is_local(link) || !ferry_link_works(link) || !nodes[link->nodes[0]].has_rdma ||
        !nodes[link->nodes[1]].has_rdma) {
        return NOT_JUDGED;
    }
    return ferry_link_is_rdma(link) ? GOOD : BAD;
}

static const char *describe_transport(const judgement_t *judgement, const ferry_link_t *link)
{
    return ferry_format(judgement->arena, "UCX chose TCP %s, although both have RDMA",
                        between(judgement, link));
}

#define FABRIC_FIX                                                                                 \
    "Put the ports on one fabric, with the same link layer, partition key and RoCE subnet "        \
    "(ibstat, show_gids), and name them in UCX_NET_DEVICES"

static const rule_t rules[] = {
    {FERRY_NOTICE_DATA_WRONG, grade_data, describe_data, "corrupt data",
     "Drain the node. Test its memory, and replace its card or the card's firmware",
     "Drain these nodes. Test their memory and cards, and read the error counters of the ports "
     "between them (ibqueryerrors, ethtool -S)"},
    {FERRY_NOTICE_LINK_FAILED, grade_delivery, describe_delivery, "fail",
     "Check the node's cable, port (ibstat, ip link), firewall and MTU, and name only connected "
     "devices in UCX_NET_DEVICES",
     "Check the route, firewall and MTU on the way, and name only connected devices in "
     "UCX_NET_DEVICES"},
    {FERRY_NOTICE_TCP_FALLBACK, grade_transport, describe_transport, "fall back to TCP", FABRIC_FIX,
     FABRIC_FIX},
    {FERRY_NOTICE_LINK_SLOW, grade_speed, describe_speed, "are slow",
     "Check the rate of the node's port (ibstat, ethtool), its cable, its card's PCIe width "
     "(lspci -vv) and any traffic shaping (tc qdisc)",
     "Check the rates and error counters of both ports and of the switches between them "
     "(iblinkinfo, ibqueryerrors, ethtool), and any traffic shaping (tc qdisc)"}};

typedef struct tally {
    size_t links;
    size_t bad; /* or unconfirmed */
    size_t confirmed;
    bool is_unlisted; /* has a bad link that no finding names */
} tally_t;

static bool is_at_fault(const tally_t *node)
{
    return node->confirmed > 0 && ferry_node_is_at_fault(node->bad, node->links);
}

static tally_t *tally_nodes(const judgement_t *judgement, const rule_t *rule)
{
    tally_t *nodes =
        ferry_arena_calloc(judgement->arena, judgement->cluster->node_count, sizeof(*nodes));
    ferry_for_each_link(link, judgement->cluster)
    {
        grade_t grade = ferry_link_is_local(link) ? NOT_JUDGED : rule->grade(judgement, link);
        ferry_for_each (node, link->nodes, 2) {
            nodes[*node].links += grade != NOT_JUDGED;
            nodes[*node].bad += grade >= UNCONFIRMED;
            nodes[*node].confirmed += grade == BAD;
        }
    }
    return nodes;
}

static void report_nodes(const judgement_t *judgement, const rule_t *rule, const tally_t *nodes)
{
    ferry_names_t names = {0};
    for (size_t i = 0; i < judgement->cluster->node_count; i++) {
        if (is_at_fault(&nodes[i])) {
            ferry_names_append(judgement->arena, &names, judgement->cluster->nodes[i].name);
        }
    }
    ferry_for_each_link(link, judgement->cluster)
    {
        if ((is_at_fault(&nodes[link->nodes[0]]) || is_at_fault(&nodes[link->nodes[1]])) &&
            rule->grade(judgement, link) == BAD) {
            ferry_findings_add(judgement->findings, rule->code, names,
                               ferry_format(judgement->arena,
                                            "The links of %s %s. For example, %s.",
                                            ferry_names_prose(judgement->arena, &names),
                                            rule->predicate, rule->describe(judgement, link)),
                               rule->fix_for_nodes);
            return;
        }
    }
}

static void report_link(const judgement_t *judgement, const rule_t *rule, const ferry_link_t *link)
{
    ferry_names_t names = {0};
    ferry_names_add(judgement->arena, &names, name_at(judgement, link, 0));
    ferry_names_add(judgement->arena, &names, name_at(judgement, link, 1));
    ferry_findings_add(
        judgement->findings, rule->code, names,
        ferry_format(judgement->arena, "On one link, %s.", rule->describe(judgement, link)),
        rule->fix_for_link);
}

static void report_other_links(const judgement_t *judgement, const rule_t *rule, tally_t *nodes)
{
    size_t listed = 0, unlisted = 0;
    ferry_for_each_link(link, judgement->cluster)
    {
        tally_t *first = &nodes[link->nodes[0]], *second = &nodes[link->nodes[1]];
        grade_t grade =
            is_at_fault(first) || is_at_fault(second) ? NOT_JUDGED : rule->grade(judgement, link);
        if (grade == BAD && listed < MAX_LINKS_LISTED) {
            report_link(judgement, rule, link);
            listed++;
        } else if (grade >= UNCONFIRMED) {
            first->is_unlisted = second->is_unlisted = true;
            unlisted++;
        }
    }
    /* Suspects beyond those measured again are believed only if these were confirmed. */
    size_t confirmed = listed;
    ferry_names_t names = {0};
    for (size_t i = 0; i < judgement->cluster->node_count; i++) {
        confirmed += nodes[i].confirmed;
        if (nodes[i].is_unlisted) {
            ferry_names_append(judgement->arena, &names, judgement->cluster->nodes[i].name);
        }
    }
    if (unlisted > 0 && confirmed > 0) {
        ferry_findings_add(
            judgement->findings, rule->code, names,
            ferry_format(judgement->arena, "More links (%zu) seem to be like that, among %s.",
                         unlisted, ferry_names_prose(judgement->arena, &names)),
            "Look for a switch that these nodes share, and check them again by themselves; --json "
            "lists every link");
    }
}

void ferry_judge_links(ferry_findings_t *findings, const ferry_cluster_t *cluster)
{
    judgement_t judgement = {findings, ferry_verdict_arena(findings->verdict), cluster,
                             ferry_typical(cluster)};
    ferry_for_each (rule, rules, FERRY_COUNT(rules)) {
        tally_t *nodes = tally_nodes(&judgement, rule);
        report_nodes(&judgement, rule, nodes);
        report_other_links(&judgement, rule, nodes);
    }
}
