#include "p2p/cancel.h"

#include "link/send.h"
#include "p2p/aliases.h"
#include "p2p/leftovers.h"
#include "p2p/receive.h"
#include "p2p/wire.h"

void ferry_cancel(ferry_request_t *request)
{
    if (request->stage == FERRY_STAGE_POSTED) {
        ferry_receive_unpost(request);
    } else if (request->stage == FERRY_STAGE_QUEUED) {
        ucs_list_del(&request->in_queued);
    } else {
        if (request->stage == FERRY_STAGE_OFFERED && request->partner->peer.status == UCS_OK) {
            /* The hold keeps the id from being used again before the answer is here. */
            ferry_cancel_header_t header = {ferry_request_id(request), request->comm->context, 0};
            request->holds++;
            ferry_send_header(&request->partner->peer, FERRY_P2P_CANCEL, &header, sizeof(header),
                              NULL);
        }
        return;
    }
    ferry_host_set_cancelled(&request->host);
    ferry_request_finish(request);
}

/* From both ends, since programs cancel the oldest first or the newest first. */
static ferry_message_t *find_sent(ucs_list_link_t *messages, const ferry_peer_t *peer,
                                  uint64_t send_id)
{
    ucs_list_link_t *ends[] = {messages->next, messages->prev};
    for (; ends[0] != messages; ends[0] = ends[0]->next, ends[1] = ends[1]->prev) {
        for (size_t end = 0; end < 2; end++) {
            ferry_message_t *message = ucs_container_of(ends[end], ferry_message_t, entry.order);
            if (message->arrival.send_id == send_id && &message->arrival.partner->peer == peer) {
                return message;
            }
        }
    }
    return NULL;
}

static void on_cancel(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    ferry_cancel_header_t cancel;
    memcpy(&cancel, header, sizeof(cancel));
    ferry_comm_t *comm = (cancel.context & FERRY_CONTEXT_ALIAS)
                             ? ferry_alias_resolve(peer, cancel.context)
                             : ferry_comm_find(cancel.context);
    ferry_message_t *message =
        comm == NULL ? NULL : find_sent(&comm->unexpected.order, peer, cancel.send_id);
    if (message != NULL) {
        ferry_message_unqueue(comm, message);
    } else if ((message = find_sent(&ferry_abandoned_messages, peer, cancel.send_id)) != NULL) {
        ucs_list_del(&message->entry.order);
    }
    cancel.cancelled = message != NULL;
    if (message != NULL) {
        ferry_message_discard(message);
    }
    ferry_send_header(peer, FERRY_P2P_CANCEL_ANSWER, &cancel, sizeof(cancel), NULL);
}

static void on_answer(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)peer, (void)data, (void)length;
    ferry_cancel_header_t answer;
    memcpy(&answer, header, sizeof(answer));
    ferry_request_t *request = ferry_request_by_id(answer.send_id);
    if (answer.cancelled) {
        ferry_host_set_cancelled(&request->host);
        ferry_request_stop_awaiting(request);
    }
    ferry_request_release(request);
}

void ferry_cancel_listen(void)
{
    ferry_link.handlers[FERRY_P2P_CANCEL] = on_cancel;
    ferry_link.handlers[FERRY_P2P_CANCEL_ANSWER] = on_answer;
}
