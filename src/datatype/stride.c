/* Strided kernels in plain C. One inline body is instantiated with constant sizes, so that each
 * memcpy becomes a load and a store. */
#include "datatype/stride.h"

#include <string.h>

#define SPECIALISED static inline __attribute__((always_inline))

/* Above this, the call to the C library's memcpy costs less than its wider moves gain. */
enum {
    INLINE_BLOCK_LIMIT = 128
};

SPECIALISED void copy_fixed(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step,
                            size_t size, size_t count)
{
    ptrdiff_t to_at = 0;
    ptrdiff_t from_at = 0;
    for (; count >= 8; count -= 8) {
#pragma GCC unroll 8
        for (ptrdiff_t i = 0; i < 8; i++) {
            memcpy(to + to_at + i * to_step, from + from_at + i * from_step, size);
        }
        to_at += 8 * to_step;
        from_at += 8 * from_step;
    }
    for (; count > 0; count--) {
        memcpy(to + to_at, from + from_at, size);
        to_at += to_step;
        from_at += from_step;
    }
}

/* For width < size <= 2 * width: two moves that overlap inside the block. */
SPECIALISED void copy_ends(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step,
                           size_t size, size_t width, size_t count)
{
    size_t last = size - width;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        memcpy(to + i * to_step, from + i * from_step, width);
        memcpy(to + i * to_step + last, from + i * from_step + last, width);
    }
}

static void copy_any(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step,
                     size_t size, size_t count)
{
    if (size > INLINE_BLOCK_LIMIT) {
        for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
            memcpy(to + i * to_step, from + i * from_step, size);
        }
    } else if (size > 64) {
        copy_ends(to, to_step, from, from_step, size, 64, count);
    } else if (size > 32) {
        copy_ends(to, to_step, from, from_step, size, 32, count);
    } else if (size > 16) {
        copy_ends(to, to_step, from, from_step, size, 16, count);
    } else if (size > 8) {
        copy_ends(to, to_step, from, from_step, size, 8, count);
    } else if (size > 4) {
        copy_ends(to, to_step, from, from_step, size, 4, count);
    } else {
        copy_ends(to, to_step, from, from_step, size, 2, count);
    }
}

SPECIALISED void copy_directed(bool gather, char *to, const char *from, size_t size, ptrdiff_t step,
                               size_t count)
{
    if (gather) {
        copy_fixed(to, (ptrdiff_t)size, from, step, size, count);
    } else {
        copy_fixed(to, step, from, (ptrdiff_t)size, size, count);
    }
}

/* Every second element is common enough to get a constant step as well. */
SPECIALISED void copy_elements(bool gather, char *to, const char *from, size_t size, ptrdiff_t step,
                               size_t count)
{
    if (step == 2 * (ptrdiff_t)size) {
        copy_directed(gather, to, from, size, 2 * (ptrdiff_t)size, count);
    } else {
        copy_directed(gather, to, from, size, step, count);
    }
}

SPECIALISED void copy_blocks(bool gather, char *to, const char *from, size_t size, ptrdiff_t step,
                             size_t count)
{
    switch (size) {
    case 1:
        copy_elements(gather, to, from, 1, step, count);
        break;
    case 2:
        copy_elements(gather, to, from, 2, step, count);
        break;
    case 4:
        copy_elements(gather, to, from, 4, step, count);
        break;
    case 8:
        copy_elements(gather, to, from, 8, step, count);
        break;
    case 12:
        copy_directed(gather, to, from, 12, step, count);
        break;
    case 16:
        copy_elements(gather, to, from, 16, step, count);
        break;
    case 24:
        copy_directed(gather, to, from, 24, step, count);
        break;
    case 32:
        copy_directed(gather, to, from, 32, step, count);
        break;
    default:
        copy_any(to, gather ? (ptrdiff_t)size : step, from, gather ? step : (ptrdiff_t)size, size,
                 count);
    }
}

void ferry_stride_gather_portable(char *packed, const char *blocks, size_t size, ptrdiff_t step,
                                  size_t count)
{
    copy_blocks(true, packed, blocks, size, step, count);
}

void ferry_stride_scatter(char *blocks, const char *packed, size_t size, ptrdiff_t step,
                          size_t count)
{
    copy_blocks(false, blocks, packed, size, step, count);
}
