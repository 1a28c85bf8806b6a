/* Starts UCP and completes the live inventory, probing no more than the verdict needs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "select/probe.h"

/* The stock component's, so that MPI_UCX_TLS keeps working. */
#define PREFIX "MPI"

static const char *users_value(const char *name)
{
    char variable[64];
    snprintf(variable, sizeof(variable), PREFIX "_UCX_%s", name);
    const char *value = getenv(variable);
    return value != NULL ? value : getenv(variable + strlen(PREFIX "_"));
}

/* UCX 1.13 knows a transport's option only as CONN_NB, and 1.18 only as TCP_CONN_NB, so it is given
 * both. It refuses the other one, or warns of it as unused: see ferry_ucx_errors_hold. */
static void set_default(ucp_config_t *config, const char *name, const char *value)
{
    const char *users = users_value(name);
    const char *spellings[] = {name, strchr(name, '_') + 1};
    for (size_t i = 0; i < FERRY_COUNT(spellings); i++) {
        (void)ucp_config_modify(config, spellings[i], users != NULL ? users : value);
    }
}

static void set_transport_defaults(ucp_config_t *config, const ferry_fallback_t *fallback)
{
    /* A host that drops packets would hold this rank in connect() for minutes, with no report. */
    set_default(config, "TCP_CONN_NB", "y");
    /* From 1.16 UCX makes a system call for every 8 KiB, which triples the time. */
    if (ferry_ucx_version() >= FERRY_UCX(1, 16) && users_value("TCP_RX_SEG_SIZE") == NULL) {
        set_default(config, "TCP_TX_SEG_SIZE", "64k");
    }
    /* Only so does UCP cancel the rendezvous of an endpoint that fails, and drop its late data. */
    if (users_value("PROTO_INDIRECT_ID") == NULL) {
        (void)ucp_config_modify(config, "PROTO_INDIRECT_ID", "on");
    }
    if (fallback->posix_by_name) {
        set_default(config, "POSIX_USE_PROC_LINK", "n");
    }
}

/* The user's settings, with ferry's defaults and the fallback. They never pass through the
 * environment, which is the program's, and which another of its threads may be reading. */
static ucs_status_t configure(ucp_config_t *config, const ferry_fallback_t *fallback)
{
    /* UCX would warn from every rank about names that ferry explains once. */
    const char *changes[][2] = {{"WARN_INVALID_CONFIG", "n"},
                                {"TLS", fallback->tls},
                                {"NET_DEVICES", fallback->net_devices}};
    ucs_status_t status = UCS_OK;
    for (size_t i = 0; i < FERRY_COUNT(changes) && status == UCS_OK; i++) {
        if (changes[i][1] != NULL) {
            status = ucp_config_modify(config, changes[i][0], changes[i][1]);
        }
    }
    set_transport_defaults(config, fallback);
    return status;
}

static bool try_to_start(ferry_inventory_t *inventory, const ferry_settings_t *settings,
                         ferry_ucp_start_t start, void *argument)
{
    inventory->ucx_error = NULL;
    ferry_verdict_t *plan = ferry_judge(inventory, settings);
    if (!plan->fallback.hopeless) {
        ucp_config_t *config;
        ucp_context_h context = NULL;
        ferry_ucx_errors_hold();
        ucs_status_t status = ucp_config_read(PREFIX, NULL, &config);
        if (status == UCS_OK) {
            status = configure(config, &plan->fallback);
            status = status == UCS_OK ? start(config, &context, argument) : status;
            ucp_config_release(config);
        }
        const char *error = ferry_ucx_errors_release(&inventory->arena);
        if (status == UCS_OK) {
            ferry_probe_context(inventory, context);
            inventory->ucx_started = true;
        } else {
            inventory->ucx_error = error != NULL ? error : ucs_status_string(status);
        }
    }
    ferry_verdict_free(plan);
    return inventory->ucx_started;
}

/* The context does not show what the settings kept it from opening. */
static bool leaves_rdma_unused(const ferry_inventory_t *inventory)
{
    ferry_for_each_resource (resource, inventory) {
        if (resource->opened == FERRY_USE_TRAFFIC &&
            ferry_resource_role(resource) == FERRY_ROLE_RDMA) {
            return false;
        }
    }
    ferry_for_each_device (device, inventory) {
        if (device->rdma) {
            return true;
        }
    }
    return false;
}

static bool is_healthy(const ferry_inventory_t *inventory, const ferry_settings_t *settings)
{
    ferry_verdict_t *verdict = ferry_judge(inventory, settings);
    bool healthy = verdict->outcome == FERRY_RUNS && verdict->notice_count == 0;
    ferry_verdict_free(verdict);
    return healthy && !leaves_rdma_unused(inventory);
}

static bool has_unlisted_transport(const ferry_inventory_t *inventory)
{
    ferry_for_each_resource (resource, inventory) {
        if (ferry_transport_find(resource->transport) == NULL) {
            return true;
        }
    }
    return false;
}

ferry_inventory_t *ferry_probe_and_start(const ferry_settings_t *settings, bool full,
                                         ferry_ucp_start_t start, void *argument)
{
    ferry_inventory_t *inventory = ferry_inventory_new();
    inventory->live = true;
    ferry_probe_library(inventory);
    if (inventory->ucx_version < inventory->built_for_ucx) {
        return inventory;
    }
    ferry_probe_devices(inventory, "/sys");
    ferry_probe_limits(inventory);

    /* The context says what it opened, so a healthy job opens no device a second time. */
    bool started = try_to_start(inventory, settings, start, argument);
    bool needs_capabilities = full || !started || has_unlisted_transport(inventory);
    if (needs_capabilities || !is_healthy(inventory, settings)) {
        ferry_probe_verbs(inventory);
        ferry_probe_uct(inventory, needs_capabilities);
    }
    if (!started) {
        try_to_start(inventory, settings, start, argument); /* without what proved broken */
    }
    if (full) {
        ferry_probe_distances(inventory);
    }
    return inventory;
}

typedef struct dry_run {
    ucp_context_h context;
    ucp_worker_h worker;
} dry_run_t;

static ucs_status_t start_dry_run(ucp_config_t *config, ucp_context_h *context, void *argument)
{
    dry_run_t *run = argument;
    ucp_params_t parameters = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_AM};
    ucs_status_t status = ucp_init(&parameters, config, &run->context);
    if (status != UCS_OK) {
        return status;
    }
    ucp_worker_params_t worker_parameters = {0};
    status = ucp_worker_create(run->context, &worker_parameters, &run->worker);
    if (status != UCS_OK) {
        ucp_cleanup(run->context);
        return status;
    }
    *context = run->context;
    return UCS_OK;
}

ferry_inventory_t *ferry_inventory_probe(const ferry_settings_t *settings)
{
    dry_run_t run = {0};
    ferry_inventory_t *inventory = ferry_probe_and_start(settings, true, start_dry_run, &run);
    if (inventory->ucx_started) {
        ucp_worker_destroy(run.worker);
        ucp_cleanup(run.context);
    }
    return inventory;
}
