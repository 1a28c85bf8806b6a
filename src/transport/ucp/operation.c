#include "transport/ucp/operation.h"

#include "core/log.h"
#include "transport/send.h"
#include "transport/ucp/handshake.h"

ferry_ucp_operation_t *ferry_ucp_operation_get(ferry_ucp_iface_t *iface)
{
    return ferry_require_memory(ferry_pool_get(&iface->operations), "a UCX operation");
}

ferry_ucp_operation_t *ferry_ucp_operation_start(ferry_ucp_operation_t *operation,
                                                 ferry_ucp_ep_t *ep, ferry_completion_t *completion)
{
    operation->ep = ep;
    operation->sends = NULL;
    operation->completion = completion;
    operation->is_outstanding = false;
    operation->writes = false;
    operation->has_failed = false;
    operation->is_purged = false;
    operation->bounce_buffer = NULL;
    ucs_list_add_tail(&ep->operations, &operation->in_operations);
    ferry_ucp_iface_of(ep)->operation_count++;
    return operation;
}

char *ferry_ucp_operation_bounce_buffer(ferry_ucp_operation_t *operation)
{
    operation->bounce_buffer = ferry_require_memory(
        ferry_pool_get(&ferry_ucp_iface_of(operation->ep)->bounce_buffers), "a packed message");
    return operation->bounce_buffer;
}

static void notify(ferry_ucp_operation_t *operation, ucs_status_t status)
{
    ferry_ucp_ep_t *ep = operation->ep;
    ucs_list_del(&operation->in_operations);
    ferry_ucp_iface_of(ep)->operation_count--;
    ep->super.outstanding -= operation->is_outstanding;
    ferry_send_review_pace(ep->super.peer);
    for (ferry_pending_send_t *send = operation->sends, *next; send != NULL; send = next) {
        next = send->next_in_batch;
        ferry_pending_send_release(send, status);
    }
    ferry_completion_call(operation->completion, status);
}

static void put(ferry_ucp_operation_t *operation)
{
    ferry_ucp_iface_t *iface = ferry_ucp_iface_of(operation->ep);
    if (operation->bounce_buffer != NULL) {
        ferry_pool_put(&iface->bounce_buffers, operation->bounce_buffer);
    }
    ferry_pool_put(&iface->operations, operation);
}

void ferry_ucp_operation_complete(ferry_ucp_operation_t *operation, ucs_status_t status)
{
    if (!operation->is_purged) {
        if (FERRY_UNLIKELY(status != UCS_OK)) {
            /* A fragment is lost, so nothing after it can be delivered in order. */
            ferry_peer_t *peer = operation->ep->super.peer;
            ferry_peer_fail(peer, status);
            if (peer->is_failing) {
                operation->has_failed = true;
                return;
            }
        }
        notify(operation, status);
    }
    put(operation);
}

static void on_sent(void *request, ucs_status_t status, void *operation)
{
    ucp_request_free(request);
    ferry_ucp_operation_complete(operation, status);
}

ucp_request_param_t ferry_ucp_send_params(ferry_ucp_operation_t *operation)
{
    return (ucp_request_param_t){.op_attr_mask = FERRY_UCP_SEND_FIELDS,
                                 .flags = UCP_AM_SEND_FLAG_EAGER,
                                 .cb.send = on_sent,
                                 .user_data = operation};
}

void ferry_ucp_operation_posted(ferry_ucp_operation_t *operation, ucs_status_ptr_t request)
{
    ferry_worker_expect_network(operation->ep->super.iface->worker);
    if (!UCS_PTR_IS_PTR(request)) {
        ferry_ucp_operation_complete(operation, UCS_PTR_STATUS(request));
    }
}

bool ferry_ucp_may_write(ferry_ep_t *ep)
{
    ferry_ucp_operation_t *operation;
    ucs_list_for_each (operation, &((ferry_ucp_ep_t *)ep)->operations, in_operations) {
        if (operation->writes && !operation->has_failed) {
            return true;
        }
    }
    return false;
}

void ferry_ucp_purge(ferry_ep_t *super, ucs_status_t status)
{
    ferry_ucp_ep_t *ep = (ferry_ucp_ep_t *)super;
    ferry_ucp_operation_t *operation;
    ferry_ucp_operation_t *next;
    ucs_list_for_each_safe (operation, next, &ep->operations, in_operations) {
        operation->is_purged = true;
        notify(operation, status);
        if (operation->has_failed) {
            put(operation);
        }
    }
    ferry_reorder_purge(&ep->reorder);
    ferry_ucp_handshake_purge(ep);
}
