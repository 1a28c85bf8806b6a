/* The data path. */
#include "transport/shm/shm.h"

#include "transport/pending.h"
#include "transport/shm/setup.h"

/* One busy peer may not keep the others, or the caller, waiting. */
#define FRAGMENTS_PER_POLL 32

static unsigned progress(ferry_callback_t *callback)
{
    ferry_shm_iface_t *iface = ucs_container_of(callback, ferry_shm_iface_t, progress);
    ferry_worker_t *worker = iface->super.worker;
    unsigned events = 0;
    ferry_shm_ep_t *ep;
    ucs_list_for_each (ep, &iface->polled, in_polled) {
        /* After an empty poll one fragment is probably all. Looking at the next slot would fetch it
         * from the writer's cache while our caller waits to answer. */
        unsigned fragments =
            ferry_shm_poll(worker, ep->super.peer, &ep->reader,
                           worker->is_spinning && ep->was_empty ? 1 : FRAGMENTS_PER_POLL);
        ep->was_empty = fragments == 0;
        events += fragments;
    }
    return events;
}

static ucs_status_t open_iface(ferry_iface_t *super, const void *config, const char **failed_step)
{
    (void)config, (void)failed_step;
    ferry_shm_iface_t *iface = (ferry_shm_iface_t *)super;
    ucs_list_head_init(&iface->polled);
    ucs_list_head_init(&iface->segments);
    iface->progress.run = progress;
    ferry_shm_setup_init(iface);
    ferry_shm_doorbell_init(iface);
    if (super->worker->config.ring && (super->worker->abilities & FERRY_CAN_SHARE_MEMORY)) {
        ucs_list_add_tail(&super->worker->local_progress, &iface->progress.link);
        ucs_list_add_tail(&super->worker->observers, &iface->observer.in_observers);
    }
    return UCS_OK;
}

static ucs_status_t send_immediate(ferry_ep_t *ep, unsigned type, unsigned flags,
                                   const void *header, size_t header_size, const void *data,
                                   size_t length, ferry_completion_t *completion)
{
    (void)flags, (void)completion;
    return ferry_shm_send(ep, type, header, header_size, data, length);
}

static bool send_pending(ferry_ep_t *ep, ferry_pending_send_t *send)
{
    ferry_ring_end_t *writer = &((ferry_shm_ep_t *)ep)->writer;
    size_t length = FERRY_MIN(send->remaining, ep->max_fragment);
    char *payload = ferry_ring_reserve(writer, send->header_size, length);
    if (payload == NULL) {
        return false;
    }
    ferry_buffer_pack(&send->payload, send->offset, payload, length);
    ferry_ring_publish(writer, send->type, send->header, send->header_size, length);
    ferry_shm_wake_reader(ep);
    ferry_pending_send_advance(send, length);
    ferry_pending_send_release(send, UCS_OK);
    return true;
}

/* A payload may have to skip the end of the data area. One that no ring could take whole, and one
 * behind pending sends, have nothing to wait for. */
static bool lacks_room(ferry_peer_t *peer, size_t length)
{
    ferry_ring_end_t *writer = ferry_shm_send_ring(peer);
    size_t bytes =
        length + FERRY_MIN(length, peer->ep->max_fragment) + 2 * (size_t)FERRY_CACHE_LINE;
    if (writer == NULL || !ucs_list_is_empty(&peer->pending) ||
        bytes > (size_t)writer->data_size / 4 * 3 ||
        ferry_ring_has_room(writer, writer->next.byte + (uint32_t)bytes)) {
        return false;
    }
    ferry_ring_learn_consumed(writer);
    return !ferry_ring_has_room(writer, writer->next.byte + (uint32_t)bytes);
}

static bool await_room(ferry_ep_t *super, size_t length)
{
    ferry_shm_ep_t *ep = (ferry_shm_ep_t *)super;
    if (!lacks_room(super->peer, length)) {
        return true;
    }
    if (ep->gave_up_at != ep->writer.consumed.slot + 1) {
        for (uint64_t start = ferry_cycles(); ferry_send_poll_briefly(super->peer, start);) {
            if (!lacks_room(super->peer, length)) {
                return true;
            }
        }
    }
    ep->gave_up_at = ep->writer.consumed.slot + 1;
    return !ferry_ring_has_room(&ep->writer, ep->writer.next.byte);
}

const ferry_transport_ops_t ferry_shm_transport = {
    .name = "ring",
    .kind = FERRY_EP_RING,
    .iface_size = sizeof(ferry_shm_iface_t),
    .ep_size = sizeof(ferry_shm_ep_t),
    .open = open_iface,
    .upgrade = ferry_shm_upgrade,
    .disconnect = ferry_shm_disconnect,
    .purge = ferry_shm_purge,
    .send_immediate = send_immediate,
    .send_pending = send_pending,
    .await_room = await_room,
};
