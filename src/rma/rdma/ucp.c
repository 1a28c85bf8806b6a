/* UCP's one-sided operations as parts of a request. */
#include "rma/flush.h"
#include "rma/rdma/rdma.h"

ucs_status_t ferry_rdma_connect_self(const ferry_worker_t *worker, uint32_t address_flags,
                                     ucp_ep_h *ep)
{
    ucp_worker_h handle = ferry_ucp_worker(worker);
    ucp_worker_attr_t attributes = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS |
                                                  UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
                                    .address_flags = address_flags};
    ucs_status_t status = ucp_worker_query(handle, &attributes);
    if (status == UCS_OK) {
        ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                  .address = attributes.address};
        status = ucp_ep_create(handle, &params, ep);
        ucp_worker_release_address(handle, attributes.address);
    }
    return status;
}

/* The worker reaches this process without UCP, and so has no endpoint for it. */
static ucp_ep_h loopback_endpoint(ferry_rma_t *rma)
{
    ucp_ep_h *ep = &ferry_rma_rdma(rma)->loopback;
    ucs_status_t status = *ep != NULL ? UCS_OK : ferry_rdma_connect_self(rma->worker, 0, ep);
    if (status != UCS_OK) {
        *ep = NULL;
        ferry_log("UCX cannot connect this process to itself (%s), which a window needs. Add self "
                  "to UCX_TLS, or set osc_ferry_mode=message.",
                  ucs_status_string(status));
    }
    return *ep;
}

static ucp_ep_h endpoint(ferry_target_t *target)
{
    if (target == ferry_window_self(target->window)) {
        return loopback_endpoint(target->window->rma);
    }
    if (ferry_target_connect(target) != FERRY_RMA_OK) {
        return NULL;
    }
    ucp_ep_h ep = ferry_ucp_ep(target->peer);
    if (ep == NULL) {
        ferry_peer_report_failure(target->peer);
    }
    return ep;
}

static void report_failure(ferry_target_t *target, ucs_status_t status)
{
    if (target->peer != NULL && !ferry_peer_is_self(target->peer)) {
        ferry_peer_fail(target->peer, status);
        /* The operation's error may end the job before the worker would report it. */
        ferry_peer_report_failure(target->peer);
    } else {
        ferry_log("RDMA to this process's own window failed (%s).", ucs_status_string(status));
    }
}

static void complete_part(ferry_rma_request_t *request, ucs_status_t status)
{
    if (status != UCS_OK && !request->target->window->worker->finalizing) {
        report_failure(request->target, status);
    }
    ferry_completion_call(&request->part_completion, status);
}

static void on_complete(void *ucp_request, ucs_status_t status, void *request)
{
    ucp_request_free(ucp_request);
    complete_part(request, status);
}

/* Adds a part. NULL, with the request failed, if the operation should not start. */
static ucp_ep_h prepare(ferry_rma_request_t *request, ferry_rdma_handle_t *handle,
                        ucp_request_param_t *params)
{
    ucp_ep_h ep = request->error == FERRY_RMA_OK ? endpoint(request->target) : NULL;
    if (ep != NULL && handle != NULL && handle->rkey == NULL) {
        ucs_status_t status = ucp_ep_rkey_unpack(ep, handle->key, &handle->rkey);
        if (status != UCS_OK) {
            report_failure(request->target, status);
            handle->rkey = NULL;
            ep = NULL;
        }
    }
    if (ep == NULL) {
        request->error = ferry_first_error(request->error, FERRY_RMA_ERR_OTHER);
        return NULL;
    }
    ferry_rma_request_add_part(request, FERRY_PART_BYTES);
    params->op_attr_mask |= UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
    params->cb.send = on_complete;
    params->user_data = request;
    return ep;
}

static void posted(ferry_rma_request_t *request, ucs_status_ptr_t ucp_request)
{
    ferry_worker_expect_network(request->target->window->worker);
    if (!UCS_PTR_IS_PTR(ucp_request)) {
        complete_part(request, UCS_PTR_STATUS(ucp_request));
    }
}

void ferry_rdma_read(ferry_rma_request_t *request, ferry_rdma_handle_t *handle, uint64_t offset,
                     void *to, size_t length)
{
    ucp_request_param_t params = {0};
    ucp_ep_h ep = prepare(request, handle, &params);
    if (ep != NULL) {
        posted(request,
               ucp_get_nbx(ep, to, length, handle->address + offset, handle->rkey, &params));
    }
}

void ferry_rdma_write(ferry_rma_request_t *request, ferry_rdma_handle_t *handle, uint64_t offset,
                      const void *from, size_t length)
{
    ucp_request_param_t params = {0};
    ucp_ep_h ep = prepare(request, handle, &params);
    if (ep != NULL) {
        posted(request,
               ucp_put_nbx(ep, from, length, handle->address + offset, handle->rkey, &params));
    }
}

void ferry_rdma_atomic(ferry_rma_request_t *request, ferry_rdma_handle_t *handle, uint64_t offset,
                       ucp_atomic_op_t opcode, size_t size, const void *operand, void *old)
{
    ucp_request_param_t params = {.op_attr_mask =
                                      UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER,
                                  .datatype = ucp_dt_make_contig(size)};
    params.reply_buffer = old;
    ucp_ep_h ep = prepare(request, handle, &params);
    if (ep != NULL) {
        posted(request, ucp_atomic_op_nbx(ep, opcode, operand, 1, handle->address + offset,
                                          handle->rkey, &params));
    }
}

void ferry_rdma_flush(ferry_rma_request_t *request)
{
    ucp_request_param_t params = {0};
    ucp_ep_h ep = prepare(request, NULL, &params);
    if (ep != NULL) {
        posted(request, ucp_ep_flush_nbx(ep, &params));
    }
}

int ferry_rdma_read_state(ferry_target_t *target, size_t offset, void *to, size_t length,
                          const char *call)
{
    ferry_rma_request_t *request = ferry_rma_request_new(target, NULL);
    ferry_rdma_read(request, &ferry_rdma_target(target)->state, offset, to, length);
    return ferry_rma_request_wait(request, call);
}

int ferry_rdma_write_state(ferry_target_t *target, size_t offset, uint64_t word, const char *call)
{
    ferry_rma_request_t *request = ferry_rma_request_new(target, NULL);
    ferry_rdma_write(request, &ferry_rdma_target(target)->state, offset, &word, sizeof(word));
    ferry_rdma_flush(request);
    int error = ferry_rma_request_wait(request, call);
    /* To our own state, that was a store by this CPU, which a later read must not overtake. */
    ferry_memory_fence();
    return error;
}
