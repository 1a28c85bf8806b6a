#include "core/worker.h"

#include <sched.h>

#include "core/log.h"
#include "core/peer.h"

#define SPINS_BEFORE_YIELD 64

bool ferry_worker_init(ferry_worker_t *worker, const ferry_worker_params_t *params)
{
    *worker = (ferry_worker_t){.threaded = params->threaded,
                               .shares_cores = params->shares_cores,
                               .name = params->name,
                               .job_size = params->job_size,
                               .ranks_on_node = params->ranks_on_node,
                               .host = params->host,
                               .config = *params->config,
                               .peer_size = sizeof(ferry_peer_t)};
    ucs_list_head_init(&worker->deferred);
    ucs_list_head_init(&worker->local_progress);
    ucs_list_head_init(&worker->network_progress);
    ucs_list_head_init(&worker->scheduled);
    ucs_list_head_init(&worker->observers);
    ucs_list_head_init(&worker->pools);
    ucs_list_head_init(&worker->peers);
    ucs_list_head_init(&worker->ifaces);
    ferry_log_open(params->host, params->name);
    return ferry_peers_init(worker);
}

void ferry_worker_cleanup(ferry_worker_t *worker)
{
    ferry_peers_cleanup(worker);
}

void ferry_worker_lock_contended(ferry_worker_t *worker)
{
    for (unsigned spins = 1;; spins++) {
        if (!atomic_load_explicit(&worker->locked, memory_order_relaxed) &&
            ferry_worker_trylock(worker)) {
            return;
        }
        ferry_cpu_pause();
        if (spins % SPINS_BEFORE_YIELD == 0) {
            sched_yield();
        }
    }
}

void ferry_worker_unlock_with_deferred(ferry_worker_t *worker)
{
    /* Taking the whole list keeps the stack flat when the work comes back into ferry. */
    UCS_LIST_HEAD(work);
    ucs_list_splice_tail(&work, &worker->deferred);
    ucs_list_head_init(&worker->deferred);
    atomic_store_explicit(&worker->locked, false, memory_order_release);

    ferry_deferred_t *deferred;
    ferry_deferred_t *next;
    ucs_list_for_each_safe (deferred, next, &work, in_deferred) {
        deferred->run(deferred);
    }
}
