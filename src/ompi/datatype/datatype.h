/* From the host's (address, count, datatype) to a ferry_buffer_t. Both components use it. */
#ifndef FERRY_OMPI_DATATYPE_DATATYPE_H
#define FERRY_OMPI_DATATYPE_DATATYPE_H

#include <ompi_config.h>

#include <ompi/datatype/ompi_datatype.h>
#include <opal/datatype/opal_convertor.h>

#include "datatype/buffer.h"
#include "hints.h"

typedef ompi_datatype_t ferry_host_datatype_t;

/* Room for the host's convertor, which only an irregular layout uses. */
typedef struct ferry_host_packer {
    ferry_packer_t packer;
    opal_convertor_t convertor;
    /* The convertor packs whole elements only. What a frame had no room for waits here. */
    size_t spill_start;
    size_t spill_end;
    char spill[64];
} ferry_host_packer_t;

typedef enum ferry_direction {
    FERRY_TO_PACK,
    FERRY_TO_UNPACK
} ferry_direction_t;

void ferry_host_describe_gapped(ferry_buffer_t *buffer, ferry_host_packer_t *packer,
                                const void *address, size_t count,
                                const ferry_host_datatype_t *datatype, ferry_direction_t direction);

static inline bool ferry_host_is_contiguous(size_t count, const ferry_host_datatype_t *datatype)
{
    const opal_datatype_t *type = &datatype->super;
    return (type->flags & OPAL_DATATYPE_FLAG_CONTIGUOUS) &&
           (type->ub - type->lb == (ptrdiff_t)type->size || count <= 1);
}

static inline size_t ferry_host_packed_size(size_t count, const ferry_host_datatype_t *datatype)
{
    return count * datatype->super.size;
}

/* In integers, because the address may be MPI_BOTTOM, which is NULL. */
static inline char *ferry_host_first_byte(const void *address,
                                          const ferry_host_datatype_t *datatype)
{
    return (char *)((uintptr_t)address + (uintptr_t)datatype->super.true_lb);
}

/* The packer and the datatype must last until ferry_buffer_release. */
static inline void ferry_host_describe(ferry_buffer_t *buffer, ferry_host_packer_t *packer,
                                       const void *address, size_t count,
                                       const ferry_host_datatype_t *datatype,
                                       ferry_direction_t direction)
{
    ferry_buffer_init(buffer, ferry_host_first_byte(address, datatype),
                      ferry_host_packed_size(count, datatype));
    if (FERRY_UNLIKELY(!ferry_host_is_contiguous(count, datatype)) && buffer->size > 0) {
        ferry_host_describe_gapped(buffer, packer, address, count, datatype, direction);
    }
}

#endif
