#include "rma/am/am.h"

#include <stdlib.h>

typedef struct reassembly {
    ferry_sink_t sink;
    ucs_list_link_t in_reassemblies;
    ferry_peer_t *peer;
    ferry_am_handler_t *handler;
    size_t received;
    size_t total;
    char header[FERRY_MAX_HEADER];
    char bytes[];
} reassembly_t;

static void on_bounce_sent(ferry_completion_t *completion, ucs_status_t status)
{
    ferry_bounce_t *bounce = ucs_container_of(completion, ferry_bounce_t, completion);
    if (bounce->target != NULL) {
        ferry_target_unreserve(bounce->target, FERRY_PART_BYTES + bounce->size);
        if (status != UCS_OK) {
            ferry_target_fail(bounce->target, FERRY_RMA_ERR_OTHER);
        }
    }
    free(bounce);
}

ferry_bounce_t *ferry_bounce_new(ferry_target_t *target, size_t size)
{
    ferry_bounce_t *bounce =
        ferry_require_memory(malloc(sizeof(*bounce) + size), "a one-sided operation");
    *bounce = (ferry_bounce_t){{on_bounce_sent}, target, size};
    if (target != NULL) {
        ferry_target_reserve(target, FERRY_PART_BYTES + size);
    }
    return bounce;
}

void ferry_rma_am_send_zcopy(ferry_peer_t *peer, unsigned type, unsigned flags, const void *header,
                             size_t header_size, const void *data, size_t length,
                             ferry_completion_t *completion)
{
    ferry_buffer_t buffer;
    ferry_buffer_init(&buffer, data, length);
    ferry_send(peer, &(ferry_am_t){.type = type,
                                   .flags = flags,
                                   .header = header,
                                   .header_size = header_size,
                                   .payload = &buffer,
                                   .length = length,
                                   .completion = completion});
}

void ferry_rma_am_send_control(ferry_target_t *target, ferry_control_kind_t kind, bool exclusive)
{
    if (kind == FERRY_CONTROL_FLUSH || kind == FERRY_CONTROL_UNLOCK) {
        target->acks_requested++;
        target->needs_ack = false;
    }
    ferry_control_header_t header = {(uintptr_t)target, target->window_id, target->window->rank,
                                     kind, exclusive};
    ferry_rma_am_send(target->peer, target, FERRY_RMA_AM_CONTROL, 0, &header, sizeof(header), NULL,
                      0);
}

int ferry_rma_am_notify(ferry_target_t *target, ferry_control_kind_t kind)
{
    int error = ferry_target_connect(target);
    if (error == FERRY_RMA_OK) {
        ferry_rma_am_send_control(target, kind, false);
        ferry_send_push(target->peer);
    }
    return error;
}

void ferry_rma_am_reply(ferry_peer_t *peer, uint64_t cookie, ferry_reply_kind_t kind, int error)
{
    ferry_reply_header_t reply = {.cookie = cookie, .kind = kind, .error = (uint16_t)error};
    ferry_rma_am_send(peer, NULL, FERRY_RMA_AM_REPLY, 0, &reply, sizeof(reply), NULL, 0);
}

static void drop(reassembly_t *reassembly)
{
    reassembly->peer->sink = NULL;
    ucs_list_del(&reassembly->in_reassemblies);
    free(reassembly);
}

static void take(ferry_sink_t *sink, const void *data, size_t length)
{
    reassembly_t *reassembly = ucs_container_of(sink, reassembly_t, sink);
    ferry_copy(reassembly->bytes + reassembly->received, data, length);
    reassembly->received += length;
    if (reassembly->received == reassembly->total) {
        reassembly->handler(reassembly->peer, reassembly->header, reassembly->bytes,
                            reassembly->total);
        drop(reassembly);
    }
}

void ferry_rma_am_reassemble(ferry_peer_t *peer, ferry_am_handler_t *handler, const void *header,
                             size_t header_size, const void *data, size_t length, size_t total)
{
    reassembly_t *reassembly =
        ferry_require_memory(malloc(sizeof(*reassembly) + total), "a one-sided operation");
    *reassembly = (reassembly_t){.sink = {take}, .peer = peer, .handler = handler, .total = total};
    memcpy(reassembly->header, header, header_size);
    ucs_list_add_tail(&ferry_rma_am(peer->worker->rma)->reassemblies, &reassembly->in_reassemblies);
    peer->sink = &reassembly->sink;
    take(&reassembly->sink, data, length);
}

/* Those of every peer, for NULL. */
static void drop_reassemblies(ferry_rma_t *rma, const ferry_peer_t *peer)
{
    reassembly_t *reassembly;
    reassembly_t *next;
    ucs_list_for_each_safe (reassembly, next, &ferry_rma_am(rma)->reassemblies, in_reassemblies) {
        if (peer == NULL || reassembly->peer == peer) {
            drop(reassembly);
        }
    }
}

static void open_backend(ferry_rma_t *rma)
{
    ferry_rma_am_t *am = ferry_rma_am(rma);
    ucs_list_head_init(&am->reassemblies);
    ucs_list_head_init(&am->lock_queues);
    ferry_callback_init(&am->progress_queues, ferry_lock_queues_progress);
    ferry_am_handler_t **handlers = rma->worker->handlers;
    handlers[FERRY_RMA_AM_OP] = ferry_rma_am_on_op;
    handlers[FERRY_RMA_AM_CONTROL] = ferry_rma_am_on_control;
    handlers[FERRY_RMA_AM_REPLY] = ferry_rma_am_on_reply;
    handlers[FERRY_RMA_AM_RNDV_PUT] = ferry_rma_am_on_rndv_put;
    handlers[FERRY_RMA_AM_RNDV_GET] = ferry_rma_am_on_rndv_get;
    handlers[FERRY_RMA_AM_RNDV_REPLY] = ferry_rma_am_on_rndv_reply;
}

static void peer_failed(ferry_rma_t *rma, ferry_peer_t *peer)
{
    drop_reassemblies(rma, peer);
    ferry_lock_queues_tick(rma);
}

static void cleanup(ferry_rma_t *rma)
{
    drop_reassemblies(rma, NULL);
    ferry_callback_cancel(&ferry_rma_am(rma)->progress_queues);
}

static int window_create(ferry_window_t *window, const ferry_rank_info_t *infos)
{
    (void)infos;
    ferry_worker_lock(window->worker);
    ferry_lock_queue_create(window);
    ferry_worker_unlock(window->worker);
    window->remote_backend = &ferry_rma_am_backend;
    return FERRY_RMA_OK;
}

static void window_destroy(ferry_window_t *window, bool agreed)
{
    (void)agreed;
    ferry_worker_lock(window->worker);
    ferry_lock_queue_destroy(window);
    ferry_worker_unlock(window->worker);
}

int ferry_rma_am_post(ferry_target_t *target)
{
    return ferry_rma_am_notify(target, FERRY_CONTROL_POST);
}

/* It arrives after the fragments before it, so they need only have left. */
int ferry_rma_am_complete(ferry_target_t *target)
{
    return ferry_rma_am_notify(target, FERRY_CONTROL_COMPLETE);
}

const ferry_backend_t ferry_rma_am_backend = {
    .context_size = sizeof(ferry_rma_am_t),
    .open = open_backend,
    .tick = ferry_lock_queues_tick,
    .arm = ferry_lock_queues_arm,
    .peer_failed = peer_failed,
    .cleanup = cleanup,
    .window_create = window_create,
    .window_destroy = window_destroy,
    .access = ferry_rma_am_access,
    .access_device = ferry_rma_am_access_device,
    .access_short = ferry_rma_am_access_short,
    .check_attached = ferry_rma_am_check_attached,
    .flush_start = ferry_rma_am_flush_start,
    .lock = ferry_rma_am_lock,
    .unlock = ferry_rma_am_unlock,
    .post = ferry_rma_am_post,
    .complete = ferry_rma_am_complete,
};
