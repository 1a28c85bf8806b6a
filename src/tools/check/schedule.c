/* A round-robin tournament. With an odd number of seats, two nodes meet in the round whose number
 * is half their sum, modulo the seats. That leaves one node over, which rests, or meets the last
 * node if there is an even number of them. */
#include "tools/check/cluster.h"

static void add_link(ferry_arena_t *arena, ferry_cluster_t *cluster, uint32_t round, uint32_t first,
                     uint32_t second)
{
    cluster->links =
        ferry_arena_grow(arena, cluster->links, cluster->link_count, sizeof(ferry_link_t));
    cluster->links[cluster->link_count++] =
        (ferry_link_t){.nodes = {first, second}, .round = round};
}

void ferry_schedule(ferry_arena_t *arena, ferry_cluster_t *cluster, uint32_t max_rounds)
{
    uint32_t count = cluster->node_count;
    uint32_t seats = count - (count % 2 == 0);
    uint32_t rounds = count > 1 ? FERRY_MIN(seats, max_rounds) : 0;
    cluster->is_sampled = count > 1 && rounds < seats;
    for (uint32_t round = 0; round < rounds; round++) {
        /* A sample spreads each node's partners over the cluster, and so over its switches. */
        uint32_t over = (uint64_t)round * seats / rounds;
        for (uint32_t node = 0; node < seats; node++) {
            uint32_t partner = node == over ? seats : (2 * over + seats - node) % seats;
            if (node < partner && partner < count) {
                add_link(arena, cluster, round, node, partner);
            }
        }
    }
    for (uint32_t node = 0; node < count; node++) {
        if (cluster->nodes[node].last_rank != cluster->nodes[node].first_rank) {
            add_link(arena, cluster, rounds, node, node);
        }
    }
}
