/* Copies of adjacent bytes. */
#ifndef FERRY_DATATYPE_PLAIN_H
#define FERRY_DATATYPE_PLAIN_H

#include <string.h>

#include "export.h"

/* From about here glibc takes a string instruction, which is a tenth slower than a prefetching
 * loop at fetching lines from another core. */
#define FERRY_LONG_COPY 2048

FERRY_INTERNAL void ferry_copy_long(void *to, const void *from, size_t length);

/* A macro, because the static analyser follows calls only so deep. */
#define FERRY_IS_COPIED_INLINE(length) ((length) >= 8 && (length) <= 16)

/* memcpy, without the call for the sizes that set latency. Pointers may be NULL at length 0. */
static inline void ferry_copy(void *to, const void *from, size_t length)
{
    if (FERRY_IS_COPIED_INLINE(length)) {
        memcpy(to, from, 8);
        memcpy((char *)to + length - 8, (const char *)from + length - 8, 8);
    } else if (length >= FERRY_LONG_COPY) {
        ferry_copy_long(to, from, length);
    } else if (length > 0) {
        memcpy(to, from, length);
    }
}

#endif
