/* Copies between packed bytes and memory with a regular stride. */
#ifndef FERRY_DATATYPE_STRIDE_H
#define FERRY_DATATYPE_STRIDE_H

#include <stddef.h>

#include "export.h"

/* Block b of row r starts at base + r * row_stride + b * block_stride. Strides may be negative
 * or zero, and nothing is assumed about alignment. */
typedef struct ferry_stride {
    size_t block_size; /* never 0 */
    size_t row_blocks; /* never 0 */
    ptrdiff_t block_stride;
    ptrdiff_t row_stride;
} ferry_stride_t;

/* Both copy the packed bytes [offset, offset + length), which may start and end inside a block.
 * Neither writes to a gap, nor reads outside the span of the blocks that it copies. */
FERRY_INTERNAL void ferry_stride_pack(const ferry_stride_t *stride, const void *base, size_t offset,
                                      void *packed, size_t length);
FERRY_INTERNAL void ferry_stride_unpack(const ferry_stride_t *stride, void *base, size_t offset,
                                        const void *packed, size_t length);

#endif
