/* A handler must not run inside another. So a message is delivered at once only if its sender says
 * that it may be, and otherwise from the pending queue, in the next poll. */
#include "transport/self/self.h"

#include "transport/pending.h"

#define MAX_FRAGMENT 8192
/* Above this, one copy by the receive beats two through the unexpected queue. */
#define SINGLE_COPY_ABOVE 2048

static ferry_ep_t *create_ep(ferry_iface_t *iface, ferry_peer_t *peer)
{
    return ferry_peer_is_self(peer) ? ferry_ep_new(iface, peer) : NULL;
}

static ucs_status_t connect_ep(ferry_ep_t *ep)
{
    ferry_ep_set_limits(ep, MAX_FRAGMENT, ep->iface->worker->config.ring_eager_limit);
    ep->single_copy_above = SINGLE_COPY_ABOVE;
    return UCS_OK;
}

static char *describe(const ferry_ep_t *ep)
{
    (void)ep;
    return strdup("private memory");
}

static ucs_status_t send_immediate(ferry_ep_t *ep, unsigned type, unsigned flags,
                                   const void *header, size_t header_size, const void *data,
                                   size_t length, ferry_completion_t *completion)
{
    (void)header_size, (void)completion;
    if (!(flags & FERRY_SEND_MAY_DELIVER)) {
        return UCS_ERR_NO_RESOURCE;
    }
    ferry_worker_dispatch(ep->iface->worker, ep->peer, type, header, data, length);
    return UCS_OK;
}

static bool holds(ferry_ep_t *ep, const ferry_pending_send_t *send)
{
    (void)ep, (void)send;
    return true;
}

static bool send_pending(ferry_ep_t *ep, ferry_pending_send_t *send)
{
    char packed[MAX_FRAGMENT];
    const char *data = packed;
    size_t length = FERRY_MIN(send->remaining, sizeof(packed));
    if (ferry_buffer_is_contiguous(&send->payload)) {
        data = send->payload.base + send->offset;
    } else {
        ferry_buffer_pack(&send->payload, send->offset, packed, length);
    }
    unsigned type = send->type;
    ferry_pending_send_advance(send, length);
    ferry_worker_dispatch(ep->iface->worker, ep->peer, type, send->header, data, length);
    ferry_pending_send_release(send, UCS_OK);
    return true;
}

const ferry_transport_ops_t ferry_self_transport = {
    .name = "self",
    .kind = FERRY_EP_SELF,
    .iface_size = sizeof(ferry_iface_t),
    .ep_size = sizeof(ferry_ep_t),
    .create_ep = create_ep,
    .connect = connect_ep,
    .describe = describe,
    .send_immediate = send_immediate,
    .send_pending = send_pending,
    .holds = holds,
};
