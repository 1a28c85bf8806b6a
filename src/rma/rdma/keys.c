/* Registrations and their keys. An origin asks a target for its keys before the first operation, so
 * a rank that is never accessed costs nothing. A key grows with the number of cards. */
#include <stdlib.h>

#include "rma/rdma/rdma.h"

/* A reply's payload. The two keys follow. */
typedef struct published {
    uint64_t state_address;
    uint64_t memory_address;
    uint32_t state_key_size;
    uint32_t memory_key_size;
} published_t;

ucs_status_t ferry_rdma_register(ferry_rdma_window_t *rdma, void *memory, size_t size,
                                 ferry_registration_t *registration)
{
    *registration = (ferry_registration_t){0};
    if (size == 0) {
        return UCS_OK;
    }
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                 UCP_MEM_MAP_PARAM_FIELD_LENGTH,
                                   .address = memory,
                                   .length = size};
    ferry_registration_t made;
    ucs_status_t status = ucp_mem_map(rdma->context, &params, &made.memh);
    if (status != UCS_OK) {
        return status;
    }
    status = ucp_rkey_pack(rdma->context, made.memh, &made.key, &made.key_size);
    if (status == UCS_OK) {
        *registration = made;
    } else {
        ucp_mem_unmap(rdma->context, made.memh);
    }
    return status;
}

void ferry_rdma_deregister(ferry_rdma_window_t *rdma, const ferry_registration_t *registration)
{
    if (registration->memh != NULL) {
        ucp_rkey_buffer_release(registration->key);
        ucp_mem_unmap(rdma->context, registration->memh);
    }
}

void ferry_rdma_handle_init(ferry_rdma_handle_t *handle, uint64_t address, const void *key,
                            size_t key_size)
{
    *handle = (ferry_rdma_handle_t){
        .address = address, .key = ferry_require_memory(malloc(key_size + 1), "a window's keys")};
    ferry_copy(handle->key, key, key_size);
}

void ferry_rdma_handle_release(ferry_rdma_handle_t *handle)
{
    if (handle->rkey != NULL) {
        ucp_rkey_destroy(handle->rkey);
    }
    free(handle->key);
}

static ferry_bounce_t *publish(const ferry_window_t *window)
{
    const ferry_rdma_window_t *rdma = ferry_rdma_window(window);
    const ferry_registration_t *state = &rdma->state_registration;
    const ferry_registration_t *memory = &rdma->memory_registration;
    published_t published = {(uintptr_t)rdma->state, (uintptr_t)window->base,
                             (uint32_t)state->key_size, (uint32_t)memory->key_size};
    ferry_bounce_t *bounce =
        ferry_bounce_new(NULL, sizeof(published) + state->key_size + memory->key_size);
    memcpy(bounce->bytes, &published, sizeof(published));
    ferry_copy(bounce->bytes + sizeof(published), state->key, state->key_size);
    ferry_copy(bounce->bytes + sizeof(published) + state->key_size, memory->key, memory->key_size);
    return bounce;
}

static void adopt(ferry_target_t *target, const char *bytes)
{
    if (target->context != NULL) {
        return; /* two threads have asked */
    }
    published_t published;
    memcpy(&published, bytes, sizeof(published));
    bytes += sizeof(published);
    ferry_rdma_target_t *context = ferry_require_memory(calloc(1, sizeof(*context)), "a window");
    ferry_rdma_handle_init(&context->state, published.state_address, bytes,
                           published.state_key_size);
    ferry_rdma_handle_init(&context->memory, published.memory_address,
                           bytes + published.state_key_size, published.memory_key_size);
    target->context = context;
}

void ferry_rdma_on_keys_request(ferry_peer_t *peer, const void *wire, const void *data,
                                size_t length)
{
    (void)data, (void)length;
    ferry_control_header_t header;
    memcpy(&header, wire, sizeof(header));
    const ferry_window_t *window = ferry_rma_find_window(peer, header.window);
    ferry_reply_header_t reply = {.cookie = header.cookie};
    if (window == NULL || ferry_rdma_window(window) == NULL) {
        reply.error = FERRY_RMA_ERR_WIN;
        ferry_rma_am_send(peer, NULL, FERRY_RMA_RDMA_KEYS, 0, &reply, sizeof(reply), NULL, 0);
        return;
    }
    ferry_bounce_t *bounce = publish(window);
    reply.length = (uint32_t)bounce->size;
    ferry_rma_am_send_zcopy(peer, FERRY_RMA_RDMA_KEYS, 0, &reply, sizeof(reply), bounce->bytes,
                            bounce->size, &bounce->completion);
}

void ferry_rdma_on_keys(ferry_peer_t *peer, const void *wire, const void *data, size_t length)
{
    ferry_reply_header_t reply;
    if (!ferry_reply_read(&reply, ferry_rdma_on_keys, peer, wire, data, length)) {
        return;
    }
    ferry_rma_request_t *request = (ferry_rma_request_t *)(uintptr_t)reply.cookie;
    if (reply.error == FERRY_RMA_OK) {
        adopt(request->target, data);
    }
    ferry_target_unreserve(request->target, FERRY_PART_BYTES);
    ferry_rma_request_release(request, reply.error);
}

int ferry_rdma_fetch_keys(ferry_target_t *target, const char *call)
{
    if (target == ferry_window_self(target->window)) {
        ferry_bounce_t *own = publish(target->window);
        adopt(target, own->bytes);
        free(own);
        return FERRY_RMA_OK;
    }
    int error = ferry_target_connect(target);
    if (error != FERRY_RMA_OK) {
        return error;
    }
    ferry_rma_request_t *request = ferry_rma_request_new(target, NULL);
    ferry_rma_request_add_part(request, FERRY_PART_BYTES);
    ferry_control_header_t header = {.cookie = (uintptr_t)request, .window = target->window_id};
    ferry_rma_am_send(target->peer, target, FERRY_RMA_RDMA_KEYS_REQUEST, 0, &header, sizeof(header),
                      NULL, 0);
    return ferry_rma_request_wait(request, call);
}
