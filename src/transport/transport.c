#include "transport/transport.h"

#include <stdlib.h>

#include "core/log.h"
#include "transport/connect.h"
#include "transport/pending.h"
#include "transport/shutdown.h"

/* For a process that moved to a core with another count meanwhile. */
#define MOST_CYCLES_PER_US 10000

ferry_ep_t *ferry_ep_new(ferry_iface_t *iface, ferry_peer_t *peer)
{
    ferry_ep_t *ep = ferry_require_memory(calloc(1, iface->ops->ep_size), "a new peer");
    *ep = (ferry_ep_t){.kind = iface->ops->kind, .ops = iface->ops, .iface = iface, .peer = peer};
    return ep;
}

void ferry_ep_set_limits(ferry_ep_t *ep, size_t max_fragment, size_t eager_limit)
{
    ep->max_fragment = ep->max_fragment_after_envelope = max_fragment;
    ep->eager_limit = ep->blocking_eager_limit = eager_limit;
    ep->single_copy_above = ep->exchange_copy_above = SIZE_MAX;
}

static void on_peer_created(ferry_peer_t *peer)
{
    ferry_callback_init(&peer->flush, ferry_pending_progress);
    ferry_callback_init(&peer->disconnect, ferry_peer_progress_disconnect);
    ferry_iface_t *iface;
    ucs_list_for_each (iface, &peer->worker->ifaces, in_ifaces) {
        if (peer->base == NULL && iface->ops->create_ep != NULL) {
            peer->ep = peer->base = iface->ops->create_ep(iface, peer);
        }
    }
}

static void on_fragment(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)header;
    if (peer->sink != NULL) {
        peer->sink->take(peer->sink, data, length);
    }
}

static ucs_status_t open_iface(ferry_worker_t *worker, const ferry_transport_entry_t *transport,
                               const char **failed_step)
{
    ferry_iface_t *iface = calloc(1, transport->ops->iface_size);
    if (iface == NULL) {
        *failed_step = "malloc";
        return UCS_ERR_NO_MEMORY;
    }
    *iface = (ferry_iface_t){.ops = transport->ops, .worker = worker};
    ucs_list_add_tail(&worker->ifaces, &iface->in_ifaces);
    return iface->ops->open == NULL ? UCS_OK
                                    : iface->ops->open(iface, transport->config, failed_step);
}

ucs_status_t ferry_transports_open(ferry_worker_t *worker,
                                   const ferry_transport_entry_t *transports,
                                   const char **failed_step)
{
    ferry_pool_init(&worker->pending_sends, &worker->pools, sizeof(ferry_pending_send_t), NULL,
                    NULL);
    worker->transport_observer.peer_created = on_peer_created;
    ucs_list_add_head(&worker->observers, &worker->transport_observer.in_observers);
    worker->handlers[FERRY_AM_FRAGMENT] = on_fragment;
    ferry_shutdown_init(worker);

    /* Starting UCX takes long enough to learn the rate of the cycle counter. */
    int64_t start_ns = ferry_fine_ns();
    uint64_t start_cycles = ferry_cycles();
    ucs_status_t status = UCS_OK;
    for (; transports->ops != NULL && status == UCS_OK; transports++) {
        status = open_iface(worker, transports, failed_step);
    }
    uint64_t us = (uint64_t)(ferry_fine_ns() - start_ns) / 1000 + 1;
    worker->cycles_per_us =
        FERRY_MIN((ferry_cycles() - start_cycles) / us + 1, (uint64_t)MOST_CYCLES_PER_US);
    return status;
}

void ferry_transports_close(ferry_worker_t *worker)
{
    worker->finalizing = true;
    worker->endpoints_closed = true;
    FERRY_NOTIFY(worker, closing, worker);
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &worker->peers, in_peers) {
        ferry_peer_purge(peer, UCS_ERR_CANCELED);
    }
    ferry_iface_t *iface;
    for (ucs_list_link_t *link = worker->ifaces.prev; link != &worker->ifaces; link = link->prev) {
        iface = ucs_container_of(link, ferry_iface_t, in_ifaces);
        if (iface->ops->close != NULL) {
            iface->ops->close(iface);
        }
    }
    ferry_iface_t *next;
    ucs_list_for_each_safe (iface, next, &worker->ifaces, in_ifaces) {
        free(iface);
    }
    ucs_list_head_init(&worker->ifaces);
    ferry_pool_cleanup(&worker->pending_sends);
}

ferry_iface_t *ferry_iface_find(const ferry_worker_t *worker, const ferry_transport_ops_t *ops)
{
    ferry_iface_t *iface;
    ucs_list_for_each (iface, &worker->ifaces, in_ifaces) {
        if (iface->ops == ops) {
            return iface;
        }
    }
    return NULL;
}
