#include "core/worker.h"

#include <sched.h>

#include "core/helper.h"
#include "core/log.h"
#include "core/peer.h"

#define SPINS_BEFORE_YIELD 64

bool ferry_worker_init(ferry_worker_t *worker, const ferry_worker_params_t *params)
{
    *worker = (ferry_worker_t){.threaded = params->threaded,
                               .is_shared = params->threaded,
                               .network_fd = -1,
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

void ferry_worker_set_threaded(ferry_worker_t *worker)
{
    worker->is_shared = true;
    atomic_signal_fence(memory_order_seq_cst);
    worker->threaded = true;
}

static FERRY_NOINLINE void lock_contended(ferry_worker_t *worker)
{
    for (unsigned spins = 1; atomic_load_explicit(&worker->locked, memory_order_relaxed) ||
                             atomic_exchange_explicit(&worker->locked, true, memory_order_acquire);
         spins++) {
        ferry_cpu_pause();
        if (spins % SPINS_BEFORE_YIELD == 0) {
            /* Another thread's unlock may have cleared what tells the helper thread to let go. */
            atomic_store_explicit(&worker->is_entered, true, memory_order_relaxed);
            sched_yield();
        }
    }
}

bool ferry_worker_lock_shared(ferry_worker_t *worker, bool waits)
{
    if (atomic_exchange_explicit(&worker->locked, true, memory_order_acquire)) {
        if (!waits && worker->threaded) {
            return false;
        }
        lock_contended(worker);
    }
    if (FERRY_UNLIKELY(worker->is_helping || !worker->threaded)) {
        worker->is_shared = ferry_helper_on_lock(worker) || worker->threaded;
    }
    return true;
}

void ferry_worker_unlock_with_deferred(ferry_worker_t *worker)
{
    /* Taking the whole list keeps the stack flat when the work comes back into ferry. */
    UCS_LIST_HEAD(work);
    ucs_list_splice_tail(&work, &worker->deferred);
    ucs_list_head_init(&worker->deferred);
    ferry_worker_leave(worker);

    ferry_deferred_t *deferred;
    ferry_deferred_t *next;
    ucs_list_for_each_safe (deferred, next, &work, in_deferred) {
        deferred->run(deferred);
    }
}
