/* The host's own support for GPUs. */
#ifndef FERRY_HOST_ACCELERATOR_H
#define FERRY_HOST_ACCELERATOR_H

#include "device/device.h"

/* NULL if it has none. */
const ferry_accelerator_t *ferry_host_accelerator(void);

#endif
