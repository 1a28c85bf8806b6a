#include "datatype/device/routes.h"

#include <string.h>

#include "core/log.h"
#include "core/worker.h"

bool ferry_devices_watched;
bool ferry_devices_usable;

static const ferry_accelerator_t *host;

void ferry_devices_open(const ferry_accelerator_t *accelerator)
{
    if (!ferry_machine_has_gpu()) {
        return;
    }
    uint64_t ucx_types = ferry_ucx_route_open();
    ferry_ompi_worker.device_types = (uint32_t)ucx_types;
    uint64_t host_types = accelerator == NULL ? 0 : FERRY_TYPE_BIT(accelerator->type);
    host = (host_types & ~ucx_types) != 0 ? accelerator : NULL;
    ferry_drivers_open(host == NULL || host->may_be_off ? ucx_types : ucx_types | host_types);
    ferry_devices_watched = true;
    ferry_devices_usable = (ucx_types | host_types) != 0;
}

void ferry_devices_close(void)
{
    if (ferry_devices_watched) {
        ferry_ucx_route_close();
    }
    ferry_devices_watched = false;
    ferry_devices_usable = false;
}

const ferry_gpu_t *ferry_device_at(const void *address)
{
    const ferry_gpu_t *device =
        ferry_ompi_worker.device_types == 0 ? NULL : ferry_ucx_device_at(address);
    if (device != NULL) {
        return device;
    }
    return host != NULL && host->holds(address) ? &host->device : ferry_drivers_device_at(address);
}

static void copy_mixed(const ferry_gpu_t *mixed, void *to, const void *from, size_t length,
                       bool to_device)
{
    (void)mixed;
    const ferry_gpu_t *device = ferry_device_at(to_device ? to : from);
    if (device == NULL) {
        memcpy(to, from, length);
    } else if (ferry_device_is_refused(device)) {
        ferry_fatal("a datatype has a block in that memory between blocks elsewhere.");
    } else {
        device->copy(device, to, from, length, to_device);
    }
}

const ferry_gpu_t ferry_mixed_memory = {copy_mixed, UCS_MEMORY_TYPE_HOST};
