#include "pt2pt/message.h"

#include "core/log.h"
#include "pt2pt/budget.h"
#include "pt2pt/credit.h"
#include "pt2pt/rendezvous.h"
#include "pt2pt/rget.h"
#include "transport/send.h"

#define PURPOSE "a message that arrived before its receive"

static void take(ferry_sink_t *sink, const void *data, size_t length)
{
    ferry_message_t *message = ucs_container_of(sink, ferry_message_t, sink);
    ferry_copy(message->data + message->arrived, data, length);
    message->arrived += length;
}

static void construct(void *object)
{
    ferry_message_t *message = object;
    message->sink.take = take;
    message->data = message->inline_data;
    ucs_list_head_init(&message->in_unfetched);
}

static void free_data(void *object)
{
    ferry_message_t *message = object;
    if (message->data != message->inline_data) {
        ferry_buckets_free(&message->match.proc->pt2pt->buckets, message->data,
                           message->match.size);
        message->data = message->inline_data;
    }
}

void ferry_messages_init(ferry_pt2pt_t *pt2pt)
{
    ucs_list_link_t *pools = &pt2pt->worker->pools;
    ferry_buckets_init(&pt2pt->buckets, pools);
    ferry_pool_init(&pt2pt->messages, pools, sizeof(ferry_message_t), construct, free_data);
}

void ferry_messages_cleanup(ferry_pt2pt_t *pt2pt)
{
    ferry_pool_cleanup(&pt2pt->messages);
    ferry_buckets_cleanup(&pt2pt->buckets);
}

static void allocate_data(ferry_message_t *message)
{
    ferry_proc_t *proc = message->match.proc;
    size_t size = message->match.size;
    if (size > sizeof(message->inline_data)) {
        message->data =
            ferry_require_memory(ferry_buckets_alloc(&proc->pt2pt->buckets, size), PURPOSE);
    }
    message->cost = ferry_eager_cost(size);
    ferry_budget_take(proc, message->cost);
}

static void take_first_fragment(ferry_message_t *message, const void *data, size_t length)
{
    take(&message->sink, data, length);
    message->match.proc->peer.sink = &message->sink;
}

void ferry_message_keep(ferry_comm_t *comm, ferry_pattern_t envelope, const ferry_match_t *match,
                        const void *data, size_t length)
{
    ferry_pt2pt_t *pt2pt = comm->pt2pt;
    ferry_message_t *message = ferry_require_memory(ferry_pool_get(&pt2pt->messages), PURPOSE);
    message->entry.envelope = envelope;
    message->match = *match;
    message->arrived = 0;
    message->cost = 0;
    ferry_unexpected_append(&comm->unexpected, &message->entry);
    ferry_gauge_raise(&pt2pt->counters.unexpected);
    if (match->type == FERRY_MESSAGE_EAGER) {
        allocate_data(message);
        take_first_fragment(message, data, length);
    } else if (match->type == FERRY_MESSAGE_RGET) {
        match->proc->rgets_unexpected++;
        message->cost = FERRY_RNDV_DESCRIPTOR_BYTES;
        ferry_budget_take(match->proc, message->cost);
    } else if (match->is_eager_rts) {
        ferry_budget_admit(message);
    }
    if (FERRY_UNLIKELY(comm == pt2pt->stale)) {
        ferry_unreceived_collect(comm);
    }
}

static void leave_unfetched(ferry_message_t *message)
{
    ucs_list_del(&message->in_unfetched);
    ucs_list_head_init(&message->in_unfetched);
}

void ferry_message_fetch(ferry_message_t *message)
{
    ferry_match_t *match = &message->match;
    ferry_peer_t *peer = &match->proc->peer;
    leave_unfetched(message);
    /* Its receive, if one comes, tells of the failure. */
    if (UCS_STATUS_IS_ERR(peer->status) || ferry_peer_connect(peer) != UCS_OK) {
        return;
    }
    allocate_data(message);
    uint64_t send_id = match->send_id;
    match->send_id = 0;
    if (ferry_rendezvous_read(match, message->data, match->size)) {
        match->type = FERRY_MESSAGE_EAGER;
        message->arrived = match->size;
        ferry_send_header(peer, FERRY_AM_ATS, &send_id, sizeof(send_id), NULL);
        return;
    }
    match->type = FERRY_MESSAGE_FETCHING;
    message->receive = NULL;
    message->is_discarded = false;
    ferry_cts_header_t cts = {
        .part = {.receive_id = (uintptr_t)message | FERRY_ID_OF_MESSAGE, .length = match->size},
        .send_id = send_id,
        .is_last = true};
    ferry_send_header(peer, FERRY_AM_CTS, &cts, sizeof(cts), NULL);
}

void ferry_message_on_data(ferry_message_t *message, const void *data, size_t length)
{
    ferry_peer_t *peer = &message->match.proc->peer;
    message->match.type = FERRY_MESSAGE_EAGER;
    if (message->receive != NULL) {
        peer->sink = &message->receive->sink;
        ferry_request_unpack(message->receive, data, length);
        ferry_message_free(message);
    } else if (message->is_discarded) {
        peer->sink = NULL;
        ferry_message_free(message);
    } else {
        take_first_fragment(message, data, length);
    }
}

void ferry_message_free(ferry_message_t *message)
{
    ferry_proc_t *proc = message->match.proc;
    size_t cost = message->cost;
    if (message->match.type == FERRY_MESSAGE_RGET) {
        proc->rgets_unexpected--;
    } else if (message->match.type == FERRY_MESSAGE_RTS) {
        leave_unfetched(message);
    }
    free_data(message);
    ferry_pool_put(&proc->pt2pt->messages, message);
    ferry_budget_give_back(proc, cost);
}

void ferry_message_discard(ferry_message_t *message)
{
    ferry_peer_t *peer = &message->match.proc->peer;
    if (message->match.type == FERRY_MESSAGE_FETCHING) {
        message->is_discarded = true;
        return;
    }
    if (peer->sink == &message->sink) {
        peer->sink = NULL;
    }
    if (message->match.type == FERRY_MESSAGE_RGET) {
        ferry_rget_release(&message->match);
    }
    ferry_message_free(message);
}
