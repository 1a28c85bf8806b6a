/* docs/ferry-info.1 describes the fields. */
#include "tools/report.h"

#include <stdio.h>

#include "select/notice.h"
#include "tools/json.h"

static json_object *capabilities_of(const ferry_resource_t *resource)
{
    if (!(resource->capabilities & FERRY_CAP_KNOWN)) {
        return NULL;
    }
    json_object *object = ferry_must(json_object_new_object());
    ferry_json_add_flag(object, "messages", resource->capabilities & FERRY_CAP_SEND_MESSAGES);
    ferry_json_add_flag(object, "remote_read", resource->capabilities & FERRY_CAP_READ_REMOTE);
    ferry_json_add_flag(object, "remote_write", resource->capabilities & FERRY_CAP_WRITE_REMOTE);
    ferry_json_add_flag(object, "atomics", resource->capabilities & FERRY_CAP_DO_ATOMICS);
    ferry_json_add_child(object, "megabytes_per_second",
                         json_object_new_int64((int64_t)resource->megabytes_per_second));
    return object;
}

static void add_resources(json_object *array, const ferry_info_t *info)
{
    static const char *const uses[] = {"none", "wire-up", "traffic"};
    for (size_t i = 0; i < info->verdict->decision_count; i++) {
        const ferry_decision_t *decision = &info->verdict->decisions[i];
        const ferry_resource_t *resource = &info->inventory->resources[i];
        json_object *object = ferry_json_append_object(array);
        ferry_json_add_text(object, "transport", decision->transport);
        ferry_json_add_text(object, "device", decision->device);
        ferry_json_add_flag(object, "allowed", decision->allowed);
        ferry_json_add_text(object, "reason", decision->reason);
        ferry_json_add_text(object, "use", uses[decision->use]);
        ferry_json_add_text(object, "type", ferry_device_type_name(resource->type));
        json_object_object_add(object, "capabilities", capabilities_of(resource));
    }
}

static void add_notices(json_object *array, const ferry_verdict_t *verdict)
{
    ferry_for_each_notice (notice, verdict) {
        json_object *object = ferry_json_append_object(array);
        ferry_json_add_text(object, "code", notice->code);
        ferry_json_add_text(object, "message", notice->message);
        ferry_json_add_text(object, "fix", notice->fix);
    }
}

static void add_devices(json_object *array, ferry_arena_t *arena,
                        const ferry_inventory_t *inventory)
{
    ferry_for_each_device (device, inventory) {
        json_object *object = ferry_json_append_object(array);
        ferry_json_add_text(object, "name", ferry_printable(arena, device->name));
        ferry_json_add_flag(object, "rdma", device->rdma);
        ferry_json_add_text(object, "state", ferry_port_state_name(device->state));
        ferry_json_add_text(object, "link_layer", device->link_layer);
        ferry_json_add_text(object, "address", device->address);
        ferry_json_add_text(object, "driver", device->driver);
        ferry_json_add_text(object, "pci_id", ferry_device_pci_id(arena, device));
        ferry_json_add_text(object, "distance", device->distance);
    }
}

static json_object *limits_of(ferry_arena_t *arena, const ferry_limits_t *limits)
{
    if (limits->shm_folder == NULL) {
        return NULL;
    }
    json_object *object = ferry_must(json_object_new_object());
    ferry_json_add_bytes(object, "memlock_bytes", limits->memlock);
    ferry_json_add_flag(object, "memlock_exempt", limits->memlock_exempt);
    ferry_json_add_text(object, "shm_folder", ferry_printable(arena, limits->shm_folder));
    ferry_json_add_bytes(object, "shm_free_bytes", limits->shm_free);
    ferry_json_add_flag(object, "cross_memory_attach", limits->cma_forbidden == NULL);
    return object;
}

static void add_setting(json_object *array, ferry_arena_t *arena, const ferry_setting_t *setting)
{
    if (setting->value != NULL) {
        json_object *object = ferry_json_append_object(array);
        ferry_json_add_text(object, "name", setting->name);
        ferry_json_add_text(object, "value", ferry_printable(arena, setting->value));
        ferry_json_add_text(object, "file",
                            setting->file != NULL ? ferry_printable(arena, setting->file) : NULL);
    }
}

static void add_settings(json_object *array, ferry_arena_t *arena, const ferry_settings_t *settings)
{
    add_setting(array, arena, &settings->ucx_tls);
    for (ferry_device_type_t type = 0; type < FERRY_DEVICE_TYPES; type++) {
        add_setting(array, arena, &settings->ucx_devices[type]);
    }
}

static void add_components(json_object *array, const ferry_preview_t *host)
{
    ferry_for_each (component, host->components, FERRY_COUNT(host->components)) {
        json_object *object = ferry_json_append_object(array);
        ferry_json_add_text(object, "framework", component->framework);
        ferry_json_add_text(object, "path", component->path);
        ferry_json_add_flag(object, "loads", component->path != NULL && component->error == NULL);
        ferry_json_add_flag(object, "admitted", component->admitted);
        ferry_json_add_text(object, "error", component->error);
    }
}

static json_object *mpirun_of(const ferry_info_t *info)
{
    if (!info->inventory->live) {
        return NULL;
    }
    json_object *object = ferry_must(json_object_new_object());
    ferry_json_add_flag(object, "uses_ferry", info->use.uses_ferry);
    ferry_json_add_text(object, "path", info->mpirun->path);
    ferry_json_add_text(object, "version", info->mpirun->version);
    ferry_json_add_text(object, "build", info->use.build_folder);
    ferry_json_add_text(object, "pml", info->use.selected_pml);
    ferry_json_add_text(object, "code", info->use.obstacle.code);
    ferry_json_add_text(object, "reason", info->use.obstacle.message);
    ferry_json_add_text(object, "fix", info->use.obstacle.fix);
    ferry_json_add_text(object, "note", info->use.note);
    return object;
}

void ferry_info_print_json(const ferry_info_t *info)
{
    static const char *const outcomes[] = {"declines", "yields", "runs"};
    const ferry_verdict_t *verdict = info->verdict;
    const ferry_inventory_t *inventory = info->inventory;
    ferry_arena_t arena = {0};
    json_object *root = ferry_must(json_object_new_object());
    ferry_json_add_flag(root, "selected", verdict->outcome == FERRY_RUNS);
    ferry_json_add_child(root, "priority", json_object_new_int(verdict->priority));
    ferry_json_add_text(root, "outcome", outcomes[verdict->outcome]);
    ferry_json_add_text(root, "summary", verdict->summary);
    json_object_object_add(root, "mpirun", mpirun_of(info));
    add_resources(ferry_json_add_child(root, "resources", json_object_new_array()), info);
    add_notices(ferry_json_add_child(root, "notices", json_object_new_array()), verdict);
    add_settings(ferry_json_add_child(root, "settings", json_object_new_array()), &arena,
                 info->settings);
    add_devices(ferry_json_add_child(root, "devices", json_object_new_array()), &arena, inventory);
    json_object_object_add(root, "limits", limits_of(&arena, &inventory->limits));
    add_components(ferry_json_add_child(root, "components", json_object_new_array()), &info->host);
    ferry_json_add_text(
        root, "ucx_version",
        ferry_format(&arena, "%u.%u", inventory->ucx_version / 100, inventory->ucx_version % 100));
    ferry_json_add_text(root, "version", PACKAGE_VERSION);
    puts(ferry_json_text(root));
    json_object_put(root);
    ferry_arena_free(&arena);
}
