#include "select/survey.h"

#include "select/probe.h"
#include "select/ucx_config.h"

static ucs_status_t configure_and_start(const ferry_fallback_t *fallback, ferry_ucx_starter_t start,
                                        void *argument, ucp_context_h *context)
{
    ucp_config_t *config;
    ucs_status_t status = ferry_ucx_config_read(fallback, &config);
    if (status == UCS_OK) {
        status = start(config, context, argument);
        ucp_config_release(config);
    }
    return status;
}

static bool try_to_start(ferry_inventory_t *inventory, const ferry_settings_t *settings,
                         ferry_ucx_starter_t start, void *argument)
{
    inventory->ucx_error = NULL;
    ferry_verdict_t *plan = ferry_judge(inventory, settings);
    if (!plan->fallback.hopeless) {
        ucp_context_h context;
        ferry_ucx_errors_hold();
        ucs_status_t status = configure_and_start(&plan->fallback, start, argument, &context);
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
    for (size_t i = 0; i < inventory->resource_count; i++) {
        if (inventory->resources[i].opened == FERRY_USE_TRAFFIC &&
            ferry_resource_role(&inventory->resources[i]) == FERRY_ROLE_RDMA) {
            return false;
        }
    }
    for (size_t i = 0; i < inventory->device_count; i++) {
        if (inventory->devices[i].rdma) {
            return true;
        }
    }
    return false;
}

static bool all_is_well(const ferry_inventory_t *inventory, const ferry_settings_t *settings)
{
    ferry_verdict_t *verdict = ferry_judge(inventory, settings);
    bool well = verdict->outcome == FERRY_RUNS && verdict->notice_count == 0;
    ferry_verdict_free(verdict);
    return well && !leaves_rdma_unused(inventory);
}

static bool has_unlisted_transport(const ferry_inventory_t *inventory)
{
    for (size_t i = 0; i < inventory->resource_count; i++) {
        if (ferry_transport_find(inventory->resources[i].transport) == NULL) {
            return true;
        }
    }
    return false;
}

ferry_inventory_t *ferry_survey(const ferry_settings_t *settings, bool thorough,
                                ferry_ucx_starter_t start, void *argument)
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
    bool needs_capabilities = thorough || !started || has_unlisted_transport(inventory);
    if (needs_capabilities || !all_is_well(inventory, settings)) {
        ferry_probe_verbs(inventory);
        ferry_probe_uct(inventory, needs_capabilities);
    }
    if (!started) {
        try_to_start(inventory, settings, start, argument); /* without what proved broken */
    }
    if (thorough) {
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
    ferry_inventory_t *inventory = ferry_survey(settings, true, start_dry_run, &run);
    if (inventory->ucx_started) {
        ucp_worker_destroy(run.worker);
        ucp_cleanup(run.context);
    }
    return inventory;
}
