/* For each resource: does UCX open it, does it count in ferry's favour, and why. */
#include <fnmatch.h>
#include <string.h>

#include "select/trial.h"

bool ferry_own_devices_match(const ferry_trial_t *trial, const char *name)
{
    const ferry_device_t *device = ferry_device_find(trial->inventory, name);
    const char *card = ferry_format(trial->arena, "%.*s", (int)strcspn(name, ":"), name);
    const char *spellings[] = {name, card, device != NULL ? device->driver : NULL};
    for (size_t i = 0; i < trial->own_devices.words.count; i++) {
        for (size_t j = 0; j < FERRY_COUNT(spellings); j++) {
            if (spellings[j] != NULL &&
                fnmatch(trial->own_devices.words.items[i], spellings[j], FNM_CASEFOLD) == 0) {
                return true;
            }
        }
    }
    return false;
}

const ferry_fabric_t *ferry_fabric_to_leave(const ferry_trial_t *trial,
                                            const ferry_device_t *device)
{
    const ferry_list_t *own = &trial->own_devices;
    if (device == NULL || trial->settings->named || (own->everything && own->words.count > 0) ||
        (!own->negated && ferry_own_devices_match(trial, device->name))) {
        return NULL;
    }
    return ferry_fabric_of(device);
}

const ferry_device_t *ferry_foreign_device(const ferry_trial_t *trial)
{
    for (size_t i = 0; i < trial->inventory->device_count; i++) {
        const ferry_device_t *device = &trial->inventory->devices[i];
        if (device->state != FERRY_PORT_DOWN && ferry_fabric_to_leave(trial, device) != NULL) {
            return device;
        }
    }
    return NULL;
}

/* Many an Ethernet card for management or storage has an RDMA function. Beside a fabric that was
 * bought for MPI, only InfiniBand may be the main one. */
static const ferry_fabric_t *fabric_above(const ferry_trial_t *trial, const char *name)
{
    const ferry_device_t *foreign = ferry_foreign_device(trial);
    const ferry_device_t *device = ferry_device_find(trial->inventory, name);
    bool asked_for = !trial->own_devices.negated && ferry_own_devices_match(trial, name);
    return foreign == NULL || asked_for || (device != NULL && ferry_device_is_infiniband(device))
               ? NULL
               : ferry_fabric_of(foreign);
}

static const char *excluded_by(ferry_trial_t *trial, const ferry_setting_t *setting)
{
    return ferry_format(trial->arena, "excluded by %s", ferry_setting_text(trial->arena, setting));
}

/* Ferry's own reading of the settings. Sets the reason unless the use is traffic. */
static void predict_use(ferry_trial_t *trial, const ferry_resource_t *resource,
                        ferry_ruling_t *ruling)
{
    const ferry_settings_t *settings = trial->settings;
    const ferry_device_t *device = ferry_device_find(trial->inventory, resource->device);
    const char *avoided = ferry_avoided_because(trial, resource);
    ferry_use_t use = ferry_tls_use(&trial->ucx_tls, resource->transport);
    if (use == FERRY_USE_NONE) {
        ruling->reason = excluded_by(trial, &settings->ucx_tls);
    } else if (resource->failure != NULL) {
        ruling->reason = resource->failure;
    } else if (strcmp(resource->device, FERRY_NO_DEVICE) == 0) {
        ruling->reason = "the listing has no device for it";
    } else if (!ferry_devices_include(&trial->ucx_devices[resource->type], resource->device)) {
        ruling->reason = excluded_by(trial, &settings->ucx_devices[resource->type]);
    } else if (device != NULL && !ferry_device_may_work(device)) {
        ruling->reason =
            ferry_format(trial->arena, "the port is %s", ferry_port_state_name(device->state));
    } else if (avoided != NULL) {
        ruling->reason = ferry_format(trial->arena, "left out: %s", avoided);
    } else {
        ruling->use = use;
        ruling->reason = use == FERRY_USE_WIREUP ? "only sets up connections (auxiliary)" : NULL;
    }
}

static void accept_last_word(const ferry_resource_t *resource, ferry_ruling_t *ruling)
{
    static const char *const reasons[] = {"UCX did not open it under these settings",
                                          "UCX opened it only to set up connections", NULL};
    if (ruling->use != resource->opened) {
        ruling->use = resource->opened;
        ruling->reason = reasons[resource->opened];
    }
}

static const char *describe(ferry_role_t role)
{
    static const char *const descriptions[] = {
        [FERRY_ROLE_SELF] = "reaches only the process itself",
        [FERRY_ROLE_SHARED_MEMORY] = "shared memory within a node",
        [FERRY_ROLE_TCP] = "TCP network",
        [FERRY_ROLE_RDMA] = "RDMA network",
        [FERRY_ROLE_NETWORK] = "network without remote reads",
        [FERRY_ROLE_SINGLE_COPY] = "copies large messages within a node; carries none by itself",
        [FERRY_ROLE_GPU] = "moves GPU memory; carries no messages by itself",
        [FERRY_ROLE_OFFLOAD] = "moves bulk data; carries no messages by itself"};
    return descriptions[role];
}

static void rule_on_open(ferry_trial_t *trial, const ferry_resource_t *resource,
                         ferry_ruling_t *ruling)
{
    ferry_arena_t *arena = trial->arena;
    ferry_role_t role = ferry_resource_role(resource);
    const ferry_fabric_t *fabric =
        ferry_fabric_to_leave(trial, ferry_device_find(trial->inventory, resource->device));
    const ferry_fabric_t *main_fabric =
        role == FERRY_ROLE_RDMA ? fabric_above(trial, resource->device) : NULL;
    bool listed = ferry_transport_find(resource->transport) != NULL;
    if (ferry_tls_use(&trial->own_tls, resource->transport) != FERRY_USE_TRAFFIC) {
        ruling->reason = ferry_format(arena, "excluded by pml_ferry_tls=%s",
                                      ferry_printable(arena, trial->settings->tls));
    } else if (resource->type == FERRY_DEVICE_NETWORK && !trial->own_devices.everything &&
               ferry_own_devices_match(trial, resource->device) == trial->own_devices.negated) {
        ruling->reason = ferry_format(arena, "excluded by pml_ferry_devices=%s",
                                      ferry_printable(arena, trial->settings->devices));
    } else if (fabric != NULL && role != FERRY_ROLE_TCP) {
        ruling->reason = ferry_format(arena, "%s is left to %s", fabric->name, fabric->component);
    } else if (main_fabric != NULL) {
        ruling->reason =
            ferry_format(arena, "RDMA on Ethernet does not count beside %s", main_fabric->name);
    } else if (listed) {
        ruling->allowed = true;
        ruling->reason = describe(role);
    } else if (!(resource->capabilities & FERRY_CAP_KNOWN)) {
        ruling->allowed = true;
        ruling->reason = ferry_format(
            arena, "not on the allow-list, capabilities not given; taken as: %s", describe(role));
    } else {
        ruling->allowed = resource->capabilities & FERRY_CAP_SEND_MESSAGES;
        ruling->reason =
            ferry_format(arena, "not on the allow-list; by its capabilities: %s", describe(role));
    }
    trial->open_roles |= 1u << role;
    trial->allowed_roles |= ruling->allowed ? 1u << role : 0;
}

static void announce_unknown_transports(ferry_trial_t *trial)
{
    ferry_names_t seen = {0};
    for (size_t i = 0; i < trial->verdict->ruling_count; i++) {
        const ferry_ruling_t *ruling = &trial->verdict->rulings[i];
        if (ruling->use == FERRY_USE_TRAFFIC && ferry_transport_find(ruling->transport) == NULL &&
            !ferry_names_contain(&trial->own_tls.words, ruling->transport) &&
            !ferry_names_contain(&seen, ruling->transport)) {
            ferry_names_add(trial->arena, &seen, ruling->transport);
            ferry_notify(trial->verdict, FERRY_NOTICE_TRANSPORT_UNKNOWN,
                         ferry_format(trial->arena,
                                      "If it works, set pml_ferry_silence=transport-unknown; if "
                                      "not, leave it out with %s",
                                      ferry_assignment(
                                          trial->arena, "UCX_TLS",
                                          ferry_format(trial->arena, "^%s", ruling->transport))),
                         "ferry has never heard of the transport %s (on %s): %s.",
                         ruling->transport, ruling->device, ruling->reason);
        }
    }
}

/* The setting that makes UCX refuse to start at all, or NULL. */
static const char *refused_setting(const ferry_trial_t *trial)
{
    for (ferry_device_type_t type = 0; type < FERRY_DEVICE_TYPES; type++) {
        if (trial->ucx_devices[type].fault != FERRY_LIST_SOUND) {
            return ferry_setting_text(trial->arena, &trial->settings->ucx_devices[type]);
        }
    }
    return trial->ucx_tls.fault != FERRY_LIST_SOUND
               ? ferry_setting_text(trial->arena, &trial->settings->ucx_tls)
               : NULL;
}

void ferry_rule_on_resources(ferry_trial_t *trial)
{
    const ferry_inventory_t *inventory = trial->inventory;
    ferry_verdict_t *verdict = trial->verdict;
    const char *refused = refused_setting(trial);
    verdict->fallback.hopeless |= refused != NULL;
    verdict->ruling_count = inventory->resource_count;
    verdict->rulings =
        ferry_arena_zeroed(trial->arena, verdict->ruling_count, sizeof(ferry_ruling_t));
    for (size_t i = 0; i < verdict->ruling_count; i++) {
        const ferry_resource_t *resource = &inventory->resources[i];
        ferry_ruling_t *ruling = &verdict->rulings[i];
        ruling->transport = ferry_format(trial->arena, "%s", resource->transport);
        ruling->device = ferry_format(trial->arena, "%s", resource->device);
        if (refused != NULL) {
            ruling->reason = ferry_format(trial->arena, "UCX refuses %s", refused);
            continue;
        }
        predict_use(trial, resource, ruling);
        if (inventory->ucx_started) {
            accept_last_word(resource, ruling);
        }
        if (ruling->use == FERRY_USE_TRAFFIC) {
            rule_on_open(trial, resource, ruling);
        }
        ruling->reason =
            ferry_format(trial->arena, "%s", ruling->reason); /* outlives the inventory */
    }
    announce_unknown_transports(trial);
}
