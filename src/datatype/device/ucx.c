/* Device memory that UCX serves.
 *
 * UCP has no call for a local copy, so a copy is a message to this process. It goes through a
 * worker of its own, because handlers need copies and cannot poll the link's worker. That worker's
 * context opens nothing but self and the copy transports, and only once a copy is needed. */
#include "datatype/device/routes.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <ucs/memory/memtype_cache.h>
#include <uct/api/uct.h>

#include "core/log.h"
#include "core/worker.h"
#include "transport/ucp/ucp.h"

/* Later releases add types, and move UCS_MEMORY_TYPE_UNKNOWN to make room. */
#define MAX_TYPES 32

static const struct {
    const char *component;
    const char *transport;
} vendors[] = {{"cuda_cpy", "cuda_copy"}, {"rocm_cpy", "rocm_copy"}, {"ze_cpy", "ze_copy"}};
#define VENDORS (sizeof(vendors) / sizeof(vendors[0]))

static ferry_gpu_t devices[MAX_TYPES];
static uct_md_h detectors[VENDORS];

static pthread_mutex_t copier_lock = PTHREAD_MUTEX_INITIALIZER;
static ucp_context_h context;
static ucp_worker_h worker;
static ucp_ep_h loopback;

static bool is_open(size_t vendor)
{
    return strstr(ferry_ompi_worker.resources, vendors[vendor].transport) != NULL;
}

bool ferry_ucx_opened_gpu(void)
{
    bool opened = false;
    for (size_t vendor = 0; vendor < VENDORS; vendor++) {
        opened |= is_open(vendor);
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

static void open_context(void)
{
    char transports[64] = "self";
    for (size_t vendor = 0; vendor < VENDORS; vendor++) {
        size_t used = strlen(transports);
        if (is_open(vendor)) {
            snprintf(transports + used, sizeof(transports) - used, ",%s",
                     vendors[vendor].transport);
        }
    }
    ucp_config_t *config;
    require(ucp_config_read(NULL, NULL, &config), "ucp_config_read");
    require(ucp_config_modify(config, "TLS", transports), "UCX_TLS");
    require(ucp_config_modify(config, "NET_DEVICES", "all"), "UCX_NET_DEVICES");
    require(ucp_config_modify(config, "SHM_DEVICES", "all"), "UCX_SHM_DEVICES");
    require(ucp_config_modify(config, "SELF_DEVICES", "all"), "UCX_SELF_DEVICES");
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    require(ucp_init(&params, config, &context), "ucp_init");
    ucp_config_release(config);
}

static void open_copier(void)
{
    open_context();
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    require(ucp_worker_create(context, &params, &worker), "ucp_worker_create");
    ucp_address_t *address;
    size_t size;
    require(ucp_worker_get_address(worker, &address, &size), "ucp_worker_get_address");
    ucp_ep_params_t to_self = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = address};
    require(ucp_ep_create(worker, &to_self, &loopback), "ucp_ep_create");
    ucp_worker_release_address(worker, address);
}

static ucs_status_t await(ucs_status_ptr_t request)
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
    pthread_mutex_lock(&copier_lock);
    if (context == NULL) {
        open_copier();
    }
    ucs_status_ptr_t receive = ucp_tag_recv_nbx(worker, to, length, 0, 0, to_device ? &gpu : &host);
    require(UCS_PTR_IS_ERR(receive) ? UCS_PTR_STATUS(receive) : UCS_OK, "ucp_tag_recv_nbx");
    require(await(ucp_tag_send_nbx(loopback, from, length, 0, to_device ? &host : &gpu)),
            "ucp_tag_send_nbx");
    require(await(receive), "ucp_tag_recv_nbx");
    pthread_mutex_unlock(&copier_lock);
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
static uct_md_h open_detector(const char *name)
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

uint64_t ferry_ucx_route_open(void)
{
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    require(ucp_context_query(ferry_ucp_context(&ferry_ompi_worker), &attributes),
            "ucp_context_query");
    for (unsigned type = 0; type < MAX_TYPES; type++) {
        devices[type] = (ferry_gpu_t){copy, (ucs_memory_type_t)type};
    }
    for (size_t vendor = 0; vendor < VENDORS; vendor++) {
        detectors[vendor] = is_open(vendor) ? open_detector(vendors[vendor].component) : NULL;
    }
    return attributes.memory_types & ~FERRY_TYPE_BIT(UCS_MEMORY_TYPE_HOST);
}

void ferry_ucx_route_close(void)
{
    if (context != NULL) {
        ucp_worker_destroy(worker);
        ucp_cleanup(context);
        context = NULL;
    }
    for (size_t vendor = 0; vendor < VENDORS; vendor++) {
        if (detectors[vendor] != NULL) {
            uct_md_close(detectors[vendor]);
        }
    }
}

static bool is_served(ucs_memory_type_t type)
{
    return type < MAX_TYPES && (ferry_ompi_worker.device_types & FERRY_TYPE_BIT(type)) != 0;
}

/* UCP decides in the same way, but tells only through ucp_mem_map, which would pin the memory. The
 * cache hears of every allocation, though not always of its type, and can be turned off. */
const ferry_gpu_t *ferry_ucx_device_at(const void *address)
{
    ucs_memory_info_t known[2]; /* it has grown from one release to the next */
    ucs_status_t status = ucs_memtype_cache_lookup(address, 1, known);
    if (status == UCS_ERR_NO_ELEM) {
        return NULL;
    }
    if (status == UCS_OK && is_served(known->type)) {
        return &devices[known->type];
    }
    for (size_t vendor = 0; vendor < VENDORS; vendor++) {
        ucs_memory_type_t type;
        if (detectors[vendor] != NULL &&
            uct_md_detect_memory_type(detectors[vendor], address, 1, &type) == UCS_OK &&
            is_served(type)) {
            return &devices[type];
        }
    }
    return NULL;
}
