/* A datatype that stands in for a buffer in device memory. It has gaps, so no fast path takes it,
 * and a request keeps it alive as it does any datatype. Its packer stages through host memory. */
#ifndef FERRY_OMPI_DATATYPE_STAND_IN_H
#define FERRY_OMPI_DATATYPE_STAND_IN_H

#include "ompi/datatype/layout.h"

typedef struct ferry_stand_in ferry_stand_in_t;
extern __attribute__((visibility("hidden"))) opal_class_t ferry_stand_in_t_class;

/* One of it is the whole buffer. It is to be released; NULL if out of memory. */
ompi_datatype_t *ferry_stand_in_new(const ferry_gpu_t *device, const void *address, size_t count,
                                    const ompi_datatype_t *datatype);

static inline bool ferry_is_stand_in(const ompi_datatype_t *datatype)
{
    return datatype->super.super.obj_class == &ferry_stand_in_t_class;
}

/* Sets all but the size. One use must be forgotten before the next is described. */
void ferry_stand_in_describe(ferry_buffer_t *buffer, const ompi_datatype_t *datatype);

#endif
