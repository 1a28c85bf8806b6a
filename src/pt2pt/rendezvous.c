#include "pt2pt/rendezvous.h"

#include "pt2pt/shared_copy.h"
#include "transport/cma.h"
#include "transport/rndv.h"
#include "transport/send.h"

void ferry_rendezvous_send_cts(ferry_request_t *request, ferry_cts_header_t cts)
{
    cts.part.receive_id = ferry_request_id(request);
    ferry_peer_t *peer = &request->proc->peer;
    if (peer->ep->flags & FERRY_EP_SOCKET) {
        ferry_send_urgent(peer, FERRY_AM_CTS, &cts, sizeof(cts));
    } else {
        ferry_send_header(peer, FERRY_AM_CTS, &cts, sizeof(cts), ferry_request_hold(request));
    }
}

/* The sender of an eager RTS may compute, and leave a whole burst of answers unread. */
void ferry_rendezvous_send_ats(ferry_request_t *request, const ferry_match_t *match)
{
    ferry_send_header(&request->proc->peer, FERRY_AM_ATS, &match->send_id, sizeof(match->send_id),
                      match->is_eager_rts ? NULL : ferry_request_hold(request));
}

static bool is_in_this_process(const ferry_match_t *rts, size_t length)
{
    return length == 0 || (rts->address != 0 && ferry_peer_is_self(&rts->proc->peer));
}

static bool can_use_cma(const ferry_match_t *rts)
{
    return rts->address != 0 && rts->proc->peer.prefers_cma;
}

bool ferry_rendezvous_read(const ferry_match_t *rts, void *to, size_t length)
{
    if (is_in_this_process(rts, length)) {
        ferry_copy(to, (const void *)(uintptr_t)rts->address, length);
        return true;
    }
    bool is_read = can_use_cma(rts) && ferry_cma_read(&rts->proc->peer, to, rts->address, length);
    rts->proc->pt2pt->counters.shared_copy_bytes += is_read ? length : 0;
    return is_read;
}

/* The sender of an eager RTS may count it as sent, and compute. So a receive with gaps reads it
 * alone too. */
static bool read_and_unpack(ferry_request_t *request, const ferry_match_t *rts, size_t length)
{
    ferry_buckets_t *buckets = &rts->proc->pt2pt->buckets;
    void *packed = ferry_buckets_alloc(buckets, length);
    if (packed == NULL) {
        return false;
    }
    bool is_read = ferry_rendezvous_read(rts, packed, length);
    if (is_read) {
        ferry_request_unpack(request, packed, length);
        ferry_rendezvous_send_ats(request, rts);
    }
    ferry_buckets_free(buckets, packed, length);
    return is_read;
}

void ferry_rendezvous_answer_rts(ferry_request_t *request, const ferry_match_t *rts)
{
    ferry_peer_t *peer = &rts->proc->peer;
    size_t length = FERRY_MIN(rts->size, request->buffer.size);
    request->remaining = length;
    ucs_status_t status = ferry_peer_connect(peer);
    if (status != UCS_OK) {
        ferry_request_fail(request, status);
    } else if (is_in_this_process(rts, length)) {
        ferry_request_unpack(request, (const void *)(uintptr_t)rts->address, length);
        ferry_rendezvous_send_ats(request, rts);
    } else if (can_use_cma(rts) && ferry_buffer_is_contiguous(&request->buffer)) {
        ferry_shared_copy(request, rts);
    } else if (!(can_use_cma(rts) && rts->is_eager_rts && read_and_unpack(request, rts, length))) {
        /* A small message comes as an RTS only for want of credit, and is best sent as fragments.
         */
        bool wants_rndv = length > peer->ep->eager_limit && ferry_rndv_pays(peer, &request->buffer);
        ferry_rendezvous_send_cts(request, (ferry_cts_header_t){.part.length = length,
                                                                .send_id = rts->send_id,
                                                                .wants_rndv = wants_rndv,
                                                                .is_last = true});
    }
}

void ferry_rendezvous_get(ferry_request_t *request, const void *descriptor, size_t length)
{
    ferry_peer_t *peer = &request->proc->peer;
    request->remaining = length;
    ferry_completion_t *completion = ferry_request_hold(request);
    ferry_request_stop_awaiting(request);
    if (ferry_rndv_suits_buffer(peer, &request->buffer) && length <= request->buffer.size) {
        ferry_rndv_receive(peer, descriptor, &request->buffer, length, completion);
    } else {
        ferry_rndv_receive_to_sink(peer, descriptor, &request->sink, length, completion);
    }
}

bool ferry_rendezvous_shares_socket(const ferry_request_t *request)
{
    const ferry_proc_t *proc = request->proc;
    return (proc->peer.ep->flags & FERRY_EP_SOCKET) &&
           ferry_buffer_memory_type(&request->buffer) == 0 &&
           proc->pt2pt->counters.posted.depth + proc->pt2pt->receives_awaiting > 0;
}

void ferry_rendezvous_send_data(ferry_request_t *request, ferry_data_header_t part, bool by_rndv)
{
    unsigned flags = ferry_rendezvous_shares_socket(request) ? FERRY_SEND_STARTS_SLOWLY : 0;
    ferry_send(&request->proc->peer,
               &(ferry_am_t){.type = by_rndv ? FERRY_AM_RNDV_DATA : FERRY_AM_DATA,
                             .flags = by_rndv ? FERRY_SEND_RNDV : flags,
                             .header = &part,
                             .header_size = sizeof(part),
                             .payload = &request->buffer,
                             .offset = part.offset,
                             .length = part.length,
                             .completion = ferry_request_hold(request)});
}

static void on_cts(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    ferry_cts_header_t cts;
    memcpy(&cts, header, sizeof(cts));
    ferry_request_t *request = ferry_request_by_id(cts.send_id);
    request->state = FERRY_REQUEST_SENDING;
    request->refcount++;
    ferry_rendezvous_send_data(request, cts.part,
                               cts.wants_rndv && ferry_rndv_is_supported(peer) &&
                                   !ferry_rendezvous_shares_socket(request) &&
                                   ferry_rndv_suits_buffer(peer, &request->buffer));
    if (cts.is_last) {
        ferry_request_stop_awaiting(request);
    }
    ferry_request_release(request);
}

static void on_data(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    ferry_data_header_t part;
    memcpy(&part, header, sizeof(part));
    if (part.receive_id & FERRY_ID_OF_MESSAGE) {
        ferry_message_on_data((ferry_message_t *)(uintptr_t)(part.receive_id - FERRY_ID_OF_MESSAGE),
                              data, length);
        return;
    }
    ferry_request_t *request = ferry_request_by_id(part.receive_id);
    request->offset = part.offset;
    peer->sink = &request->sink;
    ferry_request_unpack(request, data, length);
}

static void on_rndv_data(ferry_peer_t *peer, const void *header, const void *descriptor,
                         size_t length)
{
    (void)peer;
    ferry_data_header_t part;
    memcpy(&part, header, sizeof(part));
    ferry_rendezvous_get(ferry_request_by_id(part.receive_id), descriptor, length);
}

static void on_ats(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)peer, (void)data, (void)length;
    uint64_t send_id;
    memcpy(&send_id, header, sizeof(send_id));
    ferry_request_t *request = ferry_request_by_id(send_id);
    request->state = FERRY_REQUEST_SENDING;
    ferry_request_stop_awaiting(request);
}

void ferry_rendezvous_init(ferry_worker_t *worker)
{
    worker->handlers[FERRY_AM_CTS] = on_cts;
    worker->handlers[FERRY_AM_DATA] = on_data;
    worker->handlers[FERRY_AM_RNDV_DATA] = on_rndv_data;
    worker->handlers[FERRY_AM_ATS] = on_ats;
}
