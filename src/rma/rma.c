#include "rma/rma.h"

#include <stdio.h>
#include <stdlib.h>

#include "rma/epoch.h"
#include "rma/request.h"

/* How long MPI_Finalize waits for other ranks before we suspect that they wait for our lock. */
#define TICKS_BEFORE_UNLOCKING 5

void ferry_rma_add_window(ferry_window_t *window)
{
    ferry_rma_t *rma = window->rma;
    uint32_t id = rma->first_free_id;
    while (id < rma->id_count && rma->by_id[id] != NULL) {
        id++;
    }
    if (id == rma->id_count) {
        rma->id_count = 2 * id + 1;
        rma->by_id = ferry_require_memory(reallocarray(rma->by_id, rma->id_count, sizeof(window)),
                                          "a window");
        memset(&rma->by_id[id], 0, (rma->id_count - id) * sizeof(window));
    }
    rma->by_id[id] = window;
    rma->first_free_id = id + 1;
    window->id = id;
    ucs_list_add_tail(&rma->windows, &window->in_windows);
}

void ferry_rma_remove_window(ferry_window_t *window)
{
    ferry_rma_t *rma = window->rma;
    rma->by_id[window->id] = NULL;
    rma->first_free_id = FERRY_MIN(rma->first_free_id, window->id);
    ucs_list_del(&window->in_windows);
}

void ferry_rma_report_open_lock(const ferry_window_t *window)
{
    if (window->rma->reported_open_lock || !ferry_window_is_locked(window)) {
        return;
    }
    window->rma->reported_open_lock = true;
    int rank = 0;
    const ferry_target_t *target;
    ucs_list_for_each (target, &window->targets, in_targets) {
        if (target->lock != FERRY_UNLOCKED) {
            rank = target->rank;
            break;
        }
    }
    char whom[32] = "every rank";
    bool on_all = ferry_window_epoch(window) == FERRY_EPOCH_LOCK_ALL;
    if (!on_all) {
        snprintf(whom, sizeof(whom), "rank %d", rank);
    }
    ferry_log("MPI_Finalize was called while window %s still holds a lock on %s, so its last "
              "operations may be lost. Call %s and MPI_Win_free first.",
              ferry_window_label(window).text, whom,
              on_all ? "MPI_Win_unlock_all" : "MPI_Win_unlock");
}

static void unlock_everything(ferry_deferred_t *deferred)
{
    ferry_rma_t *rma = ucs_container_of(deferred, ferry_rma_t, unlocking);
    ferry_window_t *window;
    ucs_list_for_each (window, &rma->windows, in_windows) {
        if (ferry_window_is_locked(window)) {
            ferry_rma_report_open_lock(window);
            ferry_window_release_locks(window, "MPI_Finalize");
        }
    }
}

static void on_tick(ferry_worker_t *worker)
{
    ferry_rma_t *rma = worker->rma;
    if (worker->program_has_ended && ++rma->finalizing_ticks == TICKS_BEFORE_UNLOCKING) {
        ferry_worker_defer(worker, &rma->unlocking, unlock_everything);
    }
    for (unsigned i = 0; i < rma->backend_count; i++) {
        if (rma->host->backends[i]->tick != NULL) {
            rma->host->backends[i]->tick(rma);
        }
    }
}

static bool arm(ferry_worker_t *worker)
{
    ferry_rma_t *rma = worker->rma;
    for (unsigned i = 0; i < rma->backend_count; i++) {
        if (rma->host->backends[i]->arm != NULL) {
            rma->host->backends[i]->arm(rma);
        }
    }
    return true;
}

static void on_peer_failed(ferry_peer_t *peer)
{
    ferry_rma_t *rma = peer->worker->rma;
    ferry_window_t *window;
    ucs_list_for_each (window, &rma->windows, in_windows) {
        for (int rank = 0; rank < window->rank_count; rank++) {
            if (ferry_same_name(rma->host->name_of_rank(window, rank), peer->name)) {
                /* A neighbour can hold a lock without a message, and fails only by ending. */
                window->has_failed |= ferry_peer_is_used(peer) || peer->shares_memory;
                ferry_target_t *target = ferry_window_find(window, rank);
                if (target != NULL) {
                    target->peer = peer;
                    ferry_target_fail_requests(target);
                }
            }
        }
    }
    for (unsigned i = 0; i < rma->backend_count; i++) {
        if (rma->host->backends[i]->peer_failed != NULL) {
            rma->host->backends[i]->peer_failed(rma, peer);
        }
    }
}

static bool is_under_way(ferry_worker_t *worker)
{
    return worker->rma->needs_helper && worker->rma->polled_windows > 0;
}

static void on_closing(ferry_worker_t *worker)
{
    ferry_rma_t *rma = worker->rma;
    for (unsigned i = 0; i < rma->backend_count; i++) {
        if (rma->host->backends[i]->cleanup != NULL) {
            rma->host->backends[i]->cleanup(rma);
        }
        free(rma->contexts[i]);
        rma->contexts[i] = NULL;
    }
    rma->backend_count = 0;
}

void ferry_rma_open(ferry_rma_t *rma, ferry_worker_t *worker, const ferry_rma_host_t *host,
                    const ferry_rma_settings_t *settings)
{
    *rma = (ferry_rma_t){.worker = worker,
                         .host = host,
                         .settings = *settings,
                         .observer = {.peer_failed = on_peer_failed,
                                      .tick = on_tick,
                                      .closing = on_closing,
                                      .is_under_way = is_under_way,
                                      .arm = arm}};
    ucs_list_head_init(&rma->windows);
    ucs_list_head_init(&rma->referenced);
    ferry_worker_lock(worker);
    worker->rma = rma;
    ferry_pool_init(&rma->requests, &worker->pools, sizeof(ferry_rma_request_t), NULL, NULL);
    for (unsigned i = 0; host->backends[i] != NULL; i++, rma->backend_count++) {
        rma->contexts[i] = ferry_require_memory(calloc(1, host->backends[i]->context_size),
                                                "one-sided communication");
        if (host->backends[i]->open != NULL) {
            host->backends[i]->open(rma);
        }
    }
    ucs_list_add_tail(&worker->observers, &rma->observer.in_observers);
    ferry_worker_unlock(worker);
}

void ferry_rma_close(ferry_rma_t *rma)
{
    ferry_worker_lock(rma->worker);
    rma->is_closed = true;
    free(rma->by_id);
    rma->by_id = NULL;
    rma->id_count = 0;
    if (ucs_list_is_empty(&rma->referenced)) {
        ferry_pool_cleanup(&rma->requests);
    } else {
        ferry_pool_abandon(&rma->requests);
    }
    ferry_worker_unlock(rma->worker);
}
