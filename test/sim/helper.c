/* The helper thread's work, done in the rank's own coroutine while its program computes. It polls
 * only when the real one would be woken, so a doorbell that is not rung leaves a rank stuck. */
#include "fake.h"

#define FIRST_NAP_NS (20 * SIM_US)
#define LAST_NAP_NS (50 * SIM_MS)

static void take_over(ferry_worker_t *worker)
{
    SIM_TRACE("its helper takes over");
    worker->is_shared = true;
    worker->is_helping = true;
    worker->helping_since_ms = ferry_coarse_ms();
}

static void hand_back(ferry_worker_t *worker)
{
    worker->is_helping = false;
    worker->is_shared = worker->threaded;
    FERRY_NOTIFY(worker, disarm, worker);
}

static bool has_ended(const void *end_ns)
{
    return sim.now_ns >= *(const uint64_t *)end_ns;
}

static void help(sim_rank_t *rank, uint64_t end_ns, bool (*is_done)(const void *argument),
                 const void *argument)
{
    ferry_worker_t *worker = &rank->worker;
    take_over(worker);
    uint64_t nap_ns = FIRST_NAP_NS;
    for (bool is_armed = false; !is_done(argument);) {
        if (!is_armed || sim_fake_has_work(rank) || !ucs_list_is_empty(&worker->scheduled)) {
            sim_step();
            if (ferry_worker_help(worker) > 0) {
                nap_ns = FIRST_NAP_NS;
                is_armed = false;
                continue;
            }
            is_armed = ferry_worker_arm(worker);
        }
        sim_sleep(FERRY_MIN(nap_ns, end_ns - FERRY_MIN(end_ns, sim.now_ns)));
        sim_step();
        nap_ns = FERRY_MIN(2 * nap_ns, LAST_NAP_NS);
    }
    hand_back(worker);
}

void sim_compute(uint64_t ns)
{
    SIM_TRACE("computes for %llu ns", (unsigned long long)ns);
    uint64_t end_ns = sim.now_ns + ns;
    sim_sleep(sim.settings.has_helper ? FERRY_MIN(ns, SIM_US * sim_magnitude(12)) : ns);
    if (!has_ended(&end_ns)) {
        help(sim.current, end_ns, has_ended, &end_ns);
    }
}

void sim_compute_until(sim_rank_t *rank, bool (*is_done)(const void *argument),
                       const void *argument)
{
    rank->call = "a computation that only its helper can end";
    help(rank, UINT64_MAX, is_done, argument);
}
