/* A large put or get of device memory by the transport's rendezvous, which works in place.
 *
 *   put   origin: RNDV_PUT, with the data     target, once it has fetched it: RNDV_REPLY
 *   get   origin: RNDV_GET                    target: RNDV_REPLY, with the data
 *
 * The origin waits for the end, because the data keeps no order with control messages. */
#include <stdlib.h>

#include "rma/am/am.h"
#include "rma/device.h"
#include "transport/rndv.h"

/*   | cookie 8 | offset 8 | length 8 | window 4 | error 4 | */
typedef struct rndv_header {
    uint64_t cookie; /* a request */
    uint64_t offset;
    uint64_t length;
    uint32_t window;
    int32_t error;
} rndv_header_t;

/* The target's side of one operation. */
typedef struct transfer {
    ferry_completion_t completion;
    ferry_peer_t *peer;
    rndv_header_t header;
    char *memory;
    const ferry_gpu_t *stager; /* NULL unless UCP gets `stage` in place of the memory */
    ferry_buffer_t buffer;
    char stage[];
} transfer_t;

static ferry_buffer_t describe(uintptr_t address, size_t length, const ferry_gpu_t *device)
{
    return (ferry_buffer_t){.base = (char *)address,
                            .size = length,
                            .shape = device == NULL ? FERRY_SHAPE_CONTIGUOUS : FERRY_SHAPE_DEVICE,
                            .memory_type = (int)ferry_device_ucp_type(device)};
}

static void send_rndv(ferry_peer_t *peer, unsigned type, const rndv_header_t *header,
                      const ferry_buffer_t *buffer, ferry_completion_t *completion)
{
    ferry_send(peer, &(ferry_am_t){.type = type,
                                   .flags = FERRY_SEND_RNDV,
                                   .header = header,
                                   .header_size = sizeof(*header),
                                   .payload = buffer,
                                   .length = buffer->size,
                                   .completion = completion});
}

static void reply(ferry_peer_t *peer, rndv_header_t header, int error)
{
    header.error = error;
    ferry_send_header(peer, FERRY_RMA_AM_RNDV_REPLY, &header, sizeof(header), NULL);
}

/* Whether a rendezvous with the peer can use our memory in place. `device` may be NULL. */
static bool is_reachable(ferry_peer_t *peer, const ferry_gpu_t *device)
{
    return device == NULL || (ferry_device_suits_ucp(device) &&
                              ferry_rndv_serves_memory(peer, (int)device->ucp_type));
}

/* NULL if it has refused the operation. */
static transfer_t *start_transfer(ferry_peer_t *peer, const void *wire)
{
    rndv_header_t header;
    memcpy(&header, wire, sizeof(header));
    const ferry_window_t *window = ferry_rma_find_window(peer, header.window);
    if (window == NULL) {
        reply(peer, header, FERRY_RMA_ERR_WIN);
        return NULL;
    }
    ferry_layout_t remote;
    ferry_layout_init(&remote, (uintptr_t)window->base + header.offset, header.length);
    if (!ferry_window_holds(window, &remote)) {
        reply(peer, header, FERRY_RMA_ERR_RANGE);
        return NULL;
    }
    const ferry_gpu_t *device =
        window->device == NULL ? NULL : ferry_device_at(window->worker, (void *)remote.base);
    bool staged = !is_reachable(peer, device);
    transfer_t *transfer = ferry_require_memory(
        malloc(sizeof(*transfer) + (staged ? header.length : 0)), "a one-sided operation");
    *transfer = (transfer_t){.peer = peer,
                             .header = header,
                             .memory = (char *)remote.base,
                             .stager = staged ? device : NULL,
                             .buffer = describe(staged ? (uintptr_t)transfer->stage : remote.base,
                                                header.length, staged ? NULL : device)};
    return transfer;
}

static void on_fetched(ferry_completion_t *completion, ucs_status_t status)
{
    transfer_t *transfer = ucs_container_of(completion, transfer_t, completion);
    if (status != UCS_OK) {
        return; /* the peer is lost, and UCP may yet write to the stage */
    }
    if (transfer->stager != NULL) {
        transfer->stager->copy(transfer->stager, transfer->memory, transfer->stage,
                               transfer->header.length, true);
    }
    reply(transfer->peer, transfer->header, FERRY_RMA_OK);
    free(transfer);
}

void ferry_rma_am_on_rndv_put(ferry_peer_t *peer, const void *header, const void *descriptor,
                              size_t length)
{
    transfer_t *transfer = start_transfer(peer, header);
    if (transfer == NULL) {
        ferry_rndv_release(peer, descriptor);
        return;
    }
    transfer->completion.call = on_fetched;
    ferry_rndv_receive(peer, descriptor, &transfer->buffer, length, &transfer->completion);
}

static void on_sent(ferry_completion_t *completion, ucs_status_t status)
{
    if (status == UCS_OK) {
        free(ucs_container_of(completion, transfer_t, completion));
    }
}

void ferry_rma_am_on_rndv_get(ferry_peer_t *peer, const void *header, const void *data,
                              size_t length)
{
    (void)data, (void)length;
    transfer_t *transfer = start_transfer(peer, header);
    if (transfer == NULL) {
        return;
    }
    if (transfer->stager != NULL) {
        transfer->stager->copy(transfer->stager, transfer->stage, transfer->memory,
                               transfer->header.length, false);
    }
    transfer->completion.call = on_sent;
    send_rndv(peer, FERRY_RMA_AM_RNDV_REPLY, &transfer->header, &transfer->buffer,
              &transfer->completion);
}

void ferry_rma_am_on_rndv_reply(ferry_peer_t *peer, const void *wire, const void *descriptor,
                                size_t length)
{
    rndv_header_t header;
    memcpy(&header, wire, sizeof(header));
    ferry_rma_request_t *request = (ferry_rma_request_t *)(uintptr_t)header.cookie;
    if (length == 0) {
        ferry_target_unreserve(request->target, FERRY_PART_BYTES);
        ferry_rma_request_release(request, header.error);
        return;
    }
    ferry_buffer_t result = describe(request->result.base, length, request->result_device);
    ferry_rndv_receive(peer, descriptor, &result, length, &request->part_completion);
}

static const ferry_gpu_t *local_device(const ferry_operation_t *operation)
{
    return operation->fetches ? operation->result_device : operation->operand_device;
}

/* The origin's buffer is contiguous, and can be used in place. */
static int access_by_rndv(ferry_target_t *target, ferry_operation_t *operation)
{
    const ferry_gpu_t *device = local_device(operation);
    const ferry_layout_t *local = ferry_operation_local(operation);
    uintptr_t here = local->base + local->only.start;
    ferry_worker_lock(target->window->worker);
    ferry_rma_request_t *request = ferry_rma_request_new(target, NULL);
    rndv_header_t header = {.cookie = (uintptr_t)request,
                            .offset = operation->remote.base + operation->remote.only.start,
                            .length = operation->length,
                            .window = target->window_id};
    ferry_rma_request_add_part(request, FERRY_PART_BYTES);
    if (operation->fetches) {
        ferry_layout_init(&request->result, here, operation->length);
        request->result_device = device;
        ferry_send_header(target->peer, FERRY_RMA_AM_RNDV_GET, &header, sizeof(header), NULL);
    } else {
        ferry_buffer_t operand = describe(here, operation->length, device);
        ferry_rma_request_add_part(request, FERRY_PART_BYTES);
        send_rndv(target->peer, FERRY_RMA_AM_RNDV_PUT, &header, &operand,
                  &request->part_completion);
    }
    int error = ferry_rma_request_wait(request, operation->call);
    ferry_worker_unlock(target->window->worker);
    return error;
}

int ferry_rma_am_access_device(ferry_target_t *target, ferry_operation_t *operation)
{
    ferry_worker_lock(target->window->worker);
    bool suits = !operation->update.atomic &&
                 operation->length >= target->window->rma->settings.attach_bytes &&
                 ferry_layout_is_contiguous(&operation->remote) &&
                 ferry_target_connect(target) == FERRY_RMA_OK &&
                 ferry_rndv_is_supported(target->peer);
    bool in_place = suits && is_reachable(target->peer, local_device(operation)) &&
                    ferry_layout_is_contiguous(ferry_operation_local(operation));
    ferry_worker_unlock(target->window->worker);
    if (in_place) {
        return access_by_rndv(target, operation);
    }
    return suits && target->on_device ? ferry_access_staged(target, operation, access_by_rndv)
                                      : ferry_access_from_host(target, operation);
}
