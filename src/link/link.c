#include "link/link.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "link/am.h"
#include "link/backlog.h"
#include "link/bulk.h"
#include "link/flight.h"
#include "link/privacy.h"
#include "link/resources.h"
#include "link/ring_lane.h"
#include "link/shutdown.h"

#define SPINS_BEFORE_YIELD 64
/* For a process that moved to a core with another count meanwhile. */
#define MOST_CYCLES_PER_US 10000

ferry_link_t ferry_link;

static ucs_status_t open_context(const ferry_link_setup_t *setup, const char **step)
{
    ucp_params_t params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS |
                      UCP_PARAM_FIELD_ESTIMATED_NUM_PPN,
        .features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64,
        .estimated_num_eps = setup->job_size,
        .estimated_num_ppn = setup->ranks_on_node};
    *step = "ucp_init";
    ucs_status_t status = ucp_init(&params, setup->config, &ferry_link.context);
    if (status != UCS_OK) {
        ferry_link.context = NULL;
        return status;
    }
    ferry_link.resources = ferry_resources_of_context(ferry_link.context);
    if (ferry_link.resources == NULL ||
        !ferry_resources_abilities(ferry_link.context, &ferry_link.abilities)) {
        return UCS_ERR_NO_MEMORY;
    }
    /* UCX aborts when it is asked about a worker that has no transport for active messages. */
    bool has_messages =
        (ferry_link.abilities & (FERRY_CAN_SHARE_MEMORY | FERRY_CAN_RDMA | FERRY_CAN_TCP)) ||
        strstr(ferry_link.resources, "self/") != NULL;
    return has_messages ? UCS_OK : UCS_ERR_NO_DEVICE;
}

static ucs_status_t open_worker(const char **step)
{
    /* The link's lock serialises threads, so a UCX without thread support serves too. Leftover
     * requests are reported in MPI's terms, not UCX's. */
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE |
                                                UCP_WORKER_PARAM_FIELD_FLAGS,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED,
                                  .flags = UCP_WORKER_FLAG_IGNORE_REQUEST_LEAK};
    *step = "ucp_worker_create";
    ucs_status_t status = ucp_worker_create(ferry_link.context, &params, &ferry_link.worker);
    if (status != UCS_OK) {
        ferry_link.worker = NULL;
        return status;
    }
    ferry_keep_segments_private(NULL);
    *step = "ucp_worker_set_am_recv_handler";
    return ferry_am_listen();
}

/* Starting UCX takes long enough to learn the counter's rate. */
static void measure_cycles(int64_t start_ns, uint64_t start_cycles)
{
    uint64_t us = (uint64_t)(ferry_fine_ns() - start_ns) / 1000 + 1;
    uint64_t rate = (ferry_cycles() - start_cycles) / us + 1;
    ferry_link.cycles_per_us = FERRY_MIN(rate, (uint64_t)MOST_CYCLES_PER_US);
}

ucs_status_t ferry_link_open(const ferry_link_setup_t *setup, const char **failed_step)
{
    ferry_link = (ferry_link_t){.threaded = setup->threaded,
                                .name = setup->name,
                                .host = setup->host,
                                .settings = ferry_link.settings,
                                .job_size = setup->job_size};
    ucs_list_head_init(&ferry_link.deferred);
    ucs_list_head_init(&ferry_link.backlogged);
    ucs_list_head_init(&ferry_link.inlets);
    ucs_list_head_init(&ferry_link.peers);
    ucs_list_head_init(&ferry_link.chores);
    ucs_list_head_init(&ferry_link.observers);
    ferry_backlog_init();
    ferry_flights_init();
    ferry_ring_lane_init();
    ferry_shutdown_init();

    int64_t start_ns = ferry_fine_ns();
    uint64_t start_cycles = ferry_cycles();
    *failed_step = "malloc";
    ucs_status_t status = ferry_peers_init();
    if (status == UCS_OK) {
        status = ferry_bulk_init();
    }
    if (status == UCS_OK) {
        status = open_context(setup, failed_step);
    }
    if (status == UCS_OK) {
        status = open_worker(failed_step);
    }
    measure_cycles(start_ns, start_cycles);
    if (status != UCS_OK) {
        ferry_link_close();
    }
    return status;
}

void ferry_link_close(void)
{
    ferry_link.finalizing = true;
    ferry_link.muted = true;
    ferry_observer_t *observer;
    ucs_list_for_each (observer, &ferry_link.observers, in_observers) {
        if (observer->closing != NULL) {
            observer->closing();
        }
    }
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &ferry_link.peers, in_peers) {
        ferry_flights_fail(peer, UCS_ERR_CANCELED);
        ferry_am_forget_early(peer);
        ferry_ring_lane_release(peer);
    }
    if (ferry_link.worker != NULL) {
        ucp_worker_destroy(ferry_link.worker);
        ferry_link.worker = NULL;
    }
    if (ferry_link.context != NULL) {
        ucp_cleanup(ferry_link.context);
        ferry_link.context = NULL;
    }
    free(ferry_link.resources);
    ferry_link.resources = NULL;
    ferry_bulk_cleanup();
    ferry_peers_cleanup();
    ferry_flights_cleanup();
    ferry_backlog_cleanup();
}

void ferry_lock_contended(void)
{
    for (unsigned spins = 1;; spins++) {
        if (!atomic_load_explicit(&ferry_link.locked, memory_order_relaxed) && ferry_try_enter()) {
            return;
        }
        ferry_cpu_pause();
        if (spins % SPINS_BEFORE_YIELD == 0) {
            sched_yield();
        }
    }
}

static void unlock(void)
{
    atomic_store_explicit(&ferry_link.locked, false, memory_order_release);
}

void ferry_leave_with_deferred(void)
{
    /* Taking the whole list keeps the stack flat when the work comes back into ferry. */
    UCS_LIST_HEAD(work);
    ucs_list_splice_tail(&work, &ferry_link.deferred);
    ucs_list_head_init(&ferry_link.deferred);
    unlock();

    ferry_deferred_t *deferred;
    ferry_deferred_t *next;
    ucs_list_for_each_safe (deferred, next, &work, in_deferred) {
        deferred->run(deferred);
    }
}
