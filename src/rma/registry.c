#include "rma/registry.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "rma/bulk.h"
#include "rma/epoch.h"
#include "rma/host.h"
#include "rma/lock_queue.h"
#include "rma/neighbour.h"
#include "rma/nic.h"
#include "rma/origin.h"
#include "rma/serve.h"
#include "rma/wire.h"

/* How long MPI_Finalize waits for other ranks before we suspect that they wait for our lock. */
#define TICKS_BEFORE_UNLOCKING 5

ferry_rma_t ferry_rma;

static unsigned finalizing_ticks;

int ferry_refuse(const ferry_window_t *window, int error, const char *format, ...)
{
    if (ferry_host_errors_are_fatal(window)) {
        char text[512];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(text, sizeof(text), format, arguments);
        va_end(arguments);
        ferry_log("window %s: %s", ferry_host_window_label(window).text, text);
    }
    return error;
}

void ferry_registry_add(ferry_window_t *window)
{
    uint32_t id = ferry_rma.first_free_id;
    while (id < ferry_rma.id_count && ferry_rma.by_id[id] != NULL) {
        id++;
    }
    if (id == ferry_rma.id_count) {
        ferry_rma.id_count = 2 * id + 1;
        ferry_rma.by_id = ferry_require_memory(
            reallocarray(ferry_rma.by_id, ferry_rma.id_count, sizeof(window)), "a window");
        memset(&ferry_rma.by_id[id], 0, (ferry_rma.id_count - id) * sizeof(window));
    }
    ferry_rma.by_id[id] = window;
    ferry_rma.first_free_id = id + 1;
    window->id = id;
    ucs_list_add_tail(&ferry_rma.windows, &window->in_windows);
}

void ferry_registry_remove(ferry_window_t *window)
{
    ferry_rma.by_id[window->id] = NULL;
    ferry_rma.first_free_id = FERRY_MIN(ferry_rma.first_free_id, window->id);
    ucs_list_del(&window->in_windows);
    ferry_lock_queue_forget(window);
}

static bool is_locked(const ferry_window_t *window)
{
    ferry_epoch_t epoch = ferry_window_epoch(window);
    return epoch == FERRY_EPOCH_LOCKS || epoch == FERRY_EPOCH_LOCK_ALL;
}

void ferry_registry_report_open_lock(const ferry_window_t *window)
{
    static bool said;
    if (said || !is_locked(window)) {
        return;
    }
    said = true;
    int rank = 0;
    while (rank < window->rank_count - 1 && window->targets[rank].lock == FERRY_UNLOCKED) {
        rank++;
    }
    char whom[32] = "every rank";
    bool on_all = ferry_window_epoch(window) == FERRY_EPOCH_LOCK_ALL;
    if (!on_all) {
        snprintf(whom, sizeof(whom), "rank %d", rank);
    }
    ferry_log("MPI_Finalize was called while window %s still holds a lock on %s, so its last "
              "operations may be lost. Call %s and MPI_Win_free first.",
              ferry_host_window_label(window).text, whom,
              on_all ? "MPI_Win_unlock_all" : "MPI_Win_unlock");
}

static void unlock_everything(ferry_deferred_t *deferred)
{
    (void)deferred;
    ferry_window_t *window;
    ucs_list_for_each (window, &ferry_rma.windows, in_windows) {
        if (is_locked(window)) {
            ferry_registry_report_open_lock(window);
            ferry_unlock_abandoned(window);
        }
    }
}

static void on_tick(ferry_worker_t *worker)
{
    (void)worker;
    static ferry_deferred_t unlocking;
    if (ferry_host_is_finalizing() && ++finalizing_ticks == TICKS_BEFORE_UNLOCKING) {
        ferry_worker_defer(&ferry_ompi_worker, &unlocking, unlock_everything);
    }
    ferry_lock_queues_tick();
    ferry_neighbours_tick();
}

static void on_peer_failed(ferry_peer_t *peer)
{
    ferry_wire_forget(peer);
    ferry_window_t *window;
    ucs_list_for_each (window, &ferry_rma.windows, in_windows) {
        for (int rank = 0; rank < window->rank_count; rank++) {
            ferry_name_t name = ferry_host_member(window, rank);
            if (ferry_same_name(name, peer->name)) {
                window->broken = true;
                window->targets[rank].peer = peer;
                ferry_target_write_off(&window->targets[rank]);
                ferry_lock_queue_serve(window);
            }
        }
    }
}

static void on_closing(ferry_worker_t *worker)
{
    (void)worker;
    ferry_window_t *window;
    ucs_list_for_each (window, &ferry_rma.abandoned, in_windows) {
        ferry_nic_release(window);
    }
}

static ferry_observer_t observer = {
    .peer_failed = on_peer_failed, .tick = on_tick, .closing = on_closing};

void ferry_rma_open(void)
{
    ferry_worker_lock(&ferry_ompi_worker);
    ferry_rma = (ferry_rma_t){.settings = ferry_rma.settings};
    finalizing_ticks = 0;
    ferry_pool_init(&ferry_rma.pendings, &ferry_ompi_worker.pools, sizeof(ferry_pending_t), NULL,
                    NULL);
    ucs_list_head_init(&ferry_rma.windows);
    ucs_list_head_init(&ferry_rma.queued);
    ucs_list_head_init(&ferry_rma.logging);
    ucs_list_head_init(&ferry_rma.abandoned);
    ferry_ompi_worker.handlers[FERRY_FRAME_PIECE] = ferry_serve_piece;
    ferry_ompi_worker.handlers[FERRY_FRAME_NOTE] = ferry_serve_note;
    ferry_ompi_worker.handlers[FERRY_FRAME_REPLY] = ferry_origin_on_reply;
    ferry_rma_bulk_listen();
    ucs_list_add_tail(&ferry_ompi_worker.observers, &observer.in_observers);
    ferry_worker_unlock(&ferry_ompi_worker);
}

static void ignore_parcel(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)header, (void)data, (void)length;
    peer->sink = NULL;
}

/* Pieces and notes are still answered: their senders may be unlocking an abandoned window. */
void ferry_rma_close(void)
{
    ferry_worker_lock(&ferry_ompi_worker);
    ferry_ompi_worker.handlers[FERRY_FRAME_REPLY] = ignore_parcel;
    ferry_wire_forget(NULL);
    free(ferry_rma.by_id);
    ferry_rma.by_id = NULL;
    ferry_rma.id_count = 0;
    if (ucs_list_is_empty(&ferry_rma.abandoned)) {
        ferry_pool_cleanup(&ferry_rma.pendings);
    } else {
        ferry_pool_abandon(&ferry_rma.pendings);
    }
    ferry_worker_unlock(&ferry_ompi_worker);
}
