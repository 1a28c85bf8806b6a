/* From the (address, count, datatype) of a send or a receive to a ferry_buffer_t. */
#ifndef FERRY_OMPI_DATATYPE_DATATYPE_H
#define FERRY_OMPI_DATATYPE_DATATYPE_H

#include "datatype/buffer.h"
#include "ompi/datatype/layout.h"

void ferry_host_describe_gapped(ferry_buffer_t *buffer, ferry_convertor_t *convertor,
                                const void *address, size_t count, const ompi_datatype_t *datatype);

/* The convertor and the datatype must last until ferry_buffer_release. */
static inline void ferry_host_describe(ferry_buffer_t *buffer, ferry_convertor_t *convertor,
                                       const void *address, size_t count,
                                       const ompi_datatype_t *datatype)
{
    ferry_buffer_init(buffer, ferry_host_first_byte(address, datatype),
                      ferry_host_packed_size(count, datatype));
    if (FERRY_UNLIKELY(!ferry_host_is_contiguous(count, datatype)) && buffer->size > 0) {
        ferry_host_describe_gapped(buffer, convertor, address, count, datatype);
    }
}

/* A datatype of which one is a whole buffer in device memory. It claims to have gaps, so no fast
 * path takes it, and a request keeps it alive as it does any datatype. It describes one buffer at a
 * time, and is to be released. NULL if out of memory. */
ompi_datatype_t *ferry_device_datatype_new(const ferry_gpu_t *device, const void *address,
                                           size_t count, const ompi_datatype_t *datatype);
bool ferry_is_device_datatype(const ompi_datatype_t *datatype);

#endif
