/* For each resource: does UCX open it, does it count in ferry's favour, and why. */
#include <fnmatch.h>
#include <string.h>

#include "select/eval.h"

bool ferry_own_devices_match(const ferry_eval_t *eval, const char *name)
{
    const ferry_device_t *device = ferry_device_find(eval->inventory, name);
    const char *card = ferry_before(eval->arena, name, ":");
    const char *spellings[] = {name, card, device != NULL ? device->driver : NULL};
    for (size_t i = 0; i < eval->own_devices.words.count; i++) {
        for (size_t j = 0; j < FERRY_COUNT(spellings); j++) {
            if (spellings[j] != NULL &&
                fnmatch(eval->own_devices.words.items[i], spellings[j], FNM_CASEFOLD) == 0) {
                return true;
            }
        }
    }
    return false;
}

/* The device's fabric, if ferry should leave that to its own component. */
static const ferry_fabric_t *fabric_to_leave(const ferry_eval_t *eval, const ferry_device_t *device)
{
    const ferry_list_t *own = &eval->own_devices;
    if (device == NULL || eval->settings->named || (own->everything && own->words.count > 0) ||
        (!own->negated && ferry_own_devices_match(eval, device->name))) {
        return NULL;
    }
    return ferry_fabric_of(device);
}

const ferry_device_t *ferry_foreign_device(const ferry_eval_t *eval)
{
    ferry_for_each_device (device, eval->inventory) {
        if (device->state != FERRY_PORT_DOWN && fabric_to_leave(eval, device) != NULL) {
            return device;
        }
    }
    return NULL;
}

/* Many an Ethernet card for management or storage has an RDMA function. Beside a fabric that was
 * bought for MPI, only InfiniBand may be the main one. */
static const ferry_fabric_t *fabric_above(const ferry_eval_t *eval, const char *name)
{
    const ferry_device_t *foreign = ferry_foreign_device(eval);
    const ferry_device_t *device = ferry_device_find(eval->inventory, name);
    bool asked_for = !eval->own_devices.negated && ferry_own_devices_match(eval, name);
    return foreign == NULL || asked_for || (device != NULL && ferry_device_is_infiniband(device))
               ? NULL
               : ferry_fabric_of(foreign);
}

static const char *excluded_by(ferry_eval_t *eval, const ferry_setting_t *setting)
{
    return ferry_format(eval->arena, "excluded by %s", ferry_setting_text(eval->arena, setting));
}

/* Ferry's own reading of the settings. Sets the reason unless the use is traffic. */
static void predict_use(ferry_eval_t *eval, const ferry_resource_t *resource,
                        ferry_decision_t *decision)
{
    const ferry_settings_t *settings = eval->settings;
    const ferry_device_t *device = ferry_device_find(eval->inventory, resource->device);
    const char *avoided = ferry_avoided_because(eval, resource);
    ferry_use_t use = ferry_tls_use(&eval->ucx_tls, resource->transport);
    if (use == FERRY_USE_NONE) {
        decision->reason = excluded_by(eval, &settings->ucx_tls);
    } else if (resource->failure != NULL) {
        decision->reason = resource->failure;
    } else if (strcmp(resource->device, FERRY_NO_DEVICE) == 0) {
        decision->reason = "the listing has no device for it";
    } else if (!ferry_devices_include(&eval->ucx_devices[resource->type], resource->device)) {
        decision->reason = excluded_by(eval, &settings->ucx_devices[resource->type]);
    } else if (device != NULL && !ferry_device_may_work(device)) {
        decision->reason =
            ferry_format(eval->arena, "the port is %s", ferry_port_state_name(device->state));
    } else if (avoided != NULL) {
        decision->reason = ferry_format(eval->arena, "left out: %s", avoided);
    } else {
        decision->use = use;
        decision->reason = use == FERRY_USE_WIREUP ? "only sets up connections (auxiliary)" : NULL;
    }
}

static void apply_actual_use(const ferry_resource_t *resource, ferry_decision_t *decision)
{
    static const char *const reasons[] = {"UCX did not open it under these settings",
                                          "UCX opened it only to set up connections", NULL};
    if (decision->use != resource->opened) {
        decision->use = resource->opened;
        decision->reason = reasons[resource->opened];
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

static void decide_on_open(ferry_eval_t *eval, const ferry_resource_t *resource,
                           ferry_decision_t *decision)
{
    ferry_arena_t *arena = eval->arena;
    ferry_role_t role = ferry_resource_role(resource);
    const ferry_fabric_t *fabric =
        fabric_to_leave(eval, ferry_device_find(eval->inventory, resource->device));
    const ferry_fabric_t *main_fabric =
        role == FERRY_ROLE_RDMA ? fabric_above(eval, resource->device) : NULL;
    bool listed = ferry_transport_find(resource->transport) != NULL;
    bool usable = ferry_tls_use(&eval->own_tls, resource->transport) == FERRY_USE_TRAFFIC;
    if (!usable) {
        decision->reason = ferry_format(arena, "excluded by pml_ferry_tls=%s",
                                        ferry_printable(arena, eval->settings->tls));
    } else if (resource->type == FERRY_DEVICE_NETWORK && !eval->own_devices.everything &&
               ferry_own_devices_match(eval, resource->device) == eval->own_devices.negated) {
        decision->reason = ferry_format(arena, "excluded by pml_ferry_devices=%s",
                                        ferry_printable(arena, eval->settings->devices));
    } else if (fabric != NULL && role != FERRY_ROLE_TCP) {
        decision->reason = ferry_format(arena, "%s is left to %s", fabric->name, fabric->component);
    } else if (main_fabric != NULL) {
        decision->reason =
            ferry_format(arena, "RDMA on Ethernet does not count beside %s", main_fabric->name);
    } else if (listed) {
        decision->allowed = true;
        decision->reason = describe(role);
    } else if (!(resource->capabilities & FERRY_CAP_KNOWN)) {
        decision->allowed = true;
        decision->reason = ferry_format(
            arena, "not on the allow-list, capabilities not given; taken as: %s", describe(role));
    } else {
        decision->allowed = resource->capabilities & FERRY_CAP_SEND_MESSAGES;
        decision->reason =
            ferry_format(arena, "not on the allow-list; by its capabilities: %s", describe(role));
    }
    eval->open_roles |= 1u << role;
    eval->usable_roles |= usable ? 1u << role : 0;
    eval->allowed_roles |= decision->allowed ? 1u << role : 0;
    eval->has_network |= (FERRY_NETWORK_ROLES & 1u << role) && strcmp(resource->device, "lo") != 0;
}

static void notify_unknown_transports(ferry_eval_t *eval)
{
    ferry_arena_t *arena = eval->arena;
    ferry_names_t seen = {0};
    ferry_for_each_decision (decision, eval->verdict) {
        if (decision->use == FERRY_USE_TRAFFIC &&
            ferry_transport_find(decision->transport) == NULL &&
            !ferry_names_contain(&eval->own_tls.words, decision->transport) &&
            !ferry_names_contain(&seen, decision->transport)) {
            ferry_names_add(eval->arena, &seen, decision->transport);
            const char *advice =
                ferry_setting_advice(arena, &(ferry_setting_t){.name = "UCX_TLS"},
                                     ferry_format(arena, "^%s", decision->transport));
            ferry_notify(eval->verdict, FERRY_NOTICE_TRANSPORT_UNKNOWN,
                         ferry_format(arena,
                                      "If it works, set pml_ferry_silence=transport-unknown; if "
                                      "not, leave it out with %s",
                                      advice),
                         "ferry does not know the transport %s (on %s): %s.", decision->transport,
                         decision->device, decision->reason);
        }
    }
}

/* The setting that makes UCX refuse to start at all, or NULL. */
static const char *refused_setting(const ferry_eval_t *eval)
{
    for (ferry_device_type_t type = 0; type < FERRY_DEVICE_TYPES; type++) {
        if (eval->ucx_devices[type].error != FERRY_LIST_OK) {
            return ferry_setting_text(eval->arena, &eval->settings->ucx_devices[type]);
        }
    }
    return eval->ucx_tls.error != FERRY_LIST_OK
               ? ferry_setting_text(eval->arena, &eval->settings->ucx_tls)
               : NULL;
}

void ferry_decide_on_resources(ferry_eval_t *eval)
{
    const ferry_inventory_t *inventory = eval->inventory;
    ferry_verdict_t *verdict = eval->verdict;
    const char *refused = refused_setting(eval);
    verdict->fallback.hopeless |= refused != NULL;
    verdict->decision_count = inventory->resource_count;
    verdict->decisions =
        ferry_arena_calloc(eval->arena, verdict->decision_count, sizeof(ferry_decision_t));
    for (size_t i = 0; i < verdict->decision_count; i++) {
        const ferry_resource_t *resource = &inventory->resources[i];
        ferry_decision_t *decision = &verdict->decisions[i];
        decision->transport = ferry_strdup(eval->arena, resource->transport);
        decision->device = ferry_strdup(eval->arena, resource->device);
        if (refused != NULL) {
            decision->reason = ferry_format(eval->arena, "UCX refuses %s", refused);
            continue;
        }
        predict_use(eval, resource, decision);
        if (inventory->ucx_started) {
            apply_actual_use(resource, decision);
        }
        if (decision->use == FERRY_USE_TRAFFIC) {
            decide_on_open(eval, resource, decision);
        }
        decision->reason = ferry_strdup(eval->arena, decision->reason); /* outlives the inventory */
    }
    notify_unknown_transports(eval);
}
