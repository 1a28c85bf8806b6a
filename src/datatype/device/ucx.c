/* Device memory that UCX serves.
 *
 * UCP has no call for a local copy, so a copy is a message to this process. It goes through a
 * UCP worker of its own, because handlers need copies and cannot poll the one that called them. Its
 * context opens nothing but self and the copy transports, and only once a copy is needed. */
#include "datatype/device/state.h"

#include <stdio.h>
#include <string.h>
#include <ucp/api/ucp.h>
#include <ucs/memory/memtype_cache.h>
#include <uct/api/uct.h>

#include "core/log.h"

static const struct {
    const char *component;
    const char *transport;
} vendors[FERRY_COPY_TRANSPORTS] = {
    {"cuda_cpy", "cuda_copy"}, {"rocm_cpy", "rocm_copy"}, {"ze_cpy", "ze_copy"}};

/* These map the GPU's memory for the CPU. UCP prefers them for short copies. */
static const char *const mapping_transports[] = {"gdr_copy", "rocm_gdr"};

static bool is_open(const ferry_worker_t *worker, size_t vendor)
{
    return strstr(worker->resources, vendors[vendor].transport) != NULL;
}

bool ferry_ucx_opened_gpu(const ferry_worker_t *worker)
{
    bool opened = false;
    for (size_t vendor = 0; vendor < FERRY_COPY_TRANSPORTS; vendor++) {
        opened |= is_open(worker, vendor);
    }
    return opened;
}

static void require(ucs_status_t status, const char *step)
{
    if (status != UCS_OK) {
        ferry_fatal(
            "UCX cannot copy between GPU and host memory (%s: %s). Check that the buffer is "
            "still allocated and as long as the call says, and that the calling thread has "
            "selected its GPU.",
            step, ucs_status_string(status));
    }
}

static void add_if_open(const ferry_worker_t *worker, const char *transport, char *list,
                        size_t size)
{
    size_t used = strlen(list);
    if (strstr(worker->resources, transport) != NULL) {
        snprintf(list + used, size - used, ",%s", transport);
    }
}

static void open_context(ferry_devices_t *devices)
{
    char transports[64] = "self";
    for (size_t vendor = 0; vendor < FERRY_COPY_TRANSPORTS; vendor++) {
        add_if_open(devices->worker, vendors[vendor].transport, transports, sizeof(transports));
    }
    for (size_t i = 0; i < sizeof(mapping_transports) / sizeof(*mapping_transports); i++) {
        add_if_open(devices->worker, mapping_transports[i], transports, sizeof(transports));
    }
    ucp_config_t *config;
    require(ucp_config_read(NULL, NULL, &config), "ucp_config_read");
    require(ucp_config_modify(config, "TLS", transports), "UCX_TLS");
    require(ucp_config_modify(config, "NET_DEVICES", "all"), "UCX_NET_DEVICES");
    require(ucp_config_modify(config, "SHM_DEVICES", "all"), "UCX_SHM_DEVICES");
    require(ucp_config_modify(config, "SELF_DEVICES", "all"), "UCX_SELF_DEVICES");
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    require(ucp_init(&params, config, &devices->ucx.context), "ucp_init");
    ucp_config_release(config);
}

static void open_loopback(ferry_devices_t *devices)
{
    open_context(devices);
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    require(ucp_worker_create(devices->ucx.context, &params, &devices->ucx.worker),
            "ucp_worker_create");
    ucp_worker_h worker = devices->ucx.worker;
    ucp_address_t *address;
    size_t size;
    require(ucp_worker_get_address(worker, &address, &size), "ucp_worker_get_address");
    ucp_ep_params_t to_self = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = address};
    require(ucp_ep_create(worker, &to_self, &devices->ucx.loopback), "ucp_ep_create");
    ucp_worker_release_address(worker, address);
}

static ucs_status_t wait_for(ucp_worker_h worker, ucs_status_ptr_t request)
{
    if (!UCS_PTR_IS_PTR(request)) {
        return UCS_PTR_STATUS(request);
    }
    ucs_status_t status;
    while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS) {
        ucp_worker_progress(worker);
    }
    ucp_request_free(request);
    return status;
}

static void copy(const ferry_gpu_t *device, void *to, const void *from, size_t length,
                 bool to_device)
{
    ucp_request_param_t host = {.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                .memory_type = UCS_MEMORY_TYPE_HOST};
    ucp_request_param_t gpu = host;
    gpu.memory_type = device->ucp_type;
    ferry_devices_t *devices = device->devices;
    pthread_mutex_lock(&devices->ucx.lock);
    if (devices->ucx.context == NULL) {
        open_loopback(devices);
    }
    ucp_worker_h worker = devices->ucx.worker;
    ucs_status_ptr_t receive = ucp_tag_recv_nbx(worker, to, length, 0, 0, to_device ? &gpu : &host);
    require(UCS_PTR_IS_ERR(receive) ? UCS_PTR_STATUS(receive) : UCS_OK, "ucp_tag_recv_nbx");
    require(wait_for(worker, ucp_tag_send_nbx(devices->ucx.loopback, from, length, 0,
                                              to_device ? &host : &gpu)),
            "ucp_tag_send_nbx");
    require(wait_for(worker, receive), "ucp_tag_recv_nbx");
    pthread_mutex_unlock(&devices->ucx.lock);
}

static uct_component_h find_component(const char *name)
{
    uct_component_h *components;
    unsigned count;
    if (uct_query_components(&components, &count) != UCS_OK) {
        return NULL;
    }
    uct_component_h found = NULL;
    for (unsigned i = 0; i < count; i++) {
        uct_component_attr_t attributes = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
        if (uct_component_query(components[i], &attributes) == UCS_OK &&
            strcmp(attributes.name, name) == 0) {
            found = components[i];
        }
    }
    uct_release_component_list(components);
    return found;
}

bool ferry_ucx_has_component(const char *name)
{
    return find_component(name) != NULL;
}

/* A copy component has one memory domain, of its own name. */
static uct_md_h open_domain(const char *name)
{
    uct_component_h component = find_component(name);
    uct_md_config_t *config;
    uct_md_h domain;
    require(component == NULL ? UCS_ERR_NO_ELEM : UCS_OK, name);
    require(uct_md_config_read(component, NULL, NULL, &config), "uct_md_config_read");
    require(uct_md_open(component, name, config, &domain), "uct_md_open");
    uct_config_release(config);
    return domain;
}

uint64_t ferry_ucx_devices_open(ferry_devices_t *devices, ucp_context_h context)
{
    pthread_mutex_init(&devices->ucx.lock, NULL);
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    require(ucp_context_query(context, &attributes), "ucp_context_query");
    for (unsigned type = 0; type < FERRY_MAX_MEMORY_TYPES; type++) {
        devices->ucx.kinds[type] = (ferry_gpu_t){copy, (ucs_memory_type_t)type, devices};
    }
    for (size_t vendor = 0; vendor < FERRY_COPY_TRANSPORTS; vendor++) {
        devices->ucx.domains[vendor] =
            is_open(devices->worker, vendor) ? open_domain(vendors[vendor].component) : NULL;
    }
    return attributes.memory_types & ~FERRY_TYPE_BIT(UCS_MEMORY_TYPE_HOST);
}

void ferry_ucx_devices_close(ferry_devices_t *devices)
{
    if (devices->ucx.context != NULL) {
        ucp_worker_destroy(devices->ucx.worker);
        ucp_cleanup(devices->ucx.context);
    }
    pthread_mutex_destroy(&devices->ucx.lock);
    for (size_t vendor = 0; vendor < FERRY_COPY_TRANSPORTS; vendor++) {
        if (devices->ucx.domains[vendor] != NULL) {
            uct_md_close(devices->ucx.domains[vendor]);
        }
    }
}

static bool is_served(const ferry_devices_t *devices, ucs_memory_type_t type)
{
    return type < FERRY_MAX_MEMORY_TYPES &&
           (devices->worker->device_types & FERRY_TYPE_BIT(type)) != 0;
}

/* UCP decides in the same way, but tells only through ucp_mem_map, which would pin the memory. The
 * cache hears of every allocation, though not always of its type, and can be turned off. */
const ferry_gpu_t *ferry_ucx_device_at(const ferry_devices_t *devices, const void *address)
{
    ucs_memory_info_t known[2]; /* it has grown from one release to the next */
    ucs_status_t status = ucs_memtype_cache_lookup(address, 1, known);
    if (status == UCS_ERR_NO_ELEM) {
        return NULL;
    }
    if (status == UCS_OK && is_served(devices, known->type)) {
        return &devices->ucx.kinds[known->type];
    }
    for (size_t vendor = 0; vendor < FERRY_COPY_TRANSPORTS; vendor++) {
        ucs_memory_type_t type;
        if (devices->ucx.domains[vendor] != NULL &&
            uct_md_detect_memory_type(devices->ucx.domains[vendor], address, 1, &type) == UCS_OK &&
            is_served(devices, type)) {
            return &devices->ucx.kinds[type];
        }
    }
    return NULL;
}
