#include "pt2pt/cancel.h"

#include "pt2pt/aliases.h"
#include "pt2pt/receive.h"
#include "transport/send.h"

void ferry_cancel(ferry_request_t *request)
{
    if (request->state == FERRY_REQUEST_POSTED) {
        ferry_recv_request_unpost(request);
    } else if (request->state == FERRY_REQUEST_QUEUED) {
        ucs_list_del(&request->in_queued);
    } else {
        if (request->state == FERRY_REQUEST_UNMATCHED && request->proc->peer.status == UCS_OK) {
            /* The reference keeps the id from being used again before the answer is here. */
            ferry_cancel_header_t header = {ferry_request_id(request), request->comm->context, 0};
            request->refcount++;
            ferry_send_header(&request->proc->peer, FERRY_AM_CANCEL, &header, sizeof(header), NULL);
        }
        return;
    }
    request->status.cancelled = true;
    ferry_buffer_release(&request->buffer);
    ferry_request_complete(request);
}

/* From both ends, since programs cancel the oldest first or the newest first. */
static ferry_message_t *find_sent(ucs_list_link_t *messages, const ferry_peer_t *peer,
                                  uint64_t send_id)
{
    ucs_list_link_t *ends[] = {messages->next, messages->prev};
    for (; ends[0] != messages; ends[0] = ends[0]->next, ends[1] = ends[1]->prev) {
        for (size_t end = 0; end < 2; end++) {
            ferry_message_t *message = ucs_container_of(ends[end], ferry_message_t, entry.order);
            if (message->match.send_id == send_id && &message->match.proc->peer == peer) {
                return message;
            }
        }
    }
    return NULL;
}

static void on_cancel(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    ferry_pt2pt_t *pt2pt = ferry_proc_of(peer)->pt2pt;
    ferry_cancel_header_t cancel;
    memcpy(&cancel, header, sizeof(cancel));
    ferry_comm_t *comm = (cancel.context & FERRY_CONTEXT_ALIAS)
                             ? ferry_alias_resolve(ferry_proc_of(peer), cancel.context)
                             : ferry_comm_find(pt2pt, cancel.context);
    ferry_message_t *message =
        comm == NULL ? NULL : find_sent(&comm->unexpected.order, peer, cancel.send_id);
    if (message != NULL) {
        ferry_message_unqueue(comm, message);
    } else if ((message = find_sent(&pt2pt->abandoned, peer, cancel.send_id)) != NULL) {
        ucs_list_del(&message->entry.order);
    }
    cancel.cancelled = message != NULL;
    if (message != NULL) {
        ferry_message_discard(message);
    }
    ferry_send_header(peer, FERRY_AM_CANCEL_ACK, &cancel, sizeof(cancel), NULL);
}

static void on_ack(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)peer, (void)data, (void)length;
    ferry_cancel_header_t ack;
    memcpy(&ack, header, sizeof(ack));
    ferry_request_t *request = ferry_request_by_id(ack.send_id);
    if (ack.cancelled) {
        request->status.cancelled = true;
        ferry_request_stop_awaiting(request);
    }
    ferry_request_release(request);
}

void ferry_cancel_init(ferry_worker_t *worker)
{
    worker->handlers[FERRY_AM_CANCEL] = on_cancel;
    worker->handlers[FERRY_AM_CANCEL_ACK] = on_ack;
}
