/* Finds the kind of memory that a buffer lies in. */
#include "datatype/device/state.h"

#include <stdlib.h>
#include <string.h>

#include "core/helper.h"
#include "core/log.h"

static void copy_mixed(const ferry_gpu_t *mixed, void *to, const void *from, size_t length,
                       bool to_device)
{
    const ferry_gpu_t *device = ferry_device_at(mixed->devices->worker, to_device ? to : from);
    if (device == NULL) {
        memcpy(to, from, length);
    } else if (ferry_device_is_refused(device)) {
        ferry_fatal("a datatype has a block in that memory between blocks elsewhere.");
    } else {
        device->copy(device, to, from, length, to_device);
    }
}

void ferry_devices_open(ferry_worker_t *worker, ucp_context_h context,
                        const ferry_accelerator_t *accelerator)
{
    uint64_t present = ferry_drivers_find_gpus();
    if (!ferry_ucx_opened_gpu(worker) && present == 0) {
        return;
    }
    ferry_devices_t *devices = ferry_require_memory(calloc(1, sizeof(*devices)), "GPU support");
    devices->worker = worker;
    devices->mixed = (ferry_gpu_t){copy_mixed, UCS_MEMORY_TYPE_HOST, devices};
    uint64_t served = ferry_ucx_devices_open(devices, context);
    worker->device_types = (uint32_t)served;
    devices->supported = served != 0 || accelerator != NULL;
    /* Also where UCX serves the type: collectives and MPI_Pack copy through Open MPI. */
    if (accelerator != NULL && accelerator->start != NULL &&
        ((served | present) & FERRY_TYPE_BIT(accelerator->type))) {
        accelerator->start();
        devices->stop_accelerator = accelerator->stop;
    }
    if (accelerator != NULL && !(served & FERRY_TYPE_BIT(accelerator->type))) {
        devices->accelerator = *accelerator;
        devices->accelerator.device.devices = devices;
        served |= accelerator->may_be_off ? 0 : FERRY_TYPE_BIT(accelerator->type);
    }
    ferry_drivers_open(devices, served);
    worker->devices = devices;
}

void ferry_devices_close(ferry_worker_t *worker)
{
    if (worker->devices != NULL) {
        ferry_drivers_close(worker->devices);
        ferry_ucx_devices_close(worker->devices);
        if (worker->devices->stop_accelerator != NULL) {
            worker->devices->stop_accelerator();
        }
        free(worker->devices);
        worker->devices = NULL;
    }
}

bool ferry_devices_supported(const ferry_worker_t *worker)
{
    return worker->devices != NULL && worker->devices->supported;
}

const ferry_gpu_t *ferry_device_at(const ferry_worker_t *worker, const void *address)
{
    ferry_devices_t *devices = worker->devices;
    if (devices == NULL) {
        return NULL;
    }
    const ferry_gpu_t *device =
        worker->device_types == 0 ? NULL : ferry_ucx_device_at(devices, address);
    if (device == NULL) {
        device = devices->accelerator.holds != NULL && devices->accelerator.holds(address)
                     ? &devices->accelerator.device
                     : ferry_drivers_device_at(devices, address);
    }
    /* A GPU's context is current only in the threads to which the program has given it. */
    if (device != NULL && ferry_helper_is_running(worker)) {
        ferry_helper_give_up(worker, "the program has given MPI a buffer in GPU memory");
    }
    return device;
}

const ferry_gpu_t *ferry_device_mixed(const ferry_worker_t *worker)
{
    return &worker->devices->mixed;
}

/* The kind of a buffer that has bytes of kind `one`, and one at the address. */
static const ferry_gpu_t *join(const ferry_worker_t *worker, const ferry_gpu_t *one,
                               uintptr_t address)
{
    const ferry_gpu_t *other = ferry_device_at(worker, (void *)address);
    if (one == other || ferry_device_is_refused(one)) {
        return one;
    }
    return ferry_device_is_refused(other) ? other : ferry_device_mixed(worker);
}

const ferry_gpu_t *ferry_device_of_span(const ferry_worker_t *worker, uintptr_t first,
                                        uintptr_t last)
{
    return join(worker, ferry_device_at(worker, (void *)first), last);
}

const ferry_gpu_t *ferry_device_of_blocks(const ferry_worker_t *worker,
                                          const ferry_layout_t *layout)
{
    const ferry_gpu_t *device = NULL;
    ferry_cursor_t cursor = ferry_cursor(layout);
    for (size_t done = 0; done < layout->size;) {
        ferry_run_t run = ferry_cursor_next_run(&cursor, ferry_cursor_adjacent(&cursor));
        device = done == 0 ? ferry_device_at(worker, (void *)run.start)
                           : join(worker, device, run.start);
        done += run.block;
    }
    return device;
}
