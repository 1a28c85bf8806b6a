/* Networks that Open MPI has another component for. */
#ifndef FERRY_SELECT_FABRICS_H
#define FERRY_SELECT_FABRICS_H

#include "select/inventory.h"

typedef struct ferry_fabric {
    const char *name;
    const char *component;
} ferry_fabric_t;

/* NULL for any other device. */
const ferry_fabric_t *ferry_fabric_of(const ferry_device_t *device);
bool ferry_device_is_infiniband(const ferry_device_t *device);

#endif
