/* Counts what UCP is given with CUDA's memory type. With FERRY_TEST_GPU_PRETEND=ucx it also stands
 * in for the CUDA support that this UCX lacks: it reaches a buffer only if the call names its type.
 */
#include "machine.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>
#include <ucs/memory/memtype_cache.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(libucp(), #function))

/* A component has loaded it, perhaps out of RTLD_NEXT's sight. */
static void *libucp(void)
{
    static void *_Atomic library;
    if (library == NULL) {
        library = dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD);
    }
    return library;
}

static bool pretends(void)
{
    const char *what = getenv("FERRY_TEST_GPU_PRETEND");
    return what != NULL && strcmp(what, "ucx") == 0;
}

static void *pass(const void *buffer, size_t length, ucp_request_param_t *param,
                  atomic_ulong *counter, size_t amount)
{
    if (!(param->op_attr_mask & UCP_OP_ATTR_FIELD_MEMORY_TYPE) ||
        param->memory_type != UCS_MEMORY_TYPE_CUDA) {
        return (void *)buffer;
    }
    if (!mock_find(buffer, NULL, NULL)) {
        abort();
    }
    *counter += amount;
    if (!pretends()) {
        return (void *)buffer;
    }
    param->memory_type = UCS_MEMORY_TYPE_HOST;
    return mock_reach(buffer, length);
}

MOCK_API ucs_status_t ucp_context_query(ucp_context_h context_p, ucp_context_attr_t *attr)
{
    ucs_status_t status = REAL(ucp_context_query)(context_p, attr);
    if (pretends() && (attr->field_mask & UCP_ATTR_FIELD_MEMORY_TYPES)) {
        attr->memory_types |= 1 << UCS_MEMORY_TYPE_CUDA;
    }
    return status;
}

MOCK_API void ucp_context_print_info(ucp_context_h context, FILE *stream)
{
    REAL(ucp_context_print_info)(context, stream);
    if (getenv("FERRY_TEST_GPU_GDR") != NULL) {
        fputs("#      resource 9  :  md 9  dev 9  flags -- gdr_copy/cuda\n", stream);
    }
}

MOCK_API ucs_status_t ucp_config_modify(ucp_config_t *config, const char *name, const char *value)
{
    bool has_gdr = strcmp(name, "TLS") == 0 && strcmp(value, "self,gdr_copy") == 0;
    mock_counts.gdr_contexts += has_gdr;
    return REAL(ucp_config_modify)(config, name, has_gdr ? "self" : value);
}

MOCK_API ucs_status_t ucs_memtype_cache_lookup(const void *address, size_t size,
                                               ucs_memory_info_t *mem_info)
{
    mock_counts.questions++;
    if (!pretends()) {
        return REAL(ucs_memtype_cache_lookup)(address, size, mem_info);
    }
    mem_info->type = UCS_MEMORY_TYPE_CUDA;
    return mock_find(address, NULL, NULL) ? UCS_OK : UCS_ERR_NO_ELEM;
}

MOCK_API ucs_status_ptr_t ucp_tag_send_nbx(ucp_ep_h ep, const void *buffer, size_t count,
                                           ucp_tag_t tag, const ucp_request_param_t *param)
{
    ucp_request_param_t mine = *param;
    buffer = pass(buffer, count, &mine, &mock_counts.ucp_copies, 1);
    return REAL(ucp_tag_send_nbx)(ep, buffer, count, tag, &mine);
}

MOCK_API ucs_status_ptr_t ucp_tag_recv_nbx(ucp_worker_h worker, void *buffer, size_t count,
                                           ucp_tag_t tag, ucp_tag_t tag_mask,
                                           const ucp_request_param_t *param)
{
    ucp_request_param_t mine = *param;
    buffer = pass(buffer, count, &mine, &mock_counts.ucp_copies, 1);
    return REAL(ucp_tag_recv_nbx)(worker, buffer, count, tag, tag_mask, &mine);
}

MOCK_API ucs_status_ptr_t ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void *header,
                                          size_t header_length, const void *buffer, size_t count,
                                          const ucp_request_param_t *param)
{
    ucp_request_param_t mine = *param;
    buffer = pass(buffer, count, &mine, &mock_counts.bulk_sent, count);
    return REAL(ucp_am_send_nbx)(ep, id, header, header_length, buffer, count, &mine);
}

MOCK_API ucs_status_ptr_t ucp_am_recv_data_nbx(ucp_worker_h worker, void *data_desc, void *buffer,
                                               size_t count, const ucp_request_param_t *param)
{
    ucp_request_param_t mine = *param;
    buffer = pass(buffer, count, &mine, &mock_counts.bulk_fetched, count);
    return REAL(ucp_am_recv_data_nbx)(worker, data_desc, buffer, count, &mine);
}
