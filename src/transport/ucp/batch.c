#include "transport/ucp/batch.h"

#include "core/helper.h"

/* This many sends of a burst leave at once, so that a halo exchange is never held; but only the
 * first where the burst before was twice as long, and the program did not compute after it. A send
 * costs a system call on TCP, and far less elsewhere, where only a long burst of tiny ones gains.
 */
#define UNHELD_SENDS_ON_TCP 6
#define UNHELD_SENDS 16
#define MAX_HELD_PAYLOAD 256
#define MAX_HELD_BYTES 384
#define MAX_BATCHED_PAYLOAD 8192

typedef struct record {
    uint16_t length;
    uint8_t type;
    uint8_t header_size;
} record_t;

static bool is_tcp(const ferry_ucp_ep_t *ep)
{
    return (ep->super.flags & FERRY_EP_SOCKET) != 0;
}

/* Unasked, only where it pays for the helper thread's timer, and that bounds the delay. A GPU's
 * first buffer ends that thread, perhaps while a send is held. */
static bool may_coalesce(const ferry_ucp_ep_t *ep, unsigned flags, size_t length)
{
    const ferry_worker_t *worker = ep->super.iface->worker;
    return (flags & FERRY_SEND_MAY_WAIT) && worker->config.coalesce &&
           (worker->config.coalesce_is_set
                ? is_tcp(ep) || length <= MAX_HELD_PAYLOAD
                : is_tcp(ep) && length <= MAX_BATCHED_PAYLOAD && worker->devices == NULL &&
                      ferry_helper_is_running(worker));
}

bool ferry_ucp_burst_is_long(ferry_ucp_ep_t *ep, unsigned flags, size_t length)
{
    if (!may_coalesce(ep, flags, length)) {
        return false;
    }
    const ferry_worker_t *worker = ep->super.iface->worker;
    bool has_paused = ferry_worker_has_passed(worker, ep->burst_at, ferry_cycles(), FERRY_HOLD_US);
    if (ep->burst_length > 0 && (has_paused || ep->burst_poll != worker->polls)) {
        ep->last_burst_length = ep->burst_was_left ? 0 : ep->burst_length;
        ep->burst_was_left = false;
        ep->burst_length = 0;
    }
    ep->burst_poll = worker->polls;
    uint32_t unheld = is_tcp(ep) ? UNHELD_SENDS_ON_TCP : UNHELD_SENDS;
    return ep->burst_length >= (ep->last_burst_length >= 2 * unheld ? 1 : unheld);
}

void ferry_ucp_burst_extend(ferry_ucp_ep_t *ep, unsigned flags, size_t length)
{
    if (may_coalesce(ep, flags, length)) {
        ep->burst_length++;
        ep->burst_at = ferry_cycles();
    }
}

static size_t record_size(const ferry_pending_send_t *send)
{
    return sizeof(record_t) + send->header_size + send->remaining;
}

static bool fits(const ferry_pending_send_t *send, const ferry_ep_t *ep, size_t used)
{
    return send->ep == ep && !(send->flags & FERRY_SEND_RNDV) && send->type != FERRY_AM_FRAGMENT &&
           send->remaining <= MAX_BATCHED_PAYLOAD && used + record_size(send) <= ep->max_fragment;
}

bool ferry_ucp_holds(ferry_ep_t *super, const ferry_pending_send_t *send)
{
    ferry_ucp_ep_t *ep = (ferry_ucp_ep_t *)super;
    bool is_long = ferry_ucp_burst_is_long(ep, send->flags, send->remaining);
    ferry_ucp_burst_extend(ep, send->flags, send->remaining);
    ep->held_bytes = (super->peer->is_holding ? ep->held_bytes : 0) + record_size(send);
    /* Well under a fragment, so that the peer reads one batch while the next is gathered. */
    return is_long && fits(send, super, 0) &&
           ep->held_bytes < (is_tcp(ep) ? super->max_fragment / 2 : MAX_HELD_BYTES);
}

bool ferry_ucp_starts_batch(const ferry_pending_send_t *first)
{
    return first->in_pending.next != &first->ep->peer->pending && fits(first, first->ep, 0) &&
           fits(ucs_list_next(&first->in_pending, ferry_pending_send_t, in_pending), first->ep,
                record_size(first));
}

size_t ferry_ucp_pack_batch(ferry_ucp_operation_t *operation)
{
    ferry_ep_t *ep = &operation->ep->super;
    char *batch = ferry_ucp_operation_bounce_buffer(operation);
    ferry_pending_send_t **tail = &operation->sends;
    operation->ep->burst_was_left = ep->iface->worker->is_helping;
    size_t size = 0;
    ferry_pending_send_t *send;
    ferry_pending_send_t *next;
    ucs_list_for_each_safe (send, next, &ep->peer->pending, in_pending) {
        if (!fits(send, ep, size)) {
            break;
        }
        record_t record = {(uint16_t)send->remaining, send->type, send->header_size};
        char *header = batch + size + sizeof(record);
        memcpy(batch + size, &record, sizeof(record));
        ferry_copy(header, send->header, record.header_size);
        ferry_buffer_pack(&send->payload, send->offset, header + record.header_size, record.length);
        size += record_size(send);
        ferry_pending_send_advance(send, record.length);
        *tail = send;
        tail = &send->next_in_batch;
    }
    return size;
}

void ferry_ucp_on_batch(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)header;
    for (const char *at = data, *end = at + length; at < end;) {
        record_t record;
        memcpy(&record, at, sizeof(record));
        const char *payload = at + sizeof(record) + record.header_size;
        ferry_worker_dispatch(peer->worker, peer, record.type, at + sizeof(record), payload,
                              record.length);
        at = payload + record.length;
    }
}
