#include "transport/shm/setup.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "core/log.h"
#include "transport/control.h"
#include "transport/shm/distance.h"
#include "transport/shm/segment.h"

/* A ring may go to a busier peer once it has been idle this long. */
#define IDLE_TICKS 3
/* Messages until a peer that found the budget spent is considered again. */
#define RETRY_AFTER 256

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

typedef struct ferry_ring_key {
    uint64_t address;
    uint64_t data_size;
    char packed[];
} ring_key_t;

static ferry_shm_iface_t *iface_of(const ferry_worker_t *worker)
{
    return (ferry_shm_iface_t *)ferry_iface_find(worker, &ferry_shm_transport);
}

static void warn(ferry_shm_ep_t *ep, const char *why)
{
    ferry_shm_iface_t *iface = (ferry_shm_iface_t *)ep->super.iface;
    if (!iface->has_warned) {
        iface->has_warned = true;
        ferry_log("messages to or from %s take UCX's slower path, because %s. Check the space in "
                  "/dev/shm, the limits that `ipcs -l` shows and UCX_ALLOC_PRIO, or set "
                  "pml_ferry_ring=0.",
                  ferry_peer_label(ep->super.peer).text, why);
    }
}

/* One call now, rather than a page fault every 4 KiB of the first lap. Before Linux 5.14 it fails,
 * and the faults come as usual. */
static ferry_ring_end_t populate(void *ring, uint32_t data_size)
{
    madvise(ring, ferry_ring_footprint(data_size), MADV_POPULATE_WRITE);
    return (ferry_ring_end_t){.ring = ring, .data_size = data_size};
}

static void recall_idle_ring(ferry_shm_iface_t *iface)
{
    ferry_shm_ep_t *ep;
    ucs_list_for_each (ep, &iface->polled, in_polled) {
        /* A peer of another job may be gone already; it returns its ring with its FIN. */
        if (!ep->is_recalled && ep->idle_ticks >= IDLE_TICKS &&
            !ferry_peer_is_foreign(ep->super.peer)) {
            ep->is_recalled = true;
            ferry_send_header(ep->super.peer, FERRY_AM_RING_RECALL, NULL, 0, NULL);
            return;
        }
    }
}

static void allocate_ring(ferry_shm_ep_t *ep)
{
    ferry_shm_iface_t *iface = (ferry_shm_iface_t *)ep->super.iface;
    ferry_peer_t *peer = ep->super.peer;
    const ferry_config_t *config = &peer->worker->config;
    if (ep->reader.ring != NULL || !ferry_peer_identify(peer) || !peer->shares_memory) {
        return;
    }
    uint32_t data_size = 4 * FERRY_MIN_FRAGMENT;
    while (data_size < config->ring_size) {
        data_size *= 2;
    }
    if (iface->allocated + data_size > config->ring_budget) {
        recall_idle_ring(iface);
        peer->upgrade_countdown = RETRY_AFTER;
        return;
    }

    ferry_ring_t *ring = ferry_ring_acquire(ep, data_size);
    if (ring == NULL) {
        warn(ep, "UCX could not allocate a ring");
        return;
    }
    ep->reader = populate(ring, data_size);
    iface->allocated += data_size;

    const ferry_shared_memory_t *memory = &ep->segment->memory;
    ring_key_t *key = ferry_require_memory(malloc(sizeof(*key) + memory->key_size), "a ring");
    *key = (ring_key_t){(uintptr_t)ring, data_size};
    memcpy(key->packed, memory->key, memory->key_size);
    ferry_control_send(peer, FERRY_AM_RING_ATTACH, key, sizeof(*key) + memory->key_size);
    free(key);
}

static void free_ring(ferry_shm_ep_t *ep, bool is_detached)
{
    ferry_peer_t *peer = ep->super.peer;
    if (peer->receive_ring != NULL) {
        peer->receive_ring = NULL;
        peer->worker->ring_count--;
        ucs_list_del(&ep->in_polled);
    }
    if (ep->reader.ring != NULL) {
        ((ferry_shm_iface_t *)ep->super.iface)->allocated -= ep->reader.data_size;
        ferry_ring_release(ep, is_detached);
    }
}

static void attach_ring(ferry_shm_ep_t *ep)
{
    ferry_peer_t *peer = ep->super.peer;
    void *ring = NULL;
    if (peer->worker->config.ring && ferry_peer_connect(peer) == UCS_OK && !peer->is_failing) {
        ring = peer->base->ops->mem_attach(peer->base, ep->key->address, ep->key->packed,
                                           &ep->attachment);
        if (ring == NULL) {
            warn(ep, "UCX could not map its ring here");
        }
    }
    if (ring != NULL) {
        ep->writer = populate(ring, ep->key->data_size);
        const ferry_config_t *config = &peer->worker->config;
        ferry_ep_set_limits(
            &ep->super,
            FERRY_MIN(config->ring_fragment, ferry_ring_max_payload(ep->key->data_size)),
            config->ring_eager_limit);
        ferry_shm_apply_distance(ep);
        peer->ep = &ep->super;
    }
    /* After the switch: this may complete earlier sends, whose completions may send again. */
    ferry_send(peer,
               &(ferry_am_t){.type = ring == NULL ? FERRY_AM_RING_REJECT : FERRY_AM_RING_START,
                             .flags = FERRY_SEND_ON_BASE});
    free(ep->key);
    ep->key = NULL;
}

static void detach_ring(ferry_shm_ep_t *ep)
{
    ferry_peer_t *peer = ep->super.peer;
    peer->ep = peer->base;
    ep->must_detach = false;
    if (ep->writer.ring != NULL) {
        ep->writer.ring = NULL;
        peer->base->ops->mem_detach(peer->base, ep->attachment);
    }
}

/* What a handler must not do: it calls into the base transport, and may connect. */
static unsigned progress_setup(ferry_callback_t *callback)
{
    ferry_shm_ep_t *ep = ucs_container_of(callback, ferry_shm_ep_t, setup);
    ferry_peer_t *peer = ep->super.peer;
    if (peer->worker->finalizing || UCS_STATUS_IS_ERR(peer->status) || peer->fin_received ||
        ferry_peer_postpone(peer, callback)) {
        return 0;
    }
    if (ep->key != NULL) {
        attach_ring(ep);
    }
    if (ep->must_allocate) {
        ep->must_allocate = false;
        allocate_ring(ep);
    }
    if (ep->must_detach && ucs_list_is_empty(&peer->pending)) {
        detach_ring(ep);
        ferry_send_header(peer, FERRY_AM_RING_STOP, NULL, 0, NULL);
    } else if (ep->must_detach) {
        ferry_worker_schedule(peer->worker, callback);
    }
    return 0;
}

static ferry_shm_ep_t *schedule_setup(ferry_peer_t *peer)
{
    ferry_shm_ep_t *ep = (ferry_shm_ep_t *)peer->upgrade;
    if (ep == NULL) {
        ep = (ferry_shm_ep_t *)ferry_ep_new(&iface_of(peer->worker)->super, peer);
        ferry_callback_init(&ep->setup, progress_setup);
        peer->upgrade = &ep->super;
    }
    ferry_worker_schedule(peer->worker, &ep->setup);
    return ep;
}

void ferry_shm_upgrade(ferry_iface_t *iface, ferry_peer_t *peer)
{
    (void)iface;
    schedule_setup(peer)->must_allocate = true;
}

static void drain(ferry_peer_t *peer)
{
    if (peer->receive_ring != NULL) {
        ferry_shm_poll(peer->worker, peer, peer->receive_ring, UINT_MAX);
    }
}

void ferry_shm_purge(ferry_ep_t *super, ucs_status_t status)
{
    (void)status;
    ferry_shm_ep_t *ep = (ferry_shm_ep_t *)super;
    free(ep->key);
    ep->key = NULL;
    detach_ring(ep);
    free_ring(ep, false);
}

/* Messages that nobody received are counted, those still in a ring too. */
void ferry_shm_disconnect(ferry_ep_t *ep)
{
    drain(ep->peer);
    ferry_shm_purge(ep, UCS_OK);
}

static void on_attach(ferry_peer_t *peer, const void *key, size_t size)
{
    schedule_setup(peer)->key = memcpy(ferry_require_memory(malloc(size), "a ring"), key, size);
}

static void on_reject(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)header, (void)data, (void)length;
    free_ring((ferry_shm_ep_t *)peer->upgrade, true);
}

static void on_start(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)header, (void)data, (void)length;
    ferry_shm_ep_t *ep = (ferry_shm_ep_t *)peer->upgrade;
    if (ep->reader.ring != NULL) {
        ep->is_recalled = false;
        ep->idle_ticks = 0;
        peer->receive_ring = &ep->reader;
        peer->worker->ring_count++;
        ucs_list_add_tail(&((ferry_shm_iface_t *)ep->super.iface)->polled, &ep->in_polled);
    }
}

static void on_recall(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)header, (void)data, (void)length;
    schedule_setup(peer)->must_detach = true;
}

static void on_stop(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)header, (void)data, (void)length;
    drain(peer);
    free_ring((ferry_shm_ep_t *)peer->upgrade, true);
    peer->upgrade_countdown = RETRY_AFTER;
}

static void on_peer_created(ferry_peer_t *peer)
{
    peer->upgrade_countdown = FERRY_MAX(peer->worker->config.ring_after, 1U);
}

static void on_tick(ferry_worker_t *worker)
{
    ferry_shm_ep_t *ep;
    ucs_list_for_each (ep, &iface_of(worker)->polled, in_polled) {
        ep->idle_ticks = ep->slot_at_tick == ep->reader.next.slot ? ep->idle_ticks + 1 : 0;
        ep->slot_at_tick = ep->reader.next.slot;
    }
}

void ferry_shm_setup_init(ferry_shm_iface_t *iface)
{
    ferry_worker_t *worker = iface->super.worker;
    iface->observer = (ferry_observer_t){.peer_created = on_peer_created, .tick = on_tick};
    ferry_control_listen(worker, FERRY_AM_RING_ATTACH, on_attach);
    worker->handlers[FERRY_AM_RING_REJECT] = on_reject;
    worker->handlers[FERRY_AM_RING_START] = on_start;
    worker->handlers[FERRY_AM_RING_RECALL] = on_recall;
    worker->handlers[FERRY_AM_RING_STOP] = on_stop;
}
