/* A user's buffer, seen as a run of packed bytes whatever its layout in memory. */
#ifndef FERRY_DATATYPE_BUFFER_H
#define FERRY_DATATYPE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "datatype/plain.h"
#include "datatype/stride.h"
#include "hints.h"

/* Walks a layout that has no regular stride. It goes from the first byte to the last, once. */
typedef struct ferry_packer ferry_packer_t;
struct ferry_packer {
    void (*pack)(ferry_packer_t *packer, void *packed, size_t length);
    void (*unpack)(ferry_packer_t *packer, const void *packed, size_t length);
    void (*finish)(ferry_packer_t *packer);
};

typedef enum ferry_shape {
    FERRY_SHAPE_CONTIGUOUS,
    FERRY_SHAPE_STRIDED,
    FERRY_SHAPE_IRREGULAR, /* or in device memory: only the packer reaches it */
    FERRY_SHAPE_DEVICE     /* the same, but contiguous, and UCP may be given its address */
} ferry_shape_t;

typedef struct ferry_buffer {
    char *base;  /* the first byte or block; unused when irregular */
    size_t size; /* packed */
    ferry_shape_t shape;
    int memory_type; /* of FERRY_SHAPE_DEVICE, as UCX numbers it */
    union {
        ferry_stride_t stride;
        ferry_packer_t *packer;
    };
} ferry_buffer_t;

static inline void ferry_buffer_init(ferry_buffer_t *buffer, const void *base, size_t size)
{
    buffer->base = (char *)base;
    buffer->size = size;
    buffer->shape = FERRY_SHAPE_CONTIGUOUS;
}

static inline bool ferry_buffer_is_contiguous(const ferry_buffer_t *buffer)
{
    return buffer->shape == FERRY_SHAPE_CONTIGUOUS;
}

/* What UCP is told. 0 is host memory. */
static inline int ferry_buffer_memory_type(const ferry_buffer_t *buffer)
{
    return buffer->shape == FERRY_SHAPE_DEVICE ? buffer->memory_type : 0;
}

static inline void ferry_buffer_pack(const ferry_buffer_t *buffer, size_t offset, void *packed,
                                     size_t length)
{
    if (length == 0) {
        return;
    }
    if (buffer->shape == FERRY_SHAPE_CONTIGUOUS) {
        ferry_copy(packed, buffer->base + offset, length);
    } else if (buffer->shape == FERRY_SHAPE_STRIDED) {
        ferry_stride_pack(&buffer->stride, buffer->base, offset, packed, length);
    } else {
        buffer->packer->pack(buffer->packer, packed, length);
    }
}

/* Bytes that fall past the end of the buffer are dropped. */
static inline void ferry_buffer_unpack(const ferry_buffer_t *buffer, size_t offset,
                                       const void *packed, size_t length)
{
    if (offset >= buffer->size || length == 0) {
        return;
    }
    if (length > buffer->size - offset) {
        length = buffer->size - offset;
    }
    if (buffer->shape == FERRY_SHAPE_CONTIGUOUS) {
        ferry_copy(buffer->base + offset, packed, length);
    } else if (buffer->shape == FERRY_SHAPE_STRIDED) {
        ferry_stride_unpack(&buffer->stride, buffer->base, offset, packed, length);
    } else {
        buffer->packer->unpack(buffer->packer, packed, length);
    }
}

/* Ends the use of a buffer. Releasing it again does nothing. */
static inline void ferry_buffer_release(ferry_buffer_t *buffer)
{
    if (FERRY_UNLIKELY(buffer->shape >= FERRY_SHAPE_IRREGULAR)) {
        buffer->packer->finish(buffer->packer);
        buffer->shape = FERRY_SHAPE_CONTIGUOUS;
    }
}

#endif
