#include "transport/address.h"

#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

uint64_t ferry_pid_namespace(void)
{
    struct stat namespace;
    return stat("/proc/self/ns/pid", &namespace) == 0 ? namespace.st_ino : 0;
}

static size_t record_size(uint64_t size)
{
    return sizeof(size) + (size + sizeof(size) - 1) / sizeof(size) * sizeof(size);
}

/* Frees `address` on failure. */
static ferry_address_t *append_iface(ferry_address_t *address, ferry_iface_t *iface,
                                     size_t room_after)
{
    size_t size = 0;
    void *part = iface->ops->get_address(iface, address->for_local_peers, &size);
    size_t end = address->resources_offset + record_size(size);
    ferry_address_t *grown =
        part == NULL ? NULL : realloc(address, sizeof(*address) + end + room_after);
    if (grown == NULL) {
        free(address);
    } else {
        char *record = memset(grown->contents + grown->resources_offset, 0, record_size(size));
        memcpy(record, &(uint64_t){size}, sizeof(uint64_t));
        memcpy(record + sizeof(uint64_t), part, size);
        grown->resources_offset = (uint32_t)end;
    }
    free(part);
    return grown;
}

ferry_address_t *ferry_address_pack(ferry_worker_t *worker, bool for_local_peers, size_t *size)
{
    if (worker->nonce == 0 &&
        getrandom(&worker->nonce, sizeof(worker->nonce), 0) != sizeof(worker->nonce)) {
        return NULL;
    }
    size_t resources_size = strlen(worker->resources) + 1;
    ferry_address_t *address = malloc(sizeof(*address) + resources_size);
    if (address == NULL) {
        return NULL;
    }
    *address = (ferry_address_t){.protocol_version = FERRY_PROTOCOL_VERSION,
                                 .for_local_peers = for_local_peers,
                                 .abilities = (uint8_t)worker->abilities,
                                 .pid = getpid(),
                                 .pid_namespace = ferry_pid_namespace(),
                                 .nonce = worker->nonce,
                                 .nonce_address = (uintptr_t)&worker->nonce,
                                 .device_types = worker->device_types};
    ferry_iface_t *iface;
    ucs_list_for_each (iface, &worker->ifaces, in_ifaces) {
        if (iface->ops->get_address != NULL &&
            (address = append_iface(address, iface, resources_size)) == NULL) {
            return NULL;
        }
    }
    memcpy(address->contents + address->resources_offset, worker->resources, resources_size);
    *size = sizeof(*address) + address->resources_offset + resources_size;
    return address;
}

const void *ferry_address_of_iface(const ferry_address_t *address, const ferry_iface_t *iface,
                                   size_t *size)
{
    const char *record = address->contents;
    const ferry_iface_t *other;
    ucs_list_for_each (other, &iface->worker->ifaces, in_ifaces) {
        if (other->ops->get_address != NULL) {
            uint64_t part_size;
            memcpy(&part_size, record, sizeof(part_size));
            if (other == iface) {
                *size = part_size;
                return record + sizeof(part_size);
            }
            record += record_size(part_size);
        }
    }
    return NULL;
}
