/* What ferry-check learns of a cluster. A *link* is the path between two nodes, as one rank on each
 * sees it. The schedule and the judgement are pure functions of what is here. */
#ifndef FERRY_TOOLS_CHECK_CLUSTER_H
#define FERRY_TOOLS_CHECK_CLUSTER_H

#include <ferry/select.h>

#include "select/text.h"

typedef enum ferry_fact_kind {
    FERRY_FACT_VERSION,
    FERRY_FACT_SETTING, /* a node without it has it unset */
    FERRY_FACT_DEVICE   /* a node without it is left out of the comparison */
} ferry_fact_kind_t;

/* Something that should be the same on all nodes. */
typedef struct ferry_fact {
    ferry_fact_kind_t kind;
    const char *name;
    const char *value;
} ferry_fact_t;

typedef struct ferry_node {
    const char *name;
    uint32_t first_rank; /* which stands for it */
    uint32_t last_rank;
    bool has_rdma; /* open, in ferry */
    bool has_osc;
    uint64_t memlock;
    ferry_fact_t *facts;
    size_t fact_count;
    ferry_notice_t *notices; /* of its own verdict */
    size_t notice_count;
} ferry_node_t;

typedef enum ferry_link_fault {
    FERRY_LINK_WORKS,
    FERRY_LINK_SILENT, /* a message did not arrive in time */
    FERRY_LINK_BROKEN, /* MPI returned an error */
    FERRY_LINK_CORRUPTS
} ferry_link_fault_t;

/* What one end of a link saw. Ranks exchange it as it is. */
typedef struct ferry_link_end {
    double latency;   /* half of the shortest round trip, in seconds */
    double bandwidth; /* of the fastest timed message that it sent, in bytes a second */
    uint32_t timed_size;
    uint32_t size;   /* of the message that met the fault */
    uint32_t offset; /* of the first wrong byte that it received */
    uint8_t fault;   /* a ferry_link_fault_t */
    bool is_rdma;
    bool was_preempted; /* its core had other work, so the times say little */
    char transports[65];
} ferry_link_end_t;

enum {
    FERRY_LINK_REPEATS = 3
};

typedef struct ferry_link {
    uint32_t nodes[2]; /* the same twice for two ranks of one node */
    uint32_t round;    /* in which no other link has either node */
    ferry_link_end_t ends[2];
    unsigned repeats; /* measurements after the first, each with the network to itself */
    unsigned preempted_repeats;
    bool is_unconfirmed; /* a suspect that was not measured again */
} ferry_link_t;

typedef struct ferry_cluster {
    ferry_node_t *nodes;
    size_t node_count;
    ferry_link_t *links; /* in the order of their rounds */
    size_t link_count;
    bool is_sampled;
    double margin; /* how many times slower than is typical a link may be */
    /* A typical link, measured between the repeats, shows whether all was slow at that time. */
    ferry_link_t references[FERRY_LINK_REPEATS];
    size_t reference_count;
} ferry_cluster_t;

#define ferry_for_each_node(node, cluster)                                                         \
    ferry_for_each (node, (cluster)->nodes, (cluster)->node_count)
#define ferry_for_each_link(link, cluster)                                                         \
    ferry_for_each (link, (cluster)->links, (cluster)->link_count)

static inline bool ferry_link_is_local(const ferry_link_t *link)
{
    return link->nodes[0] == link->nodes[1];
}

static inline bool ferry_link_works(const ferry_link_t *link)
{
    return link->ends[0].fault == FERRY_LINK_WORKS && link->ends[1].fault == FERRY_LINK_WORKS;
}

static inline bool ferry_link_is_rdma(const ferry_link_t *link)
{
    return link->ends[0].is_rdma && link->ends[1].is_rdma;
}

static inline bool ferry_link_was_preempted(const ferry_link_t *link)
{
    return link->ends[0].was_preempted || link->ends[1].was_preempted;
}

static inline double ferry_link_latency(const ferry_link_t *link)
{
    return FERRY_MIN(link->ends[0].latency, link->ends[1].latency);
}

/* schedule.c */

/* Makes the links: all pairs of nodes if `max_rounds` rounds hold them, and otherwise that many
 * partners for each node. One more round has a link within each node that has several ranks. */
void ferry_schedule(ferry_arena_t *arena, ferry_cluster_t *cluster, uint32_t max_rounds);

/* speed.c */

typedef struct ferry_speed {
    double latency;
    double bandwidth;
} ferry_speed_t;

typedef struct ferry_typical {
    ferry_speed_t speed;
    const ferry_link_t *link; /* one that has this bandwidth; NULL if no link works */
} ferry_typical_t;

/* Of the links between nodes, over RDMA if any is. */
ferry_typical_t ferry_typical(const ferry_cluster_t *cluster);
/* Whether it is of the typical link's kind. Others are not judged by their speed. */
bool ferry_link_is_comparable(const ferry_link_t *link, const ferry_typical_t *typical);
/* A suspect is slower than that by the margin. Returns the indices of those that are worth
 * measuring again, worst first, and marks the others. The repeats can improve on what is typical,
 * but that makes no suspect of a link that has had only one chance. */
size_t *ferry_pick_suspects(ferry_arena_t *arena, ferry_cluster_t *cluster, size_t *count);
/* Adds a later measurement. The link keeps its best figures, and any fault. */
void ferry_link_add_repeat(ferry_link_t *link, const ferry_link_t *repeat);
/* Whether the repeats have confirmed a suspect. */
bool ferry_link_is_slow(const ferry_cluster_t *cluster, const ferry_link_t *link,
                        const ferry_typical_t *typical);
/* Sorts the values. */
double ferry_nth_lowest(double *values, size_t count, size_t n);
const char *ferry_latency_text(ferry_arena_t *arena, double seconds);
const char *ferry_bandwidth_text(ferry_arena_t *arena, double bytes_per_second);

/* Of a node's links, so many are bad that the fault must be the node's. */
static inline bool ferry_node_is_at_fault(size_t bad_links, size_t links)
{
    return bad_links >= 2 && 10 * bad_links >= 9 * links;
}

#endif
