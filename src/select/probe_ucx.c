#include "select/probe.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <ucs/async/async_fwd.h>
#include <ucs/debug/log_def.h>
#include <uct/api/uct.h>

#include "select/ucp_info.h"

static _Thread_local bool holding_errors;
static _Thread_local char first_error[512];

static ucs_log_func_rc_t hold_error(const char *file, unsigned line, const char *function,
                                    ucs_log_level_t level,
                                    const ucs_log_component_config_t *component, const char *format,
                                    va_list arguments)
{
    (void)file;
    (void)line;
    (void)function;
    /* Only ferry's own defaults can be these: ones for a transport that UCX has not opened. */
    static const char unused_options[] = "invalid configuration";
    if (holding_errors && level == UCS_LOG_LEVEL_WARN &&
        strncmp(format, unused_options, strlen(unused_options)) == 0) {
        return UCS_LOG_FUNC_RC_STOP;
    }
    if (!holding_errors || level != UCS_LOG_LEVEL_ERROR) {
        return UCS_LOG_FUNC_RC_CONTINUE;
    }
    if (first_error[0] == '\0') {
        vsnprintf(first_error, sizeof(first_error), format, arguments);
    }
    /* Whoever raised UCX_LOG_LEVEL wants to see everything. */
    return component->log_level > UCS_LOG_LEVEL_WARN ? UCS_LOG_FUNC_RC_CONTINUE
                                                     : UCS_LOG_FUNC_RC_STOP;
}

void ferry_ucx_errors_hold(void)
{
    first_error[0] = '\0';
    holding_errors = true;
    ucs_log_push_handler(hold_error);
}

const char *ferry_ucx_errors_release(ferry_arena_t *arena)
{
    ucs_log_pop_handler();
    holding_errors = false;
    return first_error[0] != '\0' ? ferry_printable(arena, first_error) : NULL;
}

void ferry_ucx_errors_suggest(const char *step, ucs_status_t status)
{
    if (first_error[0] == '\0') {
        snprintf(first_error, sizeof(first_error), "%s: %s", step, ucs_status_string(status));
    }
}

static void record_capabilities(ferry_resource_t *resource, const uct_iface_attr_t *attributes)
{
    uint64_t flags = attributes->cap.flags;
    bool atomics = attributes->cap.atomic64.fop_flags != 0;
    resource->capabilities = FERRY_CAP_KNOWN |
                             (flags & UCT_IFACE_FLAG_AM_BCOPY ? FERRY_CAP_SEND_MESSAGES : 0) |
                             (flags & UCT_IFACE_FLAG_GET_ZCOPY ? FERRY_CAP_READ_REMOTE : 0) |
                             (flags & UCT_IFACE_FLAG_PUT_ZCOPY ? FERRY_CAP_WRITE_REMOTE : 0) |
                             (atomics ? FERRY_CAP_DO_ATOMICS : 0);
    resource->max_bcopy = attributes->cap.am.max_bcopy;
    resource->megabytes_per_second =
        (attributes->bandwidth.dedicated + attributes->bandwidth.shared) / (1 << 20);
}

static ucs_status_t query_interface(uct_md_h domain, uct_worker_h worker,
                                    ferry_resource_t *resource)
{
    uct_iface_config_t *config;
    ucs_status_t status =
        uct_md_iface_config_read(domain, resource->transport, NULL, NULL, &config);
    if (status != UCS_OK) {
        return status;
    }
    uct_iface_params_t parameters = {
        .field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE |
                      UCT_IFACE_PARAM_FIELD_RX_HEADROOM,
        .open_mode = UCT_IFACE_OPEN_MODE_DEVICE,
        .mode.device = {.tl_name = resource->transport, .dev_name = resource->device}};
    uct_iface_h interface;
    status = uct_iface_open(domain, worker, &parameters, config, &interface);
    uct_config_release(config);
    if (status != UCS_OK) {
        return status;
    }
    /* A later UCX than ferry was built for may fill in a longer structure. */
    uct_iface_attr_t attributes[2];
    status = uct_iface_query(interface, attributes);
    if (status == UCS_OK) {
        record_capabilities(resource, attributes);
    }
    uct_iface_close(interface);
    return status;
}

static void probe_resource(ferry_inventory_t *inventory, uct_md_h domain, uct_worker_h worker,
                           const uct_tl_resource_desc_t *description)
{
    static const ferry_device_type_t types[] = {[UCT_DEVICE_TYPE_NET] = FERRY_DEVICE_NETWORK,
                                                [UCT_DEVICE_TYPE_SHM] = FERRY_DEVICE_INTRA_NODE,
                                                [UCT_DEVICE_TYPE_ACC] = FERRY_DEVICE_ACCELERATOR,
                                                [UCT_DEVICE_TYPE_SELF] = FERRY_DEVICE_LOOPBACK};
    ferry_resource_t *resource =
        ferry_inventory_resource(inventory, description->tl_name, description->dev_name);
    if (description->dev_type < FERRY_COUNT(types)) {
        resource->type = types[description->dev_type];
    }
    /* Opening a GPU transport would take a context on the GPU, and decides nothing. */
    if (worker == NULL || ferry_resource_role(resource) == FERRY_ROLE_GPU) {
        return;
    }
    /* UCX 1.13 tries for ever to pin the receive buffers. Verbs devices are named CARD:PORT. */
    if (ferry_memlock_forbids_rdma(&inventory->limits) && strchr(resource->device, ':') != NULL &&
        ferry_resource_role(resource) == FERRY_ROLE_RDMA) {
        return;
    }
    ferry_ucx_errors_hold();
    ucs_status_t status = query_interface(domain, worker, resource);
    const char *error = ferry_ucx_errors_release(&inventory->arena);
    if (status != UCS_OK) {
        resource->failure = ferry_format(&inventory->arena, "UCX failed to open its interface (%s)",
                                         error != NULL ? error : ucs_status_string(status));
    }
}

/* A memory domain has the name of its card, or else of its transport. */
static bool has_domain(const ferry_resource_t *resource, const char *name)
{
    size_t length = strlen(name);
    return strcmp(resource->transport, name) == 0 ||
           (strncmp(resource->device, name, length) == 0 && resource->device[length] == ':');
}

static void probe_domain(ferry_inventory_t *inventory, uct_component_h component, const char *name,
                         uct_worker_h worker, const ferry_resource_t *only)
{
    if (only != NULL && !has_domain(only, name)) {
        return;
    }
    uct_md_config_t *config;
    uct_md_h domain;
    ferry_ucx_errors_hold();
    ucs_status_t status = uct_md_config_read(component, NULL, NULL, &config);
    if (status == UCS_OK) {
        status = uct_md_open(component, name, config, &domain);
        uct_config_release(config);
    }
    ferry_ucx_errors_release(&inventory->arena);
    if (status != UCS_OK) {
        return;
    }
    uct_tl_resource_desc_t *resources;
    unsigned count;
    if (uct_md_query_tl_resources(domain, &resources, &count) == UCS_OK) {
        for (unsigned i = 0; i < count; i++) {
            if (only == NULL || (strcmp(resources[i].tl_name, only->transport) == 0 &&
                                 strcmp(resources[i].dev_name, only->device) == 0)) {
                probe_resource(inventory, domain, worker, &resources[i]);
            }
        }
        uct_release_tl_resource_list(resources);
    }
    uct_md_close(domain);
}

static void probe_component(ferry_inventory_t *inventory, uct_component_h component,
                            uct_worker_h worker, const ferry_resource_t *only)
{
    uct_component_attr_t attributes = {.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT};
    if (uct_component_query(component, &attributes) != UCS_OK) {
        return;
    }
    attributes.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
    attributes.md_resources = ferry_arena_calloc(&inventory->arena, attributes.md_resource_count,
                                                 sizeof(*attributes.md_resources));
    if (uct_component_query(component, &attributes) == UCS_OK) {
        for (unsigned i = 0; i < attributes.md_resource_count; i++) {
            probe_domain(inventory, component, attributes.md_resources[i].md_name, worker, only);
        }
    }
}

void ferry_probe_library(ferry_inventory_t *inventory)
{
    Dl_info library;
    if (dladdr(ucp_get_version_string(), &library) != 0) {
        inventory->ucx_library = ferry_strdup(&inventory->arena, library.dli_fname);
    }
    inventory->built_for_ucx = FERRY_UCX(UCP_API_MAJOR, UCP_API_MINOR);
}

/* UCX passes over a module that does not load, as when the host has already loaded an older
 * libibverbs than UCX's own. One that was left out on purpose must stay out. */
static void probe_verbs_module(ferry_inventory_t *inventory)
{
    if (inventory->ucx_library == NULL || getenv("UCX_MODULES") != NULL) {
        return;
    }
    ferry_arena_t *arena = &inventory->arena;
    const char *path = ferry_format(arena, "%s/ucx/libuct_ib.so.0",
                                    dirname(ferry_strdup(arena, inventory->ucx_library)));
    if (access(path, F_OK) != 0) {
        return;
    }
    void *module = dlopen(path, RTLD_LAZY);
    if (module == NULL) {
        inventory->verbs_module_error = ferry_printable(arena, dlerror());
    } else {
        dlclose(module);
    }
}

/* Of one resource, or of all if `only` is NULL. */
static void probe_components(ferry_inventory_t *inventory, uct_worker_h worker,
                             const ferry_resource_t *only)
{
    uct_component_h *components;
    unsigned count;
    if (uct_query_components(&components, &count) == UCS_OK) {
        for (unsigned i = 0; i < count; i++) {
            probe_component(inventory, components[i], worker, only);
        }
        uct_release_component_list(components);
    }
    probe_verbs_module(inventory);
}

static void probe_interfaces(ferry_inventory_t *inventory, const ferry_resource_t *only)
{
    ucs_async_context_t *async;
    if (ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK, &async) != UCS_OK) {
        return;
    }
    uct_worker_h worker;
    if (uct_worker_create(async, UCS_THREAD_MODE_SINGLE, &worker) == UCS_OK) {
        probe_components(inventory, worker, only);
        uct_worker_destroy(worker);
    }
    ucs_async_context_destroy(async);
}

void ferry_probe_uct(ferry_inventory_t *inventory, bool open_interfaces)
{
    if (open_interfaces) {
        probe_interfaces(inventory, NULL);
    } else {
        probe_components(inventory, NULL, NULL);
    }
}

size_t ferry_probe_max_bcopy(const char *transport, const char *device)
{
    ferry_inventory_t *inventory = ferry_inventory_new();
    probe_interfaces(inventory, &(ferry_resource_t){.transport = transport, .device = device});
    size_t max_bcopy = ferry_inventory_resource(inventory, transport, device)->max_bcopy;
    ferry_inventory_free(inventory);
    return max_bcopy;
}

static void record_opened(const char *transport, const char *device, bool wireup_only,
                          void *argument)
{
    ferry_inventory_t *inventory = argument;
    ferry_inventory_resource(inventory, transport, device)->opened =
        wireup_only ? FERRY_USE_WIREUP : FERRY_USE_TRAFFIC;
    inventory->ucx_started = true;
}

void ferry_probe_context(ferry_inventory_t *inventory, ucp_context_h context)
{
    ferry_must(ferry_visit_context(context, record_opened, inventory) ? inventory : NULL);
}
