/* Shared memory from UCX, which knows whether it may be POSIX, System V or XPMEM. */
#include <stdlib.h>

#include "core/log.h"
#include "transport/ucp/iface.h"

bool ferry_ucp_mem_alloc(ferry_ep_t *ep, size_t size, ferry_shared_memory_t *memory)
{
    ucp_context_h context = ((ferry_ucp_iface_t *)ep->iface)->context;
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                 UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                   .length = size,
                                   .flags = UCP_MEM_MAP_ALLOCATE};
    ucp_mem_h handle;
    if (ucp_mem_map(context, &params, &handle) != UCS_OK) {
        return false;
    }
    ucp_mem_attr_t mapped = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    void *key;
    size_t key_size;
    if (ucp_mem_query(handle, &mapped) != UCS_OK ||
        ucp_rkey_pack(context, handle, &key, &key_size) != UCS_OK) {
        ucp_mem_unmap(context, handle);
        return false;
    }
    ep->iface->worker->host->protect_segments();
    *memory = (ferry_shared_memory_t){
        mapped.address, handle,
        memcpy(ferry_require_memory(malloc(key_size), "a ring"), key, key_size), key_size};
    ucp_rkey_buffer_release(key);
    return true;
}

void ferry_ucp_mem_free(ferry_ep_t *ep, void *handle)
{
    ucp_mem_unmap(((ferry_ucp_iface_t *)ep->iface)->context, handle);
}

/* UCX falls back to private memory without a word, so only the pointer proves that it is shared. */
void *ferry_ucp_mem_attach(ferry_ep_t *ep, uint64_t address, const void *key, void **handle)
{
    ucp_rkey_h rkey;
    void *local;
    if (ucp_ep_rkey_unpack(((ferry_ucp_ep_t *)ep)->handle, key, &rkey) != UCS_OK) {
        return NULL;
    }
    if (ucp_rkey_ptr(rkey, address, &local) != UCS_OK) {
        ucp_rkey_destroy(rkey);
        return NULL;
    }
    *handle = rkey;
    return local;
}

void ferry_ucp_mem_detach(ferry_ep_t *ep, void *handle)
{
    (void)ep;
    ucp_rkey_destroy(handle);
}
