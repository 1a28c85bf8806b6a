/* A store into a ring raises no event. So a reader whose helper thread sleeps sets the ring's
 * is_armed, and the next writer sends an empty message on the base endpoint, which does.
 *
 * The writer puts no fence between its fragment and its look at is_armed, so each side may miss the
 * other's store. The helper's poll a moment later finds such a fragment. */
#include "transport/shm/shm.h"

void ferry_shm_ring_doorbell(ferry_ep_t *ep)
{
    ferry_peer_t *peer = ep->peer;
    ((ferry_shm_ep_t *)ep)->writer.ring->is_armed = false;
    if (peer->status == UCS_OK && !peer->worker->endpoints_closed) {
        peer->base->ops->send_immediate(peer->base, FERRY_AM_RING_DOORBELL, FERRY_SEND_URGENT, NULL,
                                        0, NULL, 0, NULL);
    }
}

static void on_doorbell(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)peer, (void)header, (void)data, (void)length;
}

/* Returns whether all rings are empty. */
static bool set_armed(ferry_worker_t *worker, bool is_armed)
{
    ferry_shm_iface_t *iface = (ferry_shm_iface_t *)ferry_iface_find(worker, &ferry_shm_transport);
    bool are_empty = true;
    ferry_shm_ep_t *ep;
    ucs_list_for_each (ep, &iface->polled, in_polled) {
        /* A needless store would take the line from the writer's cache. */
        if (ep->reader.ring->is_armed != is_armed) {
            ep->reader.ring->is_armed = is_armed;
        }
        are_empty = are_empty && ferry_ring_peek(&ep->reader) == NULL;
    }
    return are_empty;
}

static bool arm(ferry_worker_t *worker)
{
    return set_armed(worker, true);
}

static void disarm(ferry_worker_t *worker)
{
    set_armed(worker, false);
}

void ferry_shm_doorbell_init(ferry_shm_iface_t *iface)
{
    iface->observer.arm = arm;
    iface->observer.disarm = disarm;
    iface->super.worker->handlers[FERRY_AM_RING_DOORBELL] = on_doorbell;
}
