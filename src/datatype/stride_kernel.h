/* The inner loops of stride.h. A kernel copies count whole blocks of size bytes, step bytes apart
 * in memory and adjacent when packed. It accepts every size and step. */
#ifndef FERRY_DATATYPE_STRIDE_KERNEL_H
#define FERRY_DATATYPE_STRIDE_KERNEL_H

#include <stdbool.h>
#include <stddef.h>

typedef void ferry_gather_fn(char *packed, const char *blocks, size_t size, ptrdiff_t step,
                             size_t count);

void ferry_gather_portable(char *packed, const char *blocks, size_t size, ptrdiff_t step,
                           size_t count);
void ferry_scatter_portable(char *blocks, const char *packed, size_t size, ptrdiff_t step,
                            size_t count);

/* There is no AVX2 scatter: only a masked store leaves the gaps alone, and those are far slower
 * than scalar stores on AMD cores. */
#if defined(__x86_64__)
#define FERRY_HAVE_AVX2 1
void ferry_gather_avx2(char *packed, const char *blocks, size_t size, ptrdiff_t step, size_t count);
#else
#define FERRY_HAVE_AVX2 0
#endif

#endif
