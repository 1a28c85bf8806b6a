#include "transport/connect.h"
#include "transport/ucp/batch.h"

#define FRAGMENT_ALIGNMENT ((size_t)64)

/* Returns the size of UCP's header. */
static FERRY_ALWAYS_INLINE size_t write_header(char *wire, const ferry_ucp_ep_t *ep, unsigned type,
                                               const char *header, size_t header_size)
{
    ferry_name_t name = ep->super.iface->worker->name;
    ferry_ucp_prefix_t prefix = {name.rank, ep->next_sequence << 8 | type, name.job};
    size_t prefix_size = ferry_ucp_prefix_size(ep->id);
    memcpy(wire, &prefix, sizeof(prefix));
    if (header_size == 3 * sizeof(uint32_t)) {
        /* An envelope, field by field. A wider load of fields just stored would wait for all
         * earlier stores, and so for the last fragment's cache miss. */
        for (size_t at = 0; at < header_size; at += sizeof(uint32_t)) {
            memcpy(wire + prefix_size + at, header + at, sizeof(uint32_t));
            __asm__("" ::: "memory");
        }
    } else {
        ferry_copy(wire + prefix_size, header, header_size);
    }
    return prefix_size + header_size;
}

static FERRY_ALWAYS_INLINE void count_sent(ferry_ucp_ep_t *ep)
{
    ep->next_sequence++;
    if (FERRY_UNLIKELY(ep->super.short_sends_due > 0)) {
        ep->super.short_sends_due--;
    }
    ferry_worker_expect_network(ep->super.iface->worker);
}

static void count_outstanding(ferry_ucp_operation_t *operation)
{
    operation->is_outstanding = true;
    operation->ep->super.outstanding++;
}

static void on_sent(void *request, ucs_status_t status, void *operation)
{
    ucp_request_free(request);
    ferry_ucp_operation_complete(operation, status);
}

static ucp_request_param_t send_params(ferry_ucp_operation_t *operation)
{
    return (ucp_request_param_t){.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                                 UCP_OP_ATTR_FIELD_USER_DATA |
                                                 UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = UCP_AM_SEND_FLAG_EAGER,
                                 .cb.send = on_sent,
                                 .user_data = operation};
}

void ferry_ucp_reserve_spare(ferry_ucp_iface_t *iface)
{
    iface->spare = ferry_ucp_operation_get(iface);
    iface->spare_params = send_params(iface->spare);
}

/* UCP is mostly done at once. So the operation, and its parameters, are prepared ahead and used up
 * only if it is not. */
ucs_status_t ferry_ucp_send_immediate(ferry_ep_t *super, unsigned type, unsigned flags,
                                      const void *header, size_t header_size, const void *data,
                                      size_t length, ferry_completion_t *completion)
{
    static const ucp_request_param_t at_once = {.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL};
    ferry_ucp_ep_t *ep = (ferry_ucp_ep_t *)super;
    ferry_ucp_iface_t *iface = ferry_ucp_iface_of(ep);
    if (FERRY_UNLIKELY(ferry_ucp_burst_is_long(ep, flags, length))) {
        return UCS_ERR_NO_RESOURCE;
    }
    bool may_last = (completion != NULL && super->outstanding < ep->max_outstanding) ||
                    (flags & FERRY_SEND_URGENT);
    char *wire = iface->spare->header;
    ucs_status_ptr_t request =
        ucp_am_send_nbx(ep->handle, ep->id, wire, write_header(wire, ep, type, header, header_size),
                        data, length, may_last ? &iface->spare_params : &at_once);
    if (FERRY_UNLIKELY(UCS_PTR_IS_ERR(request))) {
        if (may_last) {
            ferry_peer_fail(super->peer, UCS_PTR_STATUS(request));
        }
        return UCS_ERR_NO_RESOURCE;
    }
    count_sent(ep);
    ferry_ucp_burst_extend(ep, flags, length);
    if (FERRY_LIKELY(request == NULL)) {
        return UCS_OK;
    }
    count_outstanding(ferry_ucp_operation_start(iface->spare, ep, completion));
    ferry_ucp_reserve_spare(iface);
    return UCS_INPROGRESS;
}

/* Fragments of equal size: a last one of a few bytes would cost as much as a full one. */
static size_t fragment_length(const ferry_ep_t *ep, size_t remaining)
{
    if (remaining <= ep->max_fragment) {
        return remaining;
    }
    size_t fragments = (remaining + ep->max_fragment - 1) / ep->max_fragment;
    size_t even = ((remaining + fragments - 1) / fragments + FRAGMENT_ALIGNMENT - 1) &
                  ~(FRAGMENT_ALIGNMENT - 1);
    return FERRY_MIN(even, ep->max_fragment);
}

bool ferry_ucp_send_pending(ferry_ep_t *super, ferry_pending_send_t *send)
{
    ferry_ucp_ep_t *ep = (ferry_ucp_ep_t *)super;
    if (super->outstanding >= ep->max_outstanding) {
        return false;
    }
    ferry_ucp_operation_t *operation =
        ferry_ucp_operation_start(ferry_ucp_operation_get(ferry_ucp_iface_of(ep)), ep, NULL);
    ucp_request_param_t params = send_params(operation);
    bool is_rndv = (send->flags & FERRY_SEND_RNDV) != 0;
    size_t wire_size;
    size_t length;
    if (ferry_ucp_starts_batch(send)) {
        wire_size = write_header(operation->header, ep, FERRY_AM_BATCH, NULL, 0);
        length = ferry_ucp_pack_batch(operation);
    } else {
        wire_size =
            write_header(operation->header, ep, send->type, send->header, send->header_size);
        length = is_rndv ? send->remaining : fragment_length(super, send->remaining);
        if (!is_rndv && !ferry_buffer_is_contiguous(&send->payload)) {
            ferry_buffer_pack(&send->payload, send->offset,
                              ferry_ucp_operation_bounce_buffer(operation), length);
        }
        operation->sends = send;
        ferry_pending_send_advance(send, length);
    }
    const char *data = operation->bounce_buffer != NULL
                           ? operation->bounce_buffer
                           : send->payload.base + send->offset - length;

    /* A rendezvous lasts until the peer wants it, so it must not hold up other sends. */
    if (is_rndv) {
        params.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
        params.flags = UCP_AM_SEND_FLAG_RNDV;
        params.memory_type = (ucs_memory_type_t)ferry_buffer_memory_type(&send->payload);
    } else {
        count_outstanding(operation);
    }
    count_sent(ep);
    ferry_ucp_operation_posted(operation, ucp_am_send_nbx(ep->handle, ep->id, operation->header,
                                                          wire_size, data, length, &params));
    return true;
}
