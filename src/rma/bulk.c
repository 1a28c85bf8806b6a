#include "rma/bulk.h"

#include <stdlib.h>

#include "rma/wire.h"
#include "transport/rndv.h"

/* The target's side of one operation. */
typedef struct service {
    ferry_completion_t done;
    ferry_peer_t *peer;
    ferry_rma_bulk_header_t header;
    char *memory;
    const ferry_gpu_t *stager; /* NULL unless UCP gets `stage` in place of the memory */
    ferry_buffer_t buffer;
    char stage[];
} service_t;

static ferry_buffer_t describe(uintptr_t address, size_t length, const ferry_gpu_t *device)
{
    return (ferry_buffer_t){.base = (char *)address,
                            .size = length,
                            .shape = device == NULL ? FERRY_SHAPE_CONTIGUOUS : FERRY_SHAPE_DEVICE,
                            .memory_type = (int)ferry_device_ucp_type(device)};
}

static void send_bulk(ferry_peer_t *peer, unsigned kind, const ferry_rma_bulk_header_t *header,
                      const ferry_buffer_t *buffer, ferry_completion_t *done)
{
    ferry_send(peer, &(ferry_am_t){.type = kind,
                                   .flags = FERRY_SEND_RNDV,
                                   .header = header,
                                   .header_size = sizeof(*header),
                                   .payload = buffer,
                                   .length = buffer->size,
                                   .completion = done});
}

static void reply(ferry_peer_t *peer, ferry_rma_bulk_header_t header, int error)
{
    header.error = error;
    ferry_send_header(peer, FERRY_FRAME_BULK_REPLY, &header, sizeof(header), NULL);
}

bool ferry_rma_bulk_reaches(ferry_peer_t *peer, const ferry_gpu_t *device)
{
    return device == NULL || (ferry_device_suits_ucp(device) &&
                              ferry_rndv_serves_memory(peer, (int)device->ucp_type));
}

/* NULL if it has refused the operation. */
static service_t *open_service(ferry_peer_t *peer, const void *wire)
{
    ferry_rma_bulk_header_t header;
    memcpy(&header, wire, sizeof(header));
    const ferry_window_t *window = ferry_window_by_id(header.window);
    if (window == NULL) {
        reply(peer, header, MPI_ERR_WIN);
        return NULL;
    }
    ferry_layout_t place;
    ferry_layout_init(&place, (uintptr_t)window->base + header.offset, header.length);
    if (ferry_window_is_dynamic(window) && !ferry_regions_cover(&window->regions, &place)) {
        reply(peer, header, MPI_ERR_RMA_RANGE);
        return NULL;
    }
    const ferry_gpu_t *device =
        window->device == NULL ? NULL : ferry_device_at(&ferry_ompi_worker, (void *)place.base);
    bool staged = !ferry_rma_bulk_reaches(peer, device);
    service_t *service = ferry_require_memory(
        malloc(sizeof(*service) + (staged ? header.length : 0)), "a one-sided operation");
    *service = (service_t){.peer = peer,
                           .header = header,
                           .memory = (char *)place.base,
                           .stager = staged ? device : NULL,
                           .buffer = describe(staged ? (uintptr_t)service->stage : place.base,
                                              header.length, staged ? NULL : device)};
    return service;
}

static void on_fetched(ferry_completion_t *done, ucs_status_t status)
{
    service_t *service = ucs_container_of(done, service_t, done);
    if (status != UCS_OK) {
        return; /* the peer is lost, and UCP may yet write to the stage */
    }
    if (service->stager != NULL) {
        service->stager->copy(service->stager, service->memory, service->stage,
                              service->header.length, true);
    }
    reply(service->peer, service->header, MPI_SUCCESS);
    free(service);
}

static void on_put(ferry_peer_t *peer, const void *header, const void *ticket, size_t length)
{
    service_t *service = open_service(peer, header);
    if (service == NULL) {
        ferry_rndv_release(peer, ticket);
        return;
    }
    service->done.call = on_fetched;
    ferry_rndv_receive(peer, ticket, &service->buffer, length, &service->done);
}

static void on_sent(ferry_completion_t *done, ucs_status_t status)
{
    if (status == UCS_OK) {
        free(ucs_container_of(done, service_t, done));
    }
}

static void on_get(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    service_t *service = open_service(peer, header);
    if (service == NULL) {
        return;
    }
    if (service->stager != NULL) {
        service->stager->copy(service->stager, service->stage, service->memory,
                              service->header.length, false);
    }
    service->done.call = on_sent;
    send_bulk(peer, FERRY_FRAME_BULK_REPLY, &service->header, &service->buffer, &service->done);
}

static void on_reply(ferry_peer_t *peer, const void *wire, const void *ticket, size_t length)
{
    ferry_rma_bulk_header_t header;
    memcpy(&header, wire, sizeof(header));
    ferry_pending_t *pending = (ferry_pending_t *)(uintptr_t)header.cookie;
    if (length == 0) {
        ferry_target_refund(pending->target, FERRY_PART_COST);
        ferry_pending_release(pending, header.error);
        return;
    }
    ferry_buffer_t result = describe(pending->result.base, length, pending->result_device);
    ferry_rndv_receive(peer, ticket, &result, length, &pending->part_done);
}

void ferry_rma_bulk_listen(void)
{
    ferry_ompi_worker.handlers[FERRY_FRAME_BULK_PUT] = on_put;
    ferry_ompi_worker.handlers[FERRY_FRAME_BULK_GET] = on_get;
    ferry_ompi_worker.handlers[FERRY_FRAME_BULK_REPLY] = on_reply;
}

bool ferry_rma_bulk_suits(ferry_target_t *target, const ferry_operation_t *operation)
{
    return !target->mapped && target->window->nic == NULL && !operation->update.atomic &&
           operation->length >= ferry_rma.settings.attach_bytes &&
           ferry_layout_is_contiguous(&operation->place) &&
           ferry_target_connect(target) == MPI_SUCCESS && ferry_rndv_is_supported(target->peer);
}

int ferry_rma_bulk_access(ferry_target_t *target, const ferry_operation_t *operation,
                          const ferry_gpu_t *device)
{
    const ferry_layout_t *local = ferry_operation_local_side(operation);
    uintptr_t here = local->base + local->only.start;
    ferry_pending_t *pending = ferry_pending_open(target, NULL);
    ferry_rma_bulk_header_t header = {.cookie = (uintptr_t)pending,
                                      .offset = operation->place.base + operation->place.only.start,
                                      .length = operation->length,
                                      .window = target->window_id};
    ferry_pending_add_part(pending, FERRY_PART_COST);
    if (operation->fetches) {
        ferry_layout_init(&pending->result, here, operation->length);
        pending->result_device = device;
        ferry_send_header(target->peer, FERRY_FRAME_BULK_GET, &header, sizeof(header), NULL);
    } else {
        ferry_buffer_t operand = describe(here, operation->length, device);
        ferry_pending_add_part(pending, FERRY_PART_COST);
        send_bulk(target->peer, FERRY_FRAME_BULK_PUT, &header, &operand, &pending->part_done);
    }
    return ferry_pending_await(pending, operation->call);
}
