/* The host's own support for GPUs. */
#ifndef FERRY_OMPI_DATATYPE_ACCELERATOR_H
#define FERRY_OMPI_DATATYPE_ACCELERATOR_H

#include "datatype/device/device.h"

/* NULL if it has none. */
const ferry_accelerator_t *ferry_host_accelerator(void);

#endif
