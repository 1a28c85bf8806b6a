/* The buffer of a send or a receive, seen as packed bytes whatever its layout and its memory. */
#ifndef FERRY_DATATYPE_BUFFER_H
#define FERRY_DATATYPE_BUFFER_H

#include <string.h>

#include "datatype/layout.h"

/* Packs or unpacks one buffer, a fragment at a time. The functions are those of host memory
 * (buffer.c), or of device memory (device/staging.c), which needs the fragments in order. */
typedef struct ferry_convertor ferry_convertor_t;
struct ferry_convertor {
    void (*pack)(ferry_convertor_t *convertor, size_t offset, void *packed, size_t length);
    void (*unpack)(ferry_convertor_t *convertor, size_t offset, const void *packed, size_t length);
    void (*release)(ferry_convertor_t *convertor);
    ferry_layout_t layout;
    ferry_cursor_t cursor;
    size_t offset; /* of the cursor */
};

typedef enum ferry_shape {
    FERRY_SHAPE_CONTIGUOUS, /* in host memory */
    FERRY_SHAPE_GENERIC,    /* only the convertor reaches it */
    FERRY_SHAPE_DEVICE      /* the same, but it is contiguous, and UCP may be given its address */
} ferry_shape_t;

/* A copy of the struct may be used until the original is released. */
typedef struct ferry_buffer {
    char *base;  /* unused when generic */
    size_t size; /* packed */
    ferry_shape_t shape;
    int memory_type;              /* of FERRY_SHAPE_DEVICE, as UCX numbers it */
    ferry_convertor_t *convertor; /* unless contiguous */
} ferry_buffer_t;

/* A macro, because the static analyser follows calls only so deep. */
#define FERRY_IS_COPIED_INLINE(length) ((length) >= 8 && (length) <= 16)

/* memcpy, without the call for the sizes that set latency. Pointers may be NULL at length 0. */
static inline void ferry_copy(void *to, const void *from, size_t length)
{
    if (FERRY_IS_COPIED_INLINE(length)) {
        memcpy(to, from, 8);
        memcpy((char *)to + length - 8, (const char *)from + length - 8, 8);
    } else if (length > 0) {
        memcpy(to, from, length);
    }
}

static inline void ferry_buffer_init(ferry_buffer_t *buffer, const void *base, size_t size)
{
    buffer->base = (char *)base;
    buffer->size = size;
    buffer->shape = FERRY_SHAPE_CONTIGUOUS;
}

/* For host memory. The caller has set the convertor's layout, which releasing the buffer frees. */
FERRY_INTERNAL void ferry_buffer_init_generic(ferry_buffer_t *buffer, ferry_convertor_t *convertor);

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
    if (ferry_buffer_is_contiguous(buffer)) {
        ferry_copy(packed, buffer->base + offset, length);
    } else {
        buffer->convertor->pack(buffer->convertor, offset, packed, length);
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
    if (ferry_buffer_is_contiguous(buffer)) {
        ferry_copy(buffer->base + offset, packed, length);
    } else {
        buffer->convertor->unpack(buffer->convertor, offset, packed, length);
    }
}

/* Ends the use of a buffer. Releasing it again does nothing. */
static inline void ferry_buffer_release(ferry_buffer_t *buffer)
{
    if (FERRY_UNLIKELY(!ferry_buffer_is_contiguous(buffer))) {
        buffer->convertor->release(buffer->convertor);
        buffer->shape = FERRY_SHAPE_CONTIGUOUS;
    }
}

#endif
