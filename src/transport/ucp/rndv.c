/* The receiver's side of UCP's rendezvous. */
#include <stdlib.h>

#include "core/log.h"
#include "transport/ucp/operation.h"

/* UCP's lanes may deliver parts in any order, and a sink takes them only in order. */
typedef struct kept_part {
    ucs_list_link_t link;
    size_t offset;
    size_t length;
    char bytes[];
} kept_part_t;

static void keep(ferry_ucp_operation_t *operation, size_t offset, const void *data, size_t length)
{
    kept_part_t *part = ferry_require_memory(malloc(sizeof(*part) + length),
                                             "part of a message that arrived out of order");
    part->offset = offset;
    part->length = length;
    memcpy(part->bytes, data, length);
    ucs_list_link_t *before = operation->out_of_order.prev;
    while (before != &operation->out_of_order &&
           ucs_container_of(before, kept_part_t, link)->offset > offset) {
        before = before->prev;
    }
    ucs_list_insert_after(before, &part->link);
}

static ucs_status_t unpack(void *state, size_t offset, const void *data, size_t length)
{
    ferry_ucp_operation_t *operation = state;
    if (operation->is_purged) {
        return UCS_OK;
    }
    if (offset != operation->delivered) {
        keep(operation, offset, data, length);
        return UCS_OK;
    }
    operation->delivered += length;
    operation->sink->take(operation->sink, data, length);

    kept_part_t *part;
    kept_part_t *next;
    ucs_list_for_each_safe (part, next, &operation->out_of_order, link) {
        if (part->offset != operation->delivered) {
            break;
        }
        operation->delivered += part->length;
        operation->sink->take(operation->sink, part->bytes, part->length);
        ucs_list_del(&part->link);
        free(part);
    }
    return UCS_OK;
}

static void *start_unpack(void *context, void *operation, size_t count)
{
    (void)context, (void)count;
    return operation;
}

static size_t packed_size(void *operation)
{
    return ((ferry_ucp_operation_t *)operation)->length;
}

static void finish(void *operation)
{
    (void)operation;
}

ucs_status_t ferry_ucp_rndv_init(ferry_ucp_iface_t *iface)
{
    static const ucp_generic_dt_ops_t receive_only = {.start_unpack = start_unpack,
                                                      .packed_size = packed_size,
                                                      .unpack = unpack,
                                                      .finish = finish};
    return ucp_dt_create_generic(&receive_only, NULL, &iface->sink_datatype);
}

static void on_received(void *request, ucs_status_t status, size_t length, void *operation)
{
    (void)length;
    ucp_request_free(request);
    ferry_ucp_operation_complete(operation, status);
}

void ferry_ucp_rndv_receive(ferry_ep_t *ep, const void *descriptor, const ferry_buffer_t *buffer,
                            ferry_sink_t *sink, size_t length, ferry_completion_t *completion)
{
    ferry_ucp_iface_t *iface = (ferry_ucp_iface_t *)ep->iface;
    ferry_ucp_operation_t *operation =
        ferry_ucp_operation_start(ferry_ucp_operation_get(iface), (ferry_ucp_ep_t *)ep, completion);
    ucp_request_param_t params = {.op_attr_mask =
                                      UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                                      UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                  .cb.recv_am = on_received,
                                  .user_data = operation,
                                  .datatype = iface->sink_datatype,
                                  .memory_type = UCS_MEMORY_TYPE_HOST};
    void *address = operation;
    size_t count = 1;
    if (buffer != NULL) {
        operation->writes = true;
        params.datatype = ucp_dt_make_contig(1);
        params.memory_type = (ucs_memory_type_t)ferry_buffer_memory_type(buffer);
        address = buffer->base;
        count = length;
    } else {
        operation->sink = sink;
        operation->length = length;
        operation->delivered = 0;
        ucs_list_head_init(&operation->out_of_order);
    }
    ferry_ucp_operation_posted(operation, ucp_am_recv_data_nbx(iface->handle, (void *)descriptor,
                                                               address, count, &params));
}

/* One that UCP is delivering right now is dropped by what its callback returns. */
void ferry_ucp_rndv_release(ferry_ep_t *ep, const void *descriptor)
{
    ferry_ucp_iface_t *iface = (ferry_ucp_iface_t *)ep->iface;
    if (descriptor == iface->arriving_descriptor) {
        iface->arriving_descriptor = NULL;
    } else {
        ucp_am_data_release(iface->handle, (void *)descriptor);
        ferry_worker_expect_network(iface->super.worker);
    }
}
