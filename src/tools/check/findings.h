/* What is wrong with a cluster: notices, each with the nodes that it is about. */
#ifndef FERRY_TOOLS_CHECK_FINDINGS_H
#define FERRY_TOOLS_CHECK_FINDINGS_H

#include "select/notice.h"
#include "tools/check/cluster.h"

typedef struct ferry_findings {
    ferry_verdict_t *verdict; /* has the notices, and owns all */
    ferry_names_t *nodes;     /* for each notice */
} ferry_findings_t;

/* `silence` is the value of pml_ferry_silence, or NULL. */
ferry_findings_t ferry_judge_cluster(const ferry_cluster_t *cluster, const char *silence);
void ferry_findings_add(ferry_findings_t *findings, ferry_code_t code, ferry_names_t nodes,
                        const char *message, const char *fix);

/* The two halves of the judgement. */
void ferry_judge_links(ferry_findings_t *findings, const ferry_cluster_t *cluster);
void ferry_judge_nodes(ferry_findings_t *findings, const ferry_cluster_t *cluster);

/* ferry_names_add for a name that is known to be new, in constant time. */
static inline void ferry_names_append(ferry_arena_t *arena, ferry_names_t *names, const char *name)
{
    names->items = ferry_arena_grow(arena, names->items, names->count, sizeof(name));
    names->items[names->count++] = name;
}

#endif
