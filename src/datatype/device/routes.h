/* What device.c chooses among. Sets of memory types have a bit for each ucs_memory_type_t. */
#ifndef FERRY_DATATYPE_DEVICE_ROUTES_H
#define FERRY_DATATYPE_DEVICE_ROUTES_H

#include "datatype/device/device.h"

#define FERRY_TYPE_BIT(type) ((uint64_t)1 << (type))

/* ucx.c */
bool ferry_ucx_opened_gpu(void);
/* Returns the device types that the link's context serves. */
uint64_t ferry_ucx_route_open(void);
void ferry_ucx_route_close(void);
const ferry_gpu_t *ferry_ucx_device_at(const void *address);
/* Whether this UCX was built with the component, and could load it. */
bool ferry_ucx_has_component(const char *name);

/* drivers.c */
bool ferry_machine_has_gpu(void);
/* Watches the drivers of this machine's GPUs, but for the types that a route serves. */
void ferry_drivers_open(uint64_t served);
const ferry_gpu_t *ferry_drivers_device_at(const void *address);

#endif
