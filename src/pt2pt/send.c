#include "pt2pt/send.h"

#include "core/helper.h"
#include "pt2pt/rendezvous.h"
#include "transport/rndv.h"
#include "transport/shm/distance.h"

/* Sends that complete from a copy: the largest, and all together. */
#define MAX_COPIED_SIZE ((size_t)16 * 1024)
#define MAX_COPIED_BYTES ((size_t)8 * 1024 * 1024)

static bool is_blocking(const ferry_request_t *request)
{
    return !(request->send_flags & FERRY_SEND_MAY_WAIT) && !request->is_synchronous &&
           !request->free_called;
}

/* Such a send may complete before its receive is posted, whatever protocol it takes. Programs come
 * to rely on that. */
static bool is_within_eager_limit(const ferry_request_t *request)
{
    const ferry_ep_t *ep = request->proc->peer.ep;
    return request->buffer.size <=
           (is_blocking(request) && ferry_buffer_memory_type(&request->buffer) == 0
                ? ep->blocking_eager_limit
                : ep->eager_limit);
}

ferry_send_protocol_t ferry_send_choose_protocol(const ferry_request_t *request)
{
    ferry_peer_t *peer = &request->proc->peer;
    const ferry_ep_t *ep = peer->ep;
    size_t size = request->buffer.size;
    if (is_within_eager_limit(request)) {
        bool is_exchange = !ucs_list_is_empty(&request->comm->posted.order);
        bool prefers_single_copy =
            ferry_buffer_is_contiguous(&request->buffer) &&
            (size > ep->single_copy_above || (is_exchange && size > ep->exchange_copy_above));
        return prefers_single_copy ? FERRY_PROTOCOL_RTS : FERRY_PROTOCOL_EAGER;
    }
    /* The receiver finishes the transport's own rendezvous alone, as it does a shared copy. */
    bool shares_copy =
        ep != peer->base && peer->prefers_cma && ferry_buffer_is_contiguous(&request->buffer);
    return !shares_copy && !ferry_rendezvous_shares_socket(request) &&
                   !ferry_send_needs_handshake(ep, size) &&
                   ferry_credit_allows_rget(request->proc) &&
                   ferry_rndv_pays(peer, &request->buffer)
               ? FERRY_PROTOCOL_RGET
               : FERRY_PROTOCOL_RTS;
}

size_t ferry_send_cost(const ferry_request_t *request, ferry_send_protocol_t protocol)
{
    return protocol == FERRY_PROTOCOL_EAGER  ? ferry_eager_cost(request->buffer.size)
           : protocol == FERRY_PROTOCOL_RGET ? FERRY_RNDV_DESCRIPTOR_BYTES
                                             : 0;
}

/* See pt2pt/rget.h. */
static void send_rget_apart(ferry_request_t *request, ferry_am_t rget)
{
    ferry_peer_t *peer = &request->proc->peer;
    ferry_completion_t *envelope_completion = ferry_request_hold(request);
    size_t header_size = rget.header_size;
    rget.type = FERRY_AM_RGET_DESCRIPTOR;
    rget.header_size = 0;
    ferry_send(peer, &rget);
    ferry_send_header(peer, FERRY_AM_RGET_ENVELOPE, rget.header, header_size, envelope_completion);
}

void ferry_send_by_protocol(ferry_request_t *request, ferry_send_protocol_t protocol)
{
    ferry_proc_t *proc = request->proc;
    ferry_counters_t *counters = &proc->pt2pt->counters;
    size_t size = request->buffer.size;
    if (ferry_send_cost(request, protocol) > proc->credit) {
        counters->credit_stalls++;
        protocol = FERRY_PROTOCOL_RTS;
    }
    proc->credit -= ferry_send_cost(request, protocol);
    ferry_count_send(counters, &proc->sent,
                     protocol == FERRY_PROTOCOL_EAGER ? FERRY_EAGER : FERRY_RENDEZVOUS,
                     proc->peer.ep->kind, size);

    ferry_pattern_t to = request->posted.pattern;
    ferry_rts_header_t header = {
        .match = {.envelope = ferry_comm_envelope(request->comm, to.source, to.tag),
                  .size = size,
                  .send_id = ferry_request_id(request)}};
    ferry_sync_header_t sync = {{header.match.envelope, (uint32_t)size}, header.match.send_id};
    ferry_am_t am = {.header = &header,
                     .header_size = sizeof(header.match),
                     .payload = &request->buffer,
                     .length = size,
                     .completion = ferry_request_hold(request)};
    request->state = FERRY_REQUEST_UNMATCHED;
    switch (protocol) {
    case FERRY_PROTOCOL_EAGER:
        am.type = FERRY_AM_EAGER_SYNC;
        am.flags = request->send_flags;
        am.header = &sync;
        am.header_size = sizeof(sync);
        if (request->is_synchronous) {
            ferry_request_await_peer(request);
            break;
        }
        request->state = FERRY_REQUEST_SENDING;
        am.type = size <= FERRY_MIN_FRAGMENT ? FERRY_AM_EAGER_SHORT : FERRY_AM_EAGER;
        am.header_size =
            size <= FERRY_MIN_FRAGMENT ? sizeof(sync.eager.envelope) : sizeof(sync.eager);
        break;
    case FERRY_PROTOCOL_RGET:
        am.type = FERRY_AM_RGET;
        am.flags = FERRY_SEND_RNDV;
        am.completion = &request->rget_completion;
        proc->rgets_sent++;
        if (proc->peer.ep != proc->peer.base) {
            send_rget_apart(request, am);
            return;
        }
        break;
    case FERRY_PROTOCOL_RTS:
        am.type = FERRY_AM_RTS;
        am.header_size = sizeof(header);
        am.length = 0;
        ferry_request_await_peer(request);
        request->is_eager_rts = is_within_eager_limit(request) && !request->is_synchronous;
        proc->eager_rts_sent += request->is_eager_rts;
        header.match.is_eager_rts = request->is_eager_rts;
        header.address =
            ferry_buffer_is_contiguous(&request->buffer) ? (uintptr_t)request->buffer.base : 0;
        break;
    }
    ferry_send(&proc->peer, &am);
}

static bool can_copy(const ferry_request_t *request)
{
    return !request->free_called && !request->is_persistent &&
           request->buffer.size <= MAX_COPIED_SIZE &&
           request->proc->pt2pt->copied_bytes + request->buffer.size <= MAX_COPIED_BYTES;
}

/* Whether the data would have to wait here for the receiver, and then for our next call, although
 * the receiver could fetch it alone after an RTS. */
static bool data_would_wait(ferry_request_t *request, ferry_send_protocol_t protocol)
{
    ferry_peer_t *peer = &request->proc->peer;
    size_t size = request->buffer.size;
    if (!peer->prefers_cma || size <= FERRY_MIN_FRAGMENT || request->is_synchronous ||
        request->proc->is_full || !is_within_eager_limit(request) || ferry_peer_is_foreign(peer) ||
        !(can_copy(request) ||
          (!is_blocking(request) && ferry_buffer_is_contiguous(&request->buffer)))) {
        return false;
    }
    return ferry_send_needs_handshake(peer->ep, size) ||
           (protocol == FERRY_PROTOCOL_EAGER && !ferry_send_await_room(peer, size));
}

/* True if the request goes on with no owner. That takes an RTS which has left: the receiver's queue
 * in UCX is shared by all its senders, and may be full. */
static bool leave_data_to_receiver(ferry_request_t *request)
{
    ferry_peer_t *peer = &request->proc->peer;
    ferry_pt2pt_t *pt2pt = request->proc->pt2pt;
    size_t size = request->buffer.size;
    if (can_copy(request) && (request->copy = ferry_buckets_alloc(&pt2pt->buckets, size)) != NULL) {
        pt2pt->copied_bytes += size;
        ferry_buffer_pack(&request->buffer, 0, request->copy, size);
        ferry_buffer_release(&request->buffer);
        ferry_buffer_init(&request->buffer, request->copy, size);
    }
    ferry_send_by_protocol(request, FERRY_PROTOCOL_RTS);
    ferry_send_push(peer);
    if (request->copy == NULL || ferry_has_unsent(peer)) {
        return false;
    }
    request->free_called = true;
    return true;
}

bool ferry_send_request_start(ferry_request_t *request, ucs_status_t inline_status)
{
    ferry_proc_t *proc = request->proc;
    bool pushes = !is_blocking(request);
    request->status =
        (ferry_status_t){.envelope = {request->comm->rank, request->posted.pattern.tag},
                         .size = request->buffer.size};
    request->refcount = 0;
    if (inline_status == UCS_OK) {
        ferry_buffer_release(&request->buffer);
        ferry_request_complete(request);
        return false;
    }
    if (pushes) {
        ferry_helper_expect(proc->peer.worker);
    }
    if (inline_status == UCS_INPROGRESS) {
        request->state = FERRY_REQUEST_SENDING;
        ferry_request_hold(request);
    } else {
        ferry_shm_review_distance(&proc->peer, request->buffer.size);
        ferry_send_protocol_t protocol = ferry_send_choose_protocol(request);
        bool is_next = ucs_list_is_empty(&proc->queued);
        if (FERRY_UNLIKELY(is_next && data_would_wait(request, protocol))) {
            return leave_data_to_receiver(request);
        }
        if (FERRY_LIKELY(is_next && ferry_send_cost(request, protocol) <= proc->credit)) {
            ferry_send_by_protocol(request, protocol);
        } else {
            ferry_credit_queue(request);
        }
    }
    if (pushes) {
        ferry_send_push(&proc->peer);
    }
    return false;
}
