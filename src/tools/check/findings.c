#include "tools/check/findings.h"

void ferry_findings_add(ferry_findings_t *findings, ferry_code_t code, ferry_names_t nodes,
                        const char *message, const char *fix)
{
    size_t index = findings->verdict->notice_count;
    ferry_notify(findings->verdict, code, fix, "%s", message);
    if (findings->verdict->notice_count > index) { /* it is not silenced */
        findings->nodes = ferry_arena_grow(ferry_verdict_arena(findings->verdict), findings->nodes,
                                           index, sizeof(nodes));
        findings->nodes[index] = nodes;
    }
}

ferry_findings_t ferry_judge_cluster(const ferry_cluster_t *cluster, const char *silence)
{
    ferry_findings_t findings = {.verdict = ferry_verdict_new(silence)};
    ferry_judge_links(&findings, cluster);
    ferry_judge_nodes(&findings, cluster);
    return findings;
}
