/* From the host's datatypes to layouts, and to the kind of memory that they lie in. Both components
 * use it. */
#ifndef FERRY_OMPI_DATATYPE_LAYOUT_H
#define FERRY_OMPI_DATATYPE_LAYOUT_H

#include <ompi_config.h>

#include <ompi/datatype/ompi_datatype.h>

#include "datatype/device/device.h"

static inline bool ferry_host_is_contiguous(size_t count, const ompi_datatype_t *datatype)
{
    const opal_datatype_t *type = &datatype->super;
    return (type->flags & OPAL_DATATYPE_FLAG_CONTIGUOUS) &&
           (type->ub - type->lb == (ptrdiff_t)type->size || count <= 1);
}

static inline size_t ferry_host_packed_size(size_t count, const ompi_datatype_t *datatype)
{
    return count * datatype->super.size;
}

/* In integers, because the address may be MPI_BOTTOM, which is NULL. */
static inline char *ferry_host_first_byte(const void *address, const ompi_datatype_t *datatype)
{
    return (char *)((uintptr_t)address + (uintptr_t)datatype->super.true_lb);
}

/* For a buffer that is not empty. Of the layout, it reads only the base. False, with the layout
 * unchanged, if out of memory. */
bool ferry_host_lay_out(ferry_layout_t *layout, size_t count, const ompi_datatype_t *datatype);

/* NULL for host memory, and for a buffer that is empty. */
const ferry_gpu_t *ferry_host_device_of(const void *address, size_t count,
                                        const ompi_datatype_t *datatype);

#endif
