/* Which links are slow. No figure is good or bad in itself, so links are judged against each other.
 * Noise only ever adds time, so each counts with its best. */
#include "tools/check/cluster.h"

#include <stdlib.h>

/* More switches on the way add this much at most. */
#define SLACK_SECONDS 5e-6
/* For ranks that share their cores, and may wait out several time slices for each message. */
#define PREEMPTED_MARGIN 10.0
#define PREEMPTED_SLACK_SECONDS 50e-3

enum {
    MAX_SUSPECTS = 32,
    SUSPECTS_OF_A_SLOW_NODE = 2
};

static int ascending(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

double ferry_nth_lowest(double *values, size_t count, size_t n)
{
    qsort(values, count, sizeof(*values), ascending);
    return values[n];
}

static double better_bandwidth(const ferry_link_t *link)
{
    return FERRY_MAX(link->ends[0].bandwidth, link->ends[1].bandwidth);
}

bool ferry_link_is_comparable(const ferry_link_t *link, const ferry_typical_t *typical)
{
    return typical->link != NULL && !ferry_link_is_local(link) && ferry_link_works(link) &&
           ferry_link_is_rdma(link) == ferry_link_is_rdma(typical->link);
}

/* The better quartile, since one slow node among three has two of their three links. */
ferry_typical_t ferry_typical(const ferry_cluster_t *cluster)
{
    ferry_typical_t typical = {0};
    ferry_for_each_link(link, cluster)
    {
        if (!ferry_link_is_local(link) && ferry_link_works(link) &&
            (typical.link == NULL || ferry_link_is_rdma(link))) {
            typical.link = link;
        }
    }
    if (typical.link == NULL) {
        return typical;
    }
    double *latencies = ferry_must(calloc(2 * cluster->link_count, sizeof(double)));
    double *bandwidths = latencies + cluster->link_count;
    size_t count = 0;
    ferry_for_each_link(link, cluster)
    {
        if (ferry_link_is_comparable(link, &typical)) {
            latencies[count] = ferry_link_latency(link);
            bandwidths[count++] = better_bandwidth(link);
        }
    }
    typical.speed = (ferry_speed_t){ferry_nth_lowest(latencies, count, count / 4),
                                    ferry_nth_lowest(bandwidths, count, count - 1 - count / 4)};
    free(latencies);
    ferry_for_each_link(link, cluster)
    {
        if (ferry_link_is_comparable(link, &typical) &&
            better_bandwidth(link) == typical.speed.bandwidth) {
            typical.link = link;
        }
    }
    return typical;
}

/* How many times slower it is in its worst respect, if each message is forgiven `slack` seconds. */
static double slowdown(const ferry_link_t *link, ferry_speed_t usual, double slack)
{
    double worst = (ferry_link_latency(link) - slack) / usual.latency;
    ferry_for_each (end, link->ends, 2) {
        worst = FERRY_MAX(worst, usual.bandwidth * (1 / end->bandwidth - slack / end->timed_size));
    }
    return worst;
}

typedef struct suspect {
    double speed; /* first, for `ascending` */
    size_t index;
} suspect_t;

typedef struct tally {
    size_t links;
    size_t suspects;
    size_t picked;
} tally_t;

static bool has_enough(const tally_t *node)
{
    return node->picked >= SUSPECTS_OF_A_SLOW_NODE &&
           ferry_node_is_at_fault(node->suspects, node->links);
}

size_t *ferry_pick_suspects(ferry_arena_t *arena, ferry_cluster_t *cluster, size_t *count)
{
    ferry_typical_t typical = ferry_typical(cluster);
    suspect_t *suspects = ferry_arena_calloc(arena, cluster->link_count, sizeof(*suspects));
    tally_t *nodes = ferry_arena_calloc(arena, cluster->node_count, sizeof(*nodes));
    size_t suspect_count = 0;
    ferry_for_each_link(link, cluster)
    {
        bool is_suspect = ferry_link_is_comparable(link, &typical) &&
                          slowdown(link, typical.speed, SLACK_SECONDS) > cluster->margin;
        link->is_unconfirmed = is_suspect;
        ferry_for_each (node, link->nodes, 2) {
            nodes[*node].links += ferry_link_is_comparable(link, &typical);
            nodes[*node].suspects += is_suspect;
        }
        if (is_suspect) {
            suspects[suspect_count++] = (suspect_t){
                1 / slowdown(link, typical.speed, SLACK_SECONDS), link - cluster->links};
        }
    }
    qsort(suspects, suspect_count, sizeof(*suspects), ascending);
    size_t *picked = ferry_arena_calloc(arena, MAX_SUSPECTS, sizeof(*picked));
    *count = 0;
    for (size_t i = 0; i < suspect_count && *count < MAX_SUSPECTS; i++) {
        const uint32_t *ends = cluster->links[suspects[i].index].nodes;
        if (!has_enough(&nodes[ends[0]]) && !has_enough(&nodes[ends[1]])) {
            nodes[ends[0]].picked++;
            nodes[ends[1]].picked++;
            picked[(*count)++] = suspects[i].index;
            cluster->links[suspects[i].index].is_unconfirmed = false;
        }
    }
    return picked;
}

void ferry_link_add_repeat(ferry_link_t *link, const ferry_link_t *repeat)
{
    if (!ferry_link_works(link)) {
        return;
    }
    link->repeats++;
    link->preempted_repeats += ferry_link_was_preempted(repeat);
    for (size_t i = 0; i < 2; i++) {
        ferry_link_end_t *end = &link->ends[i];
        if (ferry_link_works(repeat)) {
            end->latency = FERRY_MIN(end->latency, repeat->ends[i].latency);
            if (repeat->ends[i].bandwidth > end->bandwidth) {
                end->bandwidth = repeat->ends[i].bandwidth;
                end->timed_size = repeat->ends[i].timed_size;
            }
        } else {
            *end = repeat->ends[i];
        }
    }
}

bool ferry_link_is_slow(const ferry_cluster_t *cluster, const ferry_link_t *link,
                        const ferry_typical_t *typical)
{
    if (link->repeats < FERRY_LINK_REPEATS || !ferry_link_is_comparable(link, typical)) {
        return false;
    }
    double latencies[FERRY_LINK_REPEATS], bandwidths[FERRY_LINK_REPEATS];
    size_t count = 0;
    ferry_for_each (reference, cluster->references, cluster->reference_count) {
        if (ferry_link_works(reference)) {
            latencies[count] = ferry_link_latency(reference);
            bandwidths[count++] = better_bandwidth(reference);
        }
    }
    ferry_speed_t usual = typical->speed;
    if (count > 0) {
        ferry_speed_t then = {ferry_nth_lowest(latencies, count, count / 2),
                              ferry_nth_lowest(bandwidths, count, count / 2)};
        usual = (ferry_speed_t){FERRY_MAX(usual.latency, then.latency),
                                FERRY_MIN(usual.bandwidth, then.bandwidth)};
    }
    return 2 * link->preempted_repeats > link->repeats
               ? slowdown(link, usual, PREEMPTED_SLACK_SECONDS) >
                     FERRY_MAX(cluster->margin, PREEMPTED_MARGIN)
               : slowdown(link, usual, SLACK_SECONDS) > cluster->margin;
}

const char *ferry_latency_text(ferry_arena_t *arena, double seconds)
{
    return seconds < 0.9995e-3 ? ferry_format(arena, "%.3g us", seconds * 1e6)
           : seconds < 0.9995  ? ferry_format(arena, "%.3g ms", seconds * 1e3)
                               : ferry_format(arena, "%.3g s", seconds);
}

const char *ferry_bandwidth_text(ferry_arena_t *arena, double bytes_per_second)
{
    return bytes_per_second < 0.9995e9 ? ferry_format(arena, "%.3g MB/s", bytes_per_second / 1e6)
                                       : ferry_format(arena, "%.3g GB/s", bytes_per_second / 1e9);
}
