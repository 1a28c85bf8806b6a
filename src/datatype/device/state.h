/* A worker's state for device memory, which only this folder reads. A set of memory types has a bit
 * for each ucs_memory_type_t. */
#ifndef FERRY_DATATYPE_DEVICE_STATE_H
#define FERRY_DATATYPE_DEVICE_STATE_H

#include <pthread.h>
#include <uct/api/uct_def.h>

#include "datatype/device/device.h"

#define FERRY_TYPE_BIT(type) ((uint64_t)1 << (type))
/* Later releases of UCX add types, and move UCS_MEMORY_TYPE_UNKNOWN to make room. */
#define FERRY_MAX_MEMORY_TYPES 32
#define FERRY_COPY_TRANSPORTS 3
#define FERRY_DRIVERS 2

typedef struct ferry_driver_binding {
    bool is_asked; /* the machine has its GPU, which neither UCX nor Open MPI is sure to serve */
    atomic_bool is_loaded;
    void *functions[2];
} ferry_driver_binding_t;

struct ferry_devices {
    const ferry_worker_t *worker;
    bool supported;
    ferry_accelerator_t accelerator; /* zeroed unless it serves a type that UCX does not */
    void (*stop_accelerator)(void);
    ferry_gpu_t mixed;

    struct {
        ferry_gpu_t kinds[FERRY_MAX_MEMORY_TYPES];
        uct_md_h domains[FERRY_COPY_TRANSPORTS];
        pthread_mutex_t lock; /* for the rest, which the first copy opens */
        ucp_context_h context;
        ucp_worker_h worker;
        ucp_ep_h loopback;
    } ucx;

    struct {
        ferry_driver_binding_t bindings[FERRY_DRIVERS];
        pthread_mutex_t lock; /* for binding */
        atomic_ullong loads_seen;
        atomic_bool refusal_logged;
    } drivers;
};

/* ucx.c */
bool ferry_ucx_opened_gpu(const ferry_worker_t *worker);
/* Returns the device types that the context serves. */
uint64_t ferry_ucx_devices_open(ferry_devices_t *devices, ucp_context_h context);
void ferry_ucx_devices_close(ferry_devices_t *devices);
const ferry_gpu_t *ferry_ucx_device_at(const ferry_devices_t *devices, const void *address);
/* Whether this UCX was built with the component, and could load it. */
bool ferry_ucx_has_component(const char *name);

/* drivers.c */
/* The types of this machine's GPUs. */
uint64_t ferry_drivers_find_gpus(void);
/* The drivers of this machine's GPUs will be asked, but for the types that are served. */
void ferry_drivers_open(ferry_devices_t *devices, uint64_t served);
void ferry_drivers_close(ferry_devices_t *devices);
const ferry_gpu_t *ferry_drivers_device_at(ferry_devices_t *devices, const void *address);

#endif
