#include "transport/connect.h"
#include "transport/ucp/batch.h"
#include "transport/ucp/handshake.h"

#define FRAGMENT_ALIGNMENT ((size_t)64)

static const ucp_request_param_t at_once = {.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL};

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

static void *start_pack(void *context, const void *operation, size_t count)
{
    (void)context, (void)count;
    return (void *)operation;
}

static size_t packed_size(void *operation)
{
    return ((ferry_ucp_operation_t *)operation)->length;
}

static size_t pack(void *state, size_t offset, void *packed, size_t room)
{
    const ferry_ucp_operation_t *operation = state;
    size_t length = FERRY_MIN(room, operation->length - offset);
    if (!operation->is_purged) {
        ferry_buffer_pack(&operation->source, operation->offset + offset, packed, length);
    }
    return length;
}

static void finish(void *operation)
{
    (void)operation;
}

ucs_status_t ferry_ucp_send_init(ferry_ucp_iface_t *iface)
{
    static const ucp_generic_dt_ops_t send_only = {
        .start_pack = start_pack, .packed_size = packed_size, .pack = pack, .finish = finish};
    return ucp_dt_create_generic(&send_only, NULL, &iface->source_datatype);
}

void ferry_ucp_reserve_spare(ferry_ucp_iface_t *iface)
{
    iface->spare = ferry_ucp_operation_get(iface);
    iface->spare_params = ferry_ucp_send_params(iface->spare);
}

bool ferry_ucp_send_on(ferry_ucp_ep_t *ep, ucp_ep_h handle, unsigned type, const void *header,
                       size_t header_size, const void *data, size_t length)
{
    char *wire = ferry_ucp_iface_of(ep)->spare->header;
    if (ucp_am_send_nbx(handle, ep->id, wire, write_header(wire, ep, type, header, header_size),
                        data, length, &at_once) != NULL) {
        return false;
    }
    count_sent(ep);
    return true;
}

bool ferry_ucp_send_short(ferry_ep_t *super, unsigned type, ferry_short_header_t header,
                          const void *data, size_t length)
{
    ferry_ucp_ep_t *ep = (ferry_ucp_ep_t *)super;
    ferry_ucp_short_t wire;
    wire.rank = super->iface->worker->name.rank;
    wire.sequence_and_type = ep->next_sequence << 8 | type;
    wire.header = header;
    ferry_copy(wire.payload, data, length);
    if (FERRY_UNLIKELY(ucp_am_send_nbx(ep->handle, FERRY_UCP_ID_SHORT, NULL, 0, &wire,
                                       offsetof(ferry_ucp_short_t, payload) + length,
                                       &at_once) != NULL)) {
        return false;
    }
    count_sent(ep);
    return true;
}

static uint32_t send_fields(const ferry_ucp_ep_t *ep, unsigned flags)
{
    return FERRY_UCP_SEND_FIELDS | (flags & FERRY_SEND_MAY_WAIT ? 0 : ep->fast_completion);
}

/* While a handshake is due, or where only a generic datatype keeps UCP from sending zero-copy. */
static bool needs_queue(const ferry_ucp_ep_t *ep, unsigned flags, size_t size)
{
    return size > ep->plain_limit && !(flags & FERRY_SEND_URGENT) &&
           (ep->needs_handshake || !(flags & FERRY_SEND_MAY_WAIT));
}

/* UCP is mostly done at once. So the operation, and its parameters, are prepared ahead and used up
 * only if it is not. */
static FERRY_ALWAYS_INLINE ucs_status_ptr_t post_spare(ferry_ucp_ep_t *ep, uint32_t fields,
                                                       size_t wire_size, const void *data,
                                                       size_t length)
{
    ferry_ucp_iface_t *iface = ferry_ucp_iface_of(ep);
    iface->spare_params.op_attr_mask = fields;
    return ucp_am_send_nbx(ep->handle, ep->id, iface->spare->header, wire_size, data, length,
                           &iface->spare_params);
}

static ferry_ucp_operation_t *use_up_spare(ferry_ucp_ep_t *ep, ferry_completion_t *completion)
{
    ferry_ucp_iface_t *iface = ferry_ucp_iface_of(ep);
    ferry_ucp_operation_t *operation = ferry_ucp_operation_start(iface->spare, ep, completion);
    count_outstanding(operation);
    ferry_ucp_reserve_spare(iface);
    return operation;
}

ucs_status_t ferry_ucp_send_immediate(ferry_ep_t *super, unsigned type, unsigned flags,
                                      const void *header, size_t header_size, const void *data,
                                      size_t length, ferry_completion_t *completion)
{
    ferry_ucp_ep_t *ep = (ferry_ucp_ep_t *)super;
    if (FERRY_UNLIKELY(
            ferry_ucp_burst_is_long(ep, flags, length) ||
            needs_queue(ep, flags, ferry_ucp_prefix_size(ep->id) + header_size + length))) {
        return UCS_ERR_NO_RESOURCE;
    }
    bool may_last = (completion != NULL && super->outstanding < ep->max_outstanding) ||
                    (flags & FERRY_SEND_URGENT);
    size_t wire_size =
        write_header(ferry_ucp_iface_of(ep)->spare->header, ep, type, header, header_size);
    ucs_status_ptr_t request =
        post_spare(ep, may_last ? send_fields(ep, flags) : UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL,
                   wire_size, data, length);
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
    use_up_spare(ep, completion);
    return UCS_INPROGRESS;
}

static size_t fragment_length(const ferry_ucp_ep_t *ep, const ferry_pending_send_t *send,
                              size_t wire_size)
{
    size_t remaining = send->remaining;
    /* UCP splits it itself, and so sends it zero-copy as the site has asked. */
    if (remaining >= ep->limits->unsplit_from && (send->flags & FERRY_SEND_MAY_WAIT) &&
        ferry_buffer_is_contiguous(&send->payload)) {
        return remaining;
    }
    if (!(ep->super.flags & FERRY_EP_SOCKET)) {
        return FERRY_MIN(remaining, ep->limits->ucp.max_single - wire_size);
    }
    /* Of equal size: a last one of a few bytes would cost as many system calls as a full one. */
    size_t most = ep->super.max_fragment;
    if (remaining <= most) {
        return remaining;
    }
    size_t fragments = (remaining + most - 1) / most;
    size_t even = ((remaining + fragments - 1) / fragments + FRAGMENT_ALIGNMENT - 1) &
                  ~(FRAGMENT_ALIGNMENT - 1);
    return FERRY_MIN(even, most);
}

/* Packing straight into UCX's buffer saves a copy, but is never short and never zero-copy. */
static bool lets_ucp_pack(const ferry_ucp_ep_t *ep, const ferry_pending_send_t *send, size_t size)
{
    if (ferry_buffer_is_contiguous(&send->payload)) {
        return !ep->needs_handshake && needs_queue(ep, send->flags, size);
    }
    return !(ep->super.flags & FERRY_EP_SOCKET) && size > ep->limits->ucp.max_short &&
           ep->super.iface->worker->devices == NULL;
}

static void post(ferry_ucp_operation_t *operation, size_t wire_size, const void *data, size_t count,
                 const ucp_request_param_t *params)
{
    ferry_ucp_ep_t *ep = operation->ep;
    count_sent(ep);
    ferry_ucp_operation_posted(operation, ucp_am_send_nbx(ep->handle, ep->id, operation->header,
                                                          wire_size, data, count, params));
}

static void post_packed(ferry_ucp_operation_t *operation, ferry_pending_send_t *send,
                        size_t wire_size, size_t length)
{
    ferry_ucp_ep_t *ep = operation->ep;
    ucp_request_param_t params = ferry_ucp_send_params(operation);
    params.op_attr_mask = send_fields(ep, send->flags);
    const void *data = operation;
    size_t count = 1;
    if (lets_ucp_pack(ep, send, wire_size + length)) {
        operation->source = send->payload;
        operation->offset = send->offset;
        operation->length = length;
        params.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
        params.datatype = ferry_ucp_iface_of(ep)->source_datatype;
    } else {
        data = ferry_ucp_operation_bounce_buffer(operation);
        count = length;
        ferry_buffer_pack(&send->payload, send->offset, operation->bounce_buffer, length);
    }
    operation->sends = send;
    ferry_pending_send_advance(send, length);
    post(operation, wire_size, data, count, &params);
}

static void post_fragment(ferry_ucp_ep_t *ep, ferry_pending_send_t *send)
{
    size_t wire_size = write_header(ferry_ucp_iface_of(ep)->spare->header, ep, send->type,
                                    send->header, send->header_size);
    size_t length = fragment_length(ep, send, wire_size);
    if (!ferry_buffer_is_contiguous(&send->payload) ||
        lets_ucp_pack(ep, send, wire_size + length)) {
        post_packed(use_up_spare(ep, NULL), send, wire_size, length);
        return;
    }
    const char *data = send->payload.base + send->offset;
    ferry_pending_send_advance(send, length);
    count_sent(ep);
    ucs_status_ptr_t request =
        post_spare(ep, send_fields(ep, send->flags), wire_size, data, length);
    if (FERRY_LIKELY(request == NULL)) {
        ferry_pending_send_release(send, UCS_OK);
        return;
    }
    ferry_ucp_operation_t *operation = use_up_spare(ep, NULL);
    operation->sends = send;
    ferry_ucp_operation_posted(operation, request);
}

static void post_batch(ferry_ucp_operation_t *operation)
{
    ucp_request_param_t params = ferry_ucp_send_params(operation);
    params.op_attr_mask = send_fields(operation->ep, 0);
    size_t wire_size = write_header(operation->header, operation->ep, FERRY_AM_BATCH, NULL, 0);
    size_t length = ferry_ucp_pack_batch(operation);
    post(operation, wire_size, operation->bounce_buffer, length, &params);
}

/* It lasts until the peer wants it, so it is not counted as outstanding. */
static void post_rndv(ferry_ucp_operation_t *operation, ferry_pending_send_t *send)
{
    ucp_request_param_t params = ferry_ucp_send_params(operation);
    params.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    params.flags = UCP_AM_SEND_FLAG_RNDV;
    params.memory_type = (ucs_memory_type_t)ferry_buffer_memory_type(&send->payload);
    size_t wire_size =
        write_header(operation->header, operation->ep, send->type, send->header, send->header_size);
    const char *data = send->payload.base + send->offset;
    size_t length = send->remaining;
    operation->sends = send;
    ferry_pending_send_advance(send, length);
    post(operation, wire_size, data, length, &params);
}

bool ferry_ucp_send_pending(ferry_ep_t *super, ferry_pending_send_t *send)
{
    ferry_ucp_ep_t *ep = (ferry_ucp_ep_t *)super;
    if (FERRY_UNLIKELY(ep->needs_handshake) && ferry_ucp_needs_pieces(ep, send)) {
        return ferry_ucp_send_pieces(ep, send);
    }
    if (super->outstanding >= ep->max_outstanding) {
        return false;
    }
    if (send->flags & FERRY_SEND_RNDV) {
        ferry_ucp_iface_t *iface = ferry_ucp_iface_of(ep);
        post_rndv(ferry_ucp_operation_start(ferry_ucp_operation_get(iface), ep, NULL), send);
    } else if (!ep->needs_handshake && ferry_ucp_starts_batch(send)) {
        post_batch(use_up_spare(ep, NULL));
    } else {
        post_fragment(ep, send);
    }
    return true;
}
