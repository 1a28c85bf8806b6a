#include "select/inventory.h"

#include <stdlib.h>
#include <string.h>

#include <ucp/api/ucp.h>

unsigned ferry_ucx_version(void)
{
    unsigned major;
    unsigned minor;
    unsigned release;
    ucp_get_version(&major, &minor, &release);
    return FERRY_UCX(major, minor);
}

ferry_inventory_t *ferry_inventory_new(void)
{
    ferry_inventory_t *inventory = ferry_must(calloc(1, sizeof(*inventory)));
    inventory->ucx_version = ferry_ucx_version();
    return inventory;
}

void ferry_inventory_free(ferry_inventory_t *inventory)
{
    if (inventory != NULL) {
        ferry_arena_free(&inventory->arena);
        free(inventory);
    }
}

ferry_device_type_t ferry_resource_type(const char *transport, const char *device)
{
    const ferry_transport_t *known = ferry_transport_find(transport);
    if (known != NULL) {
        return known->type;
    }
    /* UCX names a GPU's transports after its maker's platform: cuda_copy, cuda_ipc. */
    for (known = ferry_transports; known->name != NULL; known++) {
        if (known->type == FERRY_DEVICE_ACCELERATOR &&
            strncmp(transport, known->name, strcspn(known->name, "_") + 1) == 0) {
            return FERRY_DEVICE_ACCELERATOR;
        }
    }
    return strncmp(device, "memory", strlen("memory")) == 0 ? FERRY_DEVICE_INTRA_NODE
                                                            : FERRY_DEVICE_NETWORK;
}

ferry_resource_t *ferry_inventory_resource(ferry_inventory_t *inventory, const char *transport,
                                           const char *device)
{
    ferry_for_each_resource (resource, inventory) {
        if (strcmp(resource->transport, transport) == 0 && strcmp(resource->device, device) == 0) {
            return resource;
        }
    }
    inventory->resources = ferry_arena_grow(&inventory->arena, inventory->resources,
                                            inventory->resource_count, sizeof(ferry_resource_t));
    ferry_resource_t *resource = &inventory->resources[inventory->resource_count++];
    resource->transport = ferry_strdup(&inventory->arena, transport);
    resource->device = ferry_strdup(&inventory->arena, device);
    resource->type = ferry_resource_type(transport, device);
    return resource;
}

ferry_device_t *ferry_inventory_device(ferry_inventory_t *inventory, const char *name)
{
    ferry_for_each_device (device, inventory) {
        if (strcmp(device->name, name) == 0) {
            return device;
        }
    }
    inventory->devices = ferry_arena_grow(&inventory->arena, inventory->devices,
                                          inventory->device_count, sizeof(ferry_device_t));
    ferry_device_t *device = &inventory->devices[inventory->device_count++];
    device->name = ferry_strdup(&inventory->arena, name);
    return device;
}

bool ferry_device_covers(const ferry_device_t *device, const char *name)
{
    size_t length = strlen(device->name);
    return strncmp(device->name, name, length) == 0 &&
           (name[length] == '\0' || (device->rdma && name[length] == ':'));
}

const ferry_device_t *ferry_device_find(const ferry_inventory_t *inventory, const char *name)
{
    ferry_for_each_device (device, inventory) {
        if (ferry_device_covers(device, name)) {
            return device;
        }
    }
    return NULL;
}

const char *ferry_device_pci_id(ferry_arena_t *arena, const ferry_device_t *device)
{
    return device->pci_vendor == 0
               ? NULL
               : ferry_format(arena, "%04x:%04x", device->pci_vendor, device->pci_device);
}

bool ferry_device_may_work(const ferry_device_t *device)
{
    return device->state == FERRY_PORT_UNKNOWN || device->state == FERRY_PORT_ACTIVE;
}

const char *ferry_port_state_name(ferry_port_state_t state)
{
    static const char *const names[] = {"unknown",      "active",       "down",
                                        "unconfigured", "inaccessible", "unoffered"};
    return names[state];
}

const char *ferry_device_type_name(ferry_device_type_t type)
{
    static const char *const names[] = {"network", "intra-node", "accelerator", "loopback"};
    return names[type];
}

ferry_role_t ferry_resource_role(const ferry_resource_t *resource)
{
    const ferry_transport_t *known = ferry_transport_find(resource->transport);
    if (known != NULL) {
        return known->role;
    }
    /* A listing that was cut down to names gets the benefit of the doubt. */
    unsigned can = resource->capabilities & FERRY_CAP_KNOWN ? resource->capabilities : ~0u;
    switch (resource->type) {
    case FERRY_DEVICE_LOOPBACK:
        return FERRY_ROLE_SELF;
    case FERRY_DEVICE_ACCELERATOR:
        return FERRY_ROLE_GPU;
    case FERRY_DEVICE_INTRA_NODE:
        return can & FERRY_CAP_SEND_MESSAGES ? FERRY_ROLE_SHARED_MEMORY : FERRY_ROLE_SINGLE_COPY;
    default:
        if (!(can & FERRY_CAP_SEND_MESSAGES)) {
            return FERRY_ROLE_OFFLOAD;
        }
        return can & FERRY_CAP_READ_REMOTE ? FERRY_ROLE_RDMA : FERRY_ROLE_NETWORK;
    }
}
