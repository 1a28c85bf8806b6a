/* The UCP context, worker and endpoints, and the arrival of active messages. */
#include "transport/ucp/iface.h"

#include <stdlib.h>

#include "transport/address.h"
#include "transport/connect.h"
#include "transport/ucp/batch.h"
#include "transport/ucp/handshake.h"
#include "transport/ucp/operation.h"
#include "transport/ucp/resources.h"

#define CACHE_LINE 64
#define PREFETCHED ((size_t)1024)

static FERRY_ALWAYS_INLINE ucs_status_t receive(ferry_ucp_iface_t *iface, unsigned id,
                                                const char *header, size_t header_size,
                                                const void *data, size_t length,
                                                const ucp_am_recv_param_t *param)
{
    /* UCP puts the header behind the payload. Fetching both at once saves the wait for one. */
    for (size_t at = CACHE_LINE; at < FERRY_MIN(length, PREFETCHED); at += CACHE_LINE) {
        __builtin_prefetch((const char *)data + at);
    }
    ferry_worker_t *worker = iface->super.worker;
    ferry_ucp_prefix_t prefix = {.job = worker->name.job};
    size_t prefix_size = ferry_ucp_prefix_size(id);
    memcpy(&prefix, header, prefix_size);
    ferry_peer_t *peer = id == FERRY_UCP_ID_SAME_JOB ? worker->peers_by_rank[prefix.rank] : NULL;
    if (FERRY_UNLIKELY(peer == NULL)) {
        peer = ferry_peer_get(worker, (ferry_name_t){prefix.job, prefix.rank});
    }
    if (FERRY_UNLIKELY(peer->is_dead)) {
        ferry_peer_note_dropped(peer, prefix.sequence_and_type & 0xff);
        return UCS_OK;
    }
    ferry_reorder_t *reorder = &((ferry_ucp_ep_t *)peer->base)->reorder;
    ferry_fragment_t fragment = {.sequence = prefix.sequence_and_type >> 8,
                                 .type = prefix.sequence_and_type & 0xff,
                                 .is_rndv = (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0,
                                 .header = header + prefix_size,
                                 .header_size = header_size - prefix_size,
                                 .data = data,
                                 .length = length};
    if (FERRY_LIKELY(!fragment.is_rndv && ferry_reorder_pass(reorder, peer, fragment.sequence))) {
        ferry_worker_dispatch(worker, peer, fragment.type, fragment.header, data, length);
        return UCS_OK;
    }
    iface->arriving_descriptor = fragment.is_rndv ? data : NULL;
    ferry_reorder_receive(reorder, peer, &fragment);
    bool is_kept = iface->arriving_descriptor != NULL;
    iface->arriving_descriptor = NULL;
    return is_kept ? UCS_INPROGRESS : UCS_OK;
}

static ucs_status_t on_same_job(void *iface, const void *header, size_t header_size, void *data,
                                size_t length, const ucp_am_recv_param_t *param)
{
    return receive(iface, FERRY_UCP_ID_SAME_JOB, header, header_size, data, length, param);
}

static ucs_status_t on_foreign(void *iface, const void *header, size_t header_size, void *data,
                               size_t length, const ucp_am_recv_param_t *param)
{
    return receive(iface, FERRY_UCP_ID_FOREIGN, header, header_size, data, length, param);
}

static FERRY_NOINLINE ucs_status_t receive_short(void *iface, char *wire, size_t length)
{
    size_t header_size = offsetof(ferry_ucp_short_t, payload);
    return on_same_job(iface, wire, header_size, wire + header_size, length - header_size,
                       &(ucp_am_recv_param_t){0});
}

/* The time of a tiny message is this path's length. */
static ucs_status_t on_short(void *iface, const void *header, size_t header_size, void *data,
                             size_t length, const ucp_am_recv_param_t *param)
{
    (void)header, (void)header_size, (void)param;
    ferry_worker_t *worker = ((ferry_iface_t *)iface)->worker;
    char *wire = data;
    uint32_t rank;
    uint32_t sequence_and_type;
    memcpy(&rank, wire + offsetof(ferry_ucp_short_t, rank), sizeof(rank));
    memcpy(&sequence_and_type, wire + offsetof(ferry_ucp_short_t, sequence_and_type),
           sizeof(sequence_and_type));
    ferry_peer_t *peer = worker->peers_by_rank[rank];
    if (FERRY_UNLIKELY(peer == NULL || peer->is_dead ||
                       !ferry_reorder_pass(&((ferry_ucp_ep_t *)peer->base)->reorder, peer,
                                           sequence_and_type >> 8))) {
        return receive_short(iface, wire, length);
    }
    ferry_worker_dispatch(
        worker, peer, sequence_and_type & 0xff, wire + offsetof(ferry_ucp_short_t, header),
        wire + offsetof(ferry_ucp_short_t, payload), length - offsetof(ferry_ucp_short_t, payload));
    return UCS_OK;
}

static ucs_status_t on_handshake(void *iface, const void *header, size_t header_size, void *data,
                                 size_t length, const ucp_am_recv_param_t *param)
{
    (void)iface, (void)header, (void)header_size, (void)data, (void)length, (void)param;
    return UCS_OK;
}

static unsigned progress(ferry_callback_t *callback)
{
    ferry_ucp_iface_t *iface = ucs_container_of(callback, ferry_ucp_iface_t, progress);
    if (iface->operation_count > 0) {
        ferry_worker_expect_network(iface->super.worker);
    }
    return ucp_worker_progress(iface->handle);
}

static ucs_status_t open_context(ferry_ucp_iface_t *iface, const ucp_config_t *config)
{
    ferry_worker_t *worker = iface->super.worker;
    ucp_params_t params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS |
                      UCP_PARAM_FIELD_ESTIMATED_NUM_PPN,
        .features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64,
        .estimated_num_eps = worker->job_size,
        .estimated_num_ppn = worker->ranks_on_node};
    if (worker->config.progress != FERRY_PROGRESS_OFF) {
        params.features |= UCP_FEATURE_WAKEUP;
    }
    ucs_status_t status = ucp_init(&params, config, &iface->context);
    if (status != UCS_OK) {
        iface->context = NULL;
        return status;
    }
    worker->resources = ferry_resources_of_context(iface->context);
    if (worker->resources == NULL ||
        !ferry_resources_abilities(iface->context, &worker->abilities)) {
        return UCS_ERR_NO_MEMORY;
    }
    /* UCX aborts when it is asked about a worker that has no transport for active messages. */
    bool has_messages =
        (worker->abilities & (FERRY_CAN_SHARE_MEMORY | FERRY_CAN_RDMA | FERRY_CAN_TCP)) ||
        strstr(worker->resources, "self/") != NULL;
    return has_messages ? UCS_OK : UCS_ERR_NO_DEVICE;
}

static ucs_status_t open_worker(ferry_ucp_iface_t *iface)
{
    /* Our own lock serialises threads, so a UCX without thread support serves too. Leftover
     * requests are reported in MPI's terms, not UCX's. */
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE |
                                                UCP_WORKER_PARAM_FIELD_FLAGS,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED,
                                  .flags = UCP_WORKER_FLAG_IGNORE_REQUEST_LEAK};
    ucs_status_t status = ucp_worker_create(iface->context, &params, &iface->handle);
    if (status != UCS_OK) {
        iface->handle = NULL;
        return status;
    }
    iface->super.worker->host->protect_segments();

    ucp_worker_attr_t attributes = {.field_mask = UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER};
    status = ucp_worker_query(iface->handle, &attributes);
    iface->max_am_header = attributes.max_am_header;
    return status;
}

static ucs_status_t set_handlers(ferry_ucp_iface_t *iface)
{
    static const ucp_am_recv_callback_t callbacks[] = {[FERRY_UCP_ID_SAME_JOB] = on_same_job,
                                                       [FERRY_UCP_ID_FOREIGN] = on_foreign,
                                                       [FERRY_UCP_ID_SHORT] = on_short,
                                                       [FERRY_UCP_ID_HANDSHAKE] = on_handshake};
    ucs_status_t status = UCS_OK;
    for (unsigned id = 0; id < FERRY_UCP_IDS && status == UCS_OK; id++) {
        ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                                                        UCP_AM_HANDLER_PARAM_FIELD_CB |
                                                        UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                          .id = id,
                                          .cb = callbacks[id],
                                          .arg = iface};
        status = ucp_worker_set_am_recv_handler(iface->handle, &handler);
    }
    return status;
}

static ucs_status_t open_iface(ferry_iface_t *super, const void *config, const char **failed_step)
{
    ferry_ucp_iface_t *iface = (ferry_ucp_iface_t *)super;
    ferry_worker_t *worker = super->worker;
    ferry_pool_init(&iface->operations, &worker->pools, sizeof(ferry_ucp_operation_t), NULL, NULL);
    ferry_pool_init(&iface->bounce_buffers, &worker->pools, FERRY_MAX_FRAGMENT, NULL, NULL);
    worker->handlers[FERRY_AM_BATCH] = ferry_ucp_on_batch;
    worker->handlers[FERRY_AM_PIECE] = ferry_ucp_on_piece;
    iface->progress.run = progress;
    ucs_list_add_tail(&worker->network_progress, &iface->progress.link);

    *failed_step = "malloc";
    ucs_status_t status =
        ferry_ucp_limits_init(iface, config) ? ferry_ucp_rndv_init(iface) : UCS_ERR_NO_MEMORY;
    if (status == UCS_OK) {
        status = ferry_ucp_send_init(iface);
    }
    if (status == UCS_OK) {
        *failed_step = "ucp_init";
        status = open_context(iface, config);
    }
    if (status == UCS_OK) {
        *failed_step = "ucp_worker_create";
        status = open_worker(iface);
    }
    if (status == UCS_OK) {
        ferry_ucp_wakeup_init(iface);
        *failed_step = "ucp_worker_set_am_recv_handler";
        status = set_handlers(iface);
    }
    return status;
}

static void close_iface(ferry_iface_t *super)
{
    ferry_ucp_iface_t *iface = (ferry_ucp_iface_t *)super;
    if (iface->handle != NULL) {
        ucp_worker_destroy(iface->handle);
    }
    if (iface->context != NULL) {
        ucp_cleanup(iface->context);
    }
    if (iface->sink_datatype != 0) {
        ucp_dt_destroy(iface->sink_datatype);
    }
    if (iface->source_datatype != 0) {
        ucp_dt_destroy(iface->source_datatype);
    }
    ferry_ucp_limits_cleanup(iface);
    free(super->worker->resources);
    super->worker->resources = NULL;
    ferry_pool_cleanup(&iface->bounce_buffers);
    ferry_pool_cleanup(&iface->operations);
}

static void *get_address(ferry_iface_t *super, bool for_local_peers, size_t *size)
{
    ucp_worker_h handle = ((ferry_ucp_iface_t *)super)->handle;
    /* With no network, the whole address still serves another mpirun's job on this host. */
    bool whole = for_local_peers || !(super->worker->abilities & (FERRY_CAN_RDMA | FERRY_CAN_TCP));
    ucp_worker_attr_t attributes = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS |
                                                  UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
                                    .address_flags = whole ? 0 : UCP_WORKER_ADDRESS_FLAG_NET_ONLY};
    if (ucp_worker_query(handle, &attributes) != UCS_OK) {
        return NULL;
    }
    *size = attributes.address_length;
    void *address = malloc(*size);
    if (address != NULL) {
        memcpy(address, attributes.address, *size);
    }
    ucp_worker_release_address(handle, attributes.address);
    return address;
}

static ferry_ep_t *create_ep(ferry_iface_t *iface, ferry_peer_t *peer)
{
    ferry_ucp_ep_t *ep = (ferry_ucp_ep_t *)ferry_ep_new(iface, peer);
    ep->id = ferry_peer_is_foreign(peer) ? FERRY_UCP_ID_FOREIGN : FERRY_UCP_ID_SAME_JOB;
    ferry_reorder_init(&ep->reorder);
    ucs_list_head_init(&ep->operations);
    return &ep->super;
}

static void on_endpoint_error(void *peer, ucp_ep_h handle, ucs_status_t status)
{
    (void)handle;
    ferry_peer_fail(peer, status);
}

ucs_status_t ferry_ucp_create_handle(ferry_ucp_ep_t *ep, ucp_ep_h *handle)
{
    const ferry_ep_t *super = &ep->super;
    size_t size;
    /* Error mode PEER would rule out shared memory. The handler is called in mode NONE too. */
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = ferry_address_of_iface(super->peer->address, super->iface, &size),
        .err_mode = UCP_ERR_HANDLING_MODE_NONE,
        .err_handler = {on_endpoint_error, super->peer}};
    ucs_status_t status = ucp_ep_create(ferry_ucp_iface_of(ep)->handle, &params, handle);
    if (status != UCS_OK) {
        *handle = NULL;
    }
    return status;
}

static ucs_status_t connect_ep(ferry_ep_t *super)
{
    ferry_ucp_ep_t *ep = (ferry_ucp_ep_t *)super;
    ferry_ucp_iface_t *iface = ferry_ucp_iface_of(ep);
    ucs_status_t status = ferry_ucp_create_handle(ep, &ep->handle);
    if (status != UCS_OK) {
        return status;
    }
    ferry_ucp_limits_apply(ep);
    ferry_ucp_handshake_init(ep);
    if (iface->spare == NULL) {
        ferry_ucp_reserve_spare(iface);
    }
    iface->super.worker->endpoint_count++;
    ferry_worker_expect_network(iface->super.worker);
    return UCS_OK;
}

static void on_closed(void *request, ucs_status_t status, void *peer)
{
    (void)status;
    ucp_request_free(request);
    ((ferry_peer_t *)peer)->is_closing = false;
}

static void disconnect_ep(ferry_ep_t *super)
{
    ferry_ucp_ep_t *ep = (ferry_ucp_ep_t *)super;
    ucp_request_param_t params = {.op_attr_mask =
                                      UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                  .cb.send = on_closed,
                                  .user_data = super->peer};
    super->peer->is_closing = UCS_PTR_IS_PTR(ucp_ep_close_nbx(ep->handle, &params));
    ep->handle = NULL;
    super->iface->worker->endpoint_count--;
    ferry_worker_expect_network(super->iface->worker);
}

static char *describe(const ferry_ep_t *ep)
{
    ucp_ep_h handle = ((const ferry_ucp_ep_t *)ep)->handle;
    return handle == NULL ? NULL : ferry_resources_of_endpoint(handle);
}

const ferry_transport_ops_t ferry_ucp_transport = {
    .name = "ucp",
    .kind = FERRY_EP_NETWORK,
    .iface_size = sizeof(ferry_ucp_iface_t),
    .ep_size = sizeof(ferry_ucp_ep_t),
    .open = open_iface,
    .close = close_iface,
    .get_address = get_address,
    .create_ep = create_ep,
    .connect = connect_ep,
    .disconnect = disconnect_ep,
    .purge = ferry_ucp_purge,
    .describe = describe,
    .send_immediate = ferry_ucp_send_immediate,
    .send_short = ferry_ucp_send_short,
    .send_pending = ferry_ucp_send_pending,
    .holds = ferry_ucp_holds,
    .rndv_receive = ferry_ucp_rndv_receive,
    .rndv_release = ferry_ucp_rndv_release,
    .may_write = ferry_ucp_may_write,
    .mem_alloc = ferry_ucp_mem_alloc,
    .mem_free = ferry_ucp_mem_free,
    .mem_attach = ferry_ucp_mem_attach,
    .mem_detach = ferry_ucp_mem_detach,
};

/* A worker that was never set up is all zero. */
static const ferry_ucp_iface_t *find_iface(const ferry_worker_t *worker)
{
    static const ferry_ucp_iface_t closed;
    const ferry_iface_t *iface =
        worker->host == NULL ? NULL : ferry_iface_find(worker, &ferry_ucp_transport);
    return iface == NULL ? &closed : (const ferry_ucp_iface_t *)iface;
}

ucp_context_h ferry_ucp_context(const ferry_worker_t *worker)
{
    return find_iface(worker)->context;
}

ucp_worker_h ferry_ucp_worker(const ferry_worker_t *worker)
{
    return find_iface(worker)->handle;
}

ucp_ep_h ferry_ucp_ep(const ferry_peer_t *peer)
{
    return peer->base->ops == &ferry_ucp_transport ? ((ferry_ucp_ep_t *)peer->base)->handle : NULL;
}
