/* The inner loops of packing and unpacking. A kernel copies `count` blocks of `size` bytes, which
 * are `step` bytes apart in memory and adjacent when packed. The step may be negative or zero, and
 * nothing is assumed about alignment. None writes to a gap, or reads outside the blocks' span. */
#ifndef FERRY_DATATYPE_STRIDE_H
#define FERRY_DATATYPE_STRIDE_H

#include <stdbool.h>
#include <stddef.h>

#if defined(__x86_64__)
#define FERRY_HAVE_AVX2 1
#else
#define FERRY_HAVE_AVX2 0
#endif

void ferry_stride_gather_portable(char *packed, const char *blocks, size_t size, ptrdiff_t step,
                                  size_t count);
void ferry_stride_gather_avx2(char *packed, const char *blocks, size_t size, ptrdiff_t step,
                              size_t count);

static inline void ferry_stride_gather(char *packed, const char *blocks, size_t size,
                                       ptrdiff_t step, size_t count)
{
#if FERRY_HAVE_AVX2
    if (step == 2 * (ptrdiff_t)size && __builtin_cpu_supports("avx2")) {
        ferry_stride_gather_avx2(packed, blocks, size, step, count);
        return;
    }
#endif
    ferry_stride_gather_portable(packed, blocks, size, step, count);
}

/* There is no AVX2 scatter: only a masked store leaves the gaps alone, and those are far slower
 * than scalar stores on AMD cores. */
void ferry_stride_scatter(char *blocks, const char *packed, size_t size, ptrdiff_t step,
                          size_t count);

#endif
