/* UCP's one-sided operations, as parts of a pending. */
#include "rma/epoch.h"
#include "rma/nic_state.h"

/* The link reaches this process without UCP. The worker takes this endpoint with it. */
static ucp_ep_h loopback_endpoint(void)
{
    ucp_ep_h ep = ferry_rma.loopback;
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS};
    ucp_address_t *address;
    size_t size;
    if (ep != NULL ||
        ucp_worker_get_address(ferry_ucp_worker(&ferry_ompi_worker), &address, &size) != UCS_OK) {
        return ep;
    }
    params.address = address;
    ucs_status_t status = ucp_ep_create(ferry_ucp_worker(&ferry_ompi_worker), &params, &ep);
    ucp_worker_release_address(ferry_ucp_worker(&ferry_ompi_worker), address);
    if (status != UCS_OK) {
        ep = NULL;
        ferry_log("UCX cannot connect this process to itself (%s), which a window needs. Add self "
                  "to UCX_TLS, or set osc_ferry_mode=message.",
                  ucs_status_string(status));
    }
    ferry_rma.loopback = ep;
    return ep;
}

static ucp_ep_h endpoint(ferry_target_t *target)
{
    if (ferry_target_rank(target) == target->window->rank) {
        return loopback_endpoint();
    }
    if (ferry_target_connect(target) != MPI_SUCCESS) {
        return NULL;
    }
    if (ferry_ucp_ep(target->peer) == NULL) {
        ferry_peer_report_failure(target->peer);
    }
    return ferry_ucp_ep(target->peer);
}

static void explain(ferry_target_t *target, ucs_status_t status)
{
    if (target->peer != NULL && !ferry_peer_is_self(target->peer)) {
        ferry_peer_fail(target->peer, status);
        /* The operation's error may end the job before the link would speak. */
        ferry_peer_report_failure(target->peer);
    } else {
        ferry_log("RDMA to this process's own window failed (%s).", ucs_status_string(status));
    }
}

/* NULL, with the pending failed, if the operation should not start. */
static ucp_ep_h prepare(ferry_pending_t *pending, ferry_remote_t *remote)
{
    ucp_ep_h ep = pending->error == MPI_SUCCESS ? endpoint(pending->target) : NULL;
    if (ep != NULL && remote != NULL && remote->rkey == NULL) {
        ucs_status_t status = ucp_ep_rkey_unpack(ep, remote->grant.key, &remote->rkey);
        if (status != UCS_OK) {
            explain(pending->target, status);
            remote->rkey = NULL;
            ep = NULL;
        }
    }
    if (ep == NULL) {
        pending->error = ferry_first_error(pending->error, MPI_ERR_OTHER);
    } else {
        ferry_pending_add_part(pending, FERRY_PART_COST);
    }
    return ep;
}

static void land(ferry_pending_t *pending, ucs_status_t status)
{
    if (status != UCS_OK && !ferry_ompi_worker.finalizing) {
        explain(pending->target, status);
    }
    ferry_completion_call(&pending->part_done, status);
}

static void on_landed(void *request, ucs_status_t status, void *pending)
{
    ucp_request_free(request);
    land(pending, status);
}

static ucp_request_param_t callback(ucp_send_nbx_callback_t call, void *argument)
{
    return (ucp_request_param_t){.op_attr_mask =
                                     UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                 .cb.send = call,
                                 .user_data = argument};
}

static void depart(ferry_pending_t *pending, ucs_status_ptr_t request)
{
    ferry_worker_expect_network(&ferry_ompi_worker);
    if (!UCS_PTR_IS_PTR(request)) {
        land(pending, UCS_PTR_STATUS(request));
    }
}

void ferry_rdma_read(ferry_pending_t *pending, ferry_remote_t *remote, uint64_t address, void *to,
                     size_t length)
{
    ucp_ep_h ep = prepare(pending, remote);
    ucp_request_param_t params = callback(on_landed, pending);
    if (ep != NULL) {
        depart(pending, ucp_get_nbx(ep, to, length, address, remote->rkey, &params));
    }
}

void ferry_rdma_write(ferry_pending_t *pending, ferry_remote_t *remote, uint64_t address,
                      const void *from, size_t length)
{
    ucp_ep_h ep = prepare(pending, remote);
    ucp_request_param_t params = callback(on_landed, pending);
    if (ep != NULL) {
        depart(pending, ucp_put_nbx(ep, from, length, address, remote->rkey, &params));
    }
}

void ferry_rdma_add(ferry_pending_t *pending, ferry_remote_t *remote, uint64_t address,
                    const uint64_t *term, uint64_t *old)
{
    ucp_ep_h ep = prepare(pending, remote);
    ucp_request_param_t params = callback(on_landed, pending);
    params.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER;
    params.datatype = ucp_dt_make_contig(sizeof(*term));
    params.reply_buffer = old;
    if (ep != NULL) {
        depart(pending,
               ucp_atomic_op_nbx(ep, UCP_ATOMIC_OP_ADD, term, 1, address, remote->rkey, &params));
    }
}

void ferry_rdma_flush(ferry_pending_t *pending)
{
    ucp_ep_h ep = prepare(pending, NULL);
    ucp_request_param_t params = callback(on_landed, pending);
    if (ep != NULL) {
        depart(pending, ucp_ep_flush_nbx(ep, &params));
    }
}

static void answer(ferry_target_t *target, ucs_status_t status)
{
    target->answered++;
    if (status != UCS_OK) {
        ferry_target_fail(target, MPI_ERR_OTHER);
    }
}

static void on_flushed(void *request, ucs_status_t status, void *target)
{
    ucp_request_free(request);
    answer(target, status);
}

void ferry_nic_ask(ferry_target_t *target)
{
    target->asked++;
    target->unconfirmed = false;
    ucp_ep_h ep = endpoint(target);
    ucp_request_param_t params = callback(on_flushed, target);
    ucs_status_ptr_t request =
        ep == NULL ? UCS_STATUS_PTR(UCS_ERR_UNREACHABLE) : ucp_ep_flush_nbx(ep, &params);
    ferry_worker_expect_network(&ferry_ompi_worker);
    if (!UCS_PTR_IS_PTR(request)) {
        answer(target, UCS_PTR_STATUS(request));
    }
}

int ferry_board_read(ferry_target_t *target, size_t offset, void *to, size_t length,
                     const char *call)
{
    ferry_pending_t *pending = ferry_pending_open(target, NULL);
    ferry_rdma_read(pending, &ferry_nic_target(target)->board, ferry_board_address(target, offset),
                    to, length);
    return ferry_pending_await(pending, call);
}

int ferry_board_write(ferry_target_t *target, size_t offset, uint64_t word, const char *call)
{
    ferry_pending_t *pending = ferry_pending_open(target, NULL);
    ferry_rdma_write(pending, &ferry_nic_target(target)->board, ferry_board_address(target, offset),
                     &word, sizeof(word));
    ferry_rdma_flush(pending);
    int error = ferry_pending_await(pending, call);
    /* To our own board, that was a store by this CPU, which a later read must not overtake. */
    ferry_memory_fence();
    return error;
}
