#include "pt2pt/request.h"

#include "transport/connect.h"

void ferry_request_release(ferry_request_t *request)
{
    if (--request->refcount > 0) {
        return;
    }
    if (FERRY_UNLIKELY(request->copy != NULL)) {
        ferry_pt2pt_t *pt2pt = request->proc->pt2pt;
        pt2pt->copied_bytes -= request->buffer.size;
        ferry_buckets_free(&pt2pt->buckets, request->copy, request->buffer.size);
        request->copy = NULL;
    }
    ferry_buffer_release(&request->buffer);
    ferry_request_complete(request);
}

void ferry_request_await_peer(ferry_request_t *request)
{
    request->awaits_peer = true;
    request->refcount++;
    request->proc->sends_awaiting += request->is_send;
    request->proc->pt2pt->sends_awaiting += request->is_send;
    request->proc->pt2pt->receives_awaiting += !request->is_send;
}

void ferry_request_stop_awaiting(ferry_request_t *request)
{
    if (request->awaits_peer) {
        request->awaits_peer = false;
        request->proc->sends_awaiting -= request->is_send;
        request->proc->pt2pt->sends_awaiting -= request->is_send;
        request->proc->pt2pt->receives_awaiting -= !request->is_send;
        request->proc->eager_rts_sent -= request->is_eager_rts;
        request->is_eager_rts = false;
        ferry_request_release(request);
    }
}

static void record_failure(ferry_request_t *request, ucs_status_t status)
{
    request->status.error = status;
    request->proc->failure_claimed |= !request->free_called;
    ferry_peer_report_failure(&request->proc->peer);
}

void ferry_request_fail(ferry_request_t *request, ucs_status_t status)
{
    record_failure(request, status);
    ferry_request_stop_awaiting(request);
}

void ferry_request_advance(ferry_request_t *request, size_t length)
{
    request->remaining -= length;
    if (request->remaining == 0) {
        ferry_request_stop_awaiting(request);
    }
}

void ferry_request_unpack(ferry_request_t *request, const void *data, size_t length)
{
    ferry_buffer_unpack(&request->buffer, request->offset, data, length);
    request->offset += length;
    ferry_request_advance(request, length);
}

static void take(ferry_sink_t *sink, const void *data, size_t length)
{
    ferry_request_unpack(ucs_container_of(sink, ferry_request_t, sink), data, length);
}

static void on_completion(ferry_completion_t *completion, ucs_status_t status)
{
    ferry_request_t *request = ucs_container_of(completion, ferry_request_t, completion);
    if (FERRY_UNLIKELY(status != UCS_OK)) {
        record_failure(request, status);
        /* What a failing peer has sent may still name the request, until the peer is dead. */
        if (request->proc->peer.is_dead || !ferry_peer_has_failed(&request->proc->peer)) {
            ferry_request_stop_awaiting(request);
        }
    }
    ferry_request_release(request);
}

static void on_rget_completion(ferry_completion_t *completion, ucs_status_t status)
{
    ferry_request_t *request = ucs_container_of(completion, ferry_request_t, rget_completion);
    request->proc->rgets_sent--;
    on_completion(&request->completion, status);
}

void ferry_request_construct(ferry_request_t *request, void (*complete)(ferry_request_t *))
{
    *request = (ferry_request_t){.complete = complete,
                                 .completion = {on_completion},
                                 .rget_completion = {on_rget_completion},
                                 .sink = {take}};
    ferry_buffer_init(&request->buffer, NULL, 0);
}
