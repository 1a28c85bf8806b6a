/* Memory that the CPU must not touch. A route recognises it and copies to and from it:
 *
 *   UCX    its transports serve the memory's type (datatype/device/ucx.c);
 *   host   Open MPI's own accelerator support does;
 *   none   only the vendor's driver knows the memory, which is then refused
 * (datatype/device/drivers.c).
 *
 * Any thread may call these, with or without the link's lock, and from a frame's handler. */
#ifndef FERRY_DATATYPE_DEVICE_DEVICE_H
#define FERRY_DATATYPE_DEVICE_DEVICE_H

#include <stdbool.h>
#include <stddef.h>
#include <ucs/memory/memory_type.h>

#include "datatype/layout.h"
#include "export.h"

typedef struct ferry_gpu ferry_gpu_t;
struct ferry_gpu {
    /* One side is host memory. It returns when the bytes are there, and ends the job if it fails.
     * NULL for memory that is refused. */
    void (*copy)(const ferry_gpu_t *device, void *to, const void *from, size_t length,
                 bool to_device);
    /* What UCP is told. UCS_MEMORY_TYPE_HOST means that UCP must not be given the memory. */
    ucs_memory_type_t ucp_type;
};

typedef struct ferry_accelerator {
    ferry_gpu_t device;
    bool (*holds)(const void *address);
    ucs_memory_type_t type;
    bool may_be_off; /* and then holds nothing, so the driver is asked too */
} ferry_accelerator_t;

/* False where there is no GPU. Nothing below may be called then, but to open and close. */
extern FERRY_INTERNAL bool ferry_devices_watched;
/* Some route can copy. */
extern FERRY_INTERNAL bool ferry_devices_usable;
/* For a layout whose blocks may differ in kind: each copy looks its address up. */
extern FERRY_INTERNAL const ferry_gpu_t ferry_mixed_memory;

/* After ferry_link_open, and before a card is made. `accelerator` is the host's, or NULL. */
FERRY_INTERNAL void ferry_devices_open(const ferry_accelerator_t *accelerator);
FERRY_INTERNAL void ferry_devices_close(void);

/* NULL for host memory. The first refusal is explained. */
FERRY_INTERNAL const ferry_gpu_t *ferry_device_at(const void *address);

static inline bool ferry_device_is_refused(const ferry_gpu_t *device)
{
    return device != NULL && device->copy == NULL;
}

static inline bool ferry_device_suits_ucp(const ferry_gpu_t *device)
{
    return device->ucp_type != UCS_MEMORY_TYPE_HOST;
}

/* For a device, and for NULL. */
static inline ucs_memory_type_t ferry_device_ucp_type(const ferry_gpu_t *device)
{
    return device == NULL ? UCS_MEMORY_TYPE_HOST : device->ucp_type;
}

/* For a buffer that is not empty, by its first and last bytes. */
FERRY_INTERNAL const ferry_gpu_t *ferry_device_of_span(uintptr_t first, uintptr_t last);
/* Looks at every block, for a type that is built of addresses. */
FERRY_INTERNAL const ferry_gpu_t *ferry_device_of_blocks(const ferry_layout_t *layout);
/* As ferry_cursor_gather and ferry_cursor_scatter. Gaps are never written. */
FERRY_INTERNAL void ferry_device_gather(const ferry_gpu_t *device, ferry_cursor_t *cursor,
                                        void *packed, size_t length);
FERRY_INTERNAL void ferry_device_scatter(const ferry_gpu_t *device, ferry_cursor_t *cursor,
                                         const void *packed, size_t length);

#endif
