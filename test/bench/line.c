/* Two ranks pass one cache line to and fro. No small message can be faster, and the figure tells
 * whether the cores share a cache at this moment: a hypervisor may move them at any time. */
#include <math.h>
#include <sched.h>
#include <stdatomic.h>

#include "bench.h"

enum {
    BATCHES = 4,
    ROUND_TRIPS = 64
};

static atomic_ulong *line;
static unsigned long turn;

void line_start(void)
{
    cpu_set_t mine;
    if (sched_getaffinity(0, sizeof(mine), &mine) != 0) {
        die("cannot read this rank's binding: %m");
    }
    cpu_set_t common = mine;
    team_broadcast(&common, sizeof(common));
    CPU_AND(&common, &common, &mine);
    bool apart = team_mean(team_rank != 0 && CPU_COUNT(&common) != 0) == 0;
    team_broadcast(&apart, sizeof(apart));
    line = apart && team_size == 2 ? team_shared_word(WORD_LINE) : NULL;
    turn = (unsigned long)team_rank;
}

double line_latency(void)
{
    if (line == NULL) {
        return 0;
    }
    /* The best batch, because the first waits for the peer and any may be interrupted. */
    double best = INFINITY;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now();
        for (int i = 0; i < ROUND_TRIPS; i++) {
            /* Relaxed: the counter publishes nothing else. */
            while (atomic_load_explicit(line, memory_order_relaxed) != turn) {
            }
            atomic_store_explicit(line, turn + 1, memory_order_relaxed);
            turn += 2;
        }
        double took = now() - start;
        best = took < best ? took : best;
    }
    return best / (2 * ROUND_TRIPS);
}
