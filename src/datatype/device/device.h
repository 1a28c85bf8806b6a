/* GPU memory, which the CPU must not touch. The first of these that recognises an address decides:
 *
 *   UCX          if its transports serve the memory's type, it copies (ucx.c);
 *   Open MPI     if its accelerator support is on, that copies;
 *   the driver   if only the vendor's driver knows the memory, it is refused (drivers.c).
 *
 * Any thread may call these, with or without the worker's lock, and from an active message's
 * handler. */
#ifndef FERRY_DATATYPE_DEVICE_DEVICE_H
#define FERRY_DATATYPE_DEVICE_DEVICE_H

#include <ucp/api/ucp_def.h>
#include <ucs/memory/memory_type.h>

#include "core/worker.h"
#include "datatype/layout.h"

typedef struct ferry_devices ferry_devices_t;

/* A kind of device memory. Host memory is NULL. */
typedef struct ferry_gpu ferry_gpu_t;
struct ferry_gpu {
    /* One side is host memory. It returns when the bytes are there, and ends the job if it fails.
     * NULL for memory that is refused. */
    void (*copy)(const ferry_gpu_t *device, void *to, const void *from, size_t length,
                 bool to_device);
    /* What UCP is told. UCS_MEMORY_TYPE_HOST means that UCP must not be given the memory. */
    ucs_memory_type_t ucp_type;
    ferry_devices_t *devices;
};

/* Open MPI's own support for GPUs. */
typedef struct ferry_accelerator {
    ferry_gpu_t device;
    bool (*holds)(const void *address);
    ucs_memory_type_t type;
    bool may_be_off; /* and then holds nothing, so the driver is asked too */
    /* NULL if Open MPI starts it. Called only on a machine with a GPU of that type. */
    int (*start)(void);
    void (*stop)(void);
} ferry_accelerator_t;

/* Sets worker->devices if the machine has a GPU. Call it once the transports are open, and before
 * the worker's address is published. `accelerator` may be NULL. */
FERRY_INTERNAL void ferry_devices_open(ferry_worker_t *worker, ucp_context_h context,
                                       const ferry_accelerator_t *accelerator);
/* After the last buffer and window are released. */
FERRY_INTERNAL void ferry_devices_close(ferry_worker_t *worker);

static inline bool ferry_devices_present(const ferry_worker_t *worker)
{
    return FERRY_UNLIKELY(worker->devices != NULL);
}

/* Whether UCX or Open MPI supports any GPU here. */
FERRY_INTERNAL bool ferry_devices_supported(const ferry_worker_t *worker);

/* The first refusal is explained. */
FERRY_INTERNAL const ferry_gpu_t *ferry_device_at(const ferry_worker_t *worker,
                                                  const void *address);
/* For a layout whose blocks may differ in kind: each copy looks its address up. Only where devices
 * are present, as are the next two. */
FERRY_INTERNAL const ferry_gpu_t *ferry_device_mixed(const ferry_worker_t *worker);
/* For a buffer that is not empty, by its first and last bytes. */
FERRY_INTERNAL const ferry_gpu_t *ferry_device_of_span(const ferry_worker_t *worker,
                                                       uintptr_t first, uintptr_t last);
/* Looks at every block, for a type that is built of addresses. */
FERRY_INTERNAL const ferry_gpu_t *ferry_device_of_blocks(const ferry_worker_t *worker,
                                                         const ferry_layout_t *layout);

static inline bool ferry_device_is_refused(const ferry_gpu_t *device)
{
    return device != NULL && device->copy == NULL;
}

static inline bool ferry_device_suits_ucp(const ferry_gpu_t *device)
{
    return device->ucp_type != UCS_MEMORY_TYPE_HOST;
}

static inline ucs_memory_type_t ferry_device_ucp_type(const ferry_gpu_t *device)
{
    return device == NULL ? UCS_MEMORY_TYPE_HOST : device->ucp_type;
}

/* ferry_cursor_gather and ferry_cursor_scatter, for any kind of memory that is not refused. */
FERRY_INTERNAL void ferry_device_gather(const ferry_gpu_t *device, ferry_cursor_t *cursor,
                                        void *packed, size_t length);
FERRY_INTERNAL void ferry_device_scatter(const ferry_gpu_t *device, ferry_cursor_t *cursor,
                                         const void *packed, size_t length);

#endif
