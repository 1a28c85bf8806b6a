/* From the host's datatypes to layouts, and to the kind of memory that they lie in. Both components
 * use it. */
#ifndef FERRY_OMPI_DATATYPE_LAYOUT_H
#define FERRY_OMPI_DATATYPE_LAYOUT_H

#include "datatype/device/device.h"
#include "ompi/datatype/datatype.h"

/* Adds the runs of a buffer that is not empty to a layout that has only its base, which takes time
 * and memory for each. False if out of memory. Either way, the layout is to be freed. */
bool ferry_host_lay_out(ferry_layout_t *layout, size_t count, const ompi_datatype_t *datatype);

/* NULL for host memory, and for a buffer that is empty. */
const ferry_gpu_t *ferry_host_device_of(const void *address, size_t count,
                                        const ompi_datatype_t *datatype);

#endif
