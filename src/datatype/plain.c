#include "datatype/plain.h"

#include "datatype/stride_kernel.h"

#if FERRY_HAVE_AVX2

#include <immintrin.h>

/* More than one frame is not between cores, and glibc knows when to pass the cache by. */
#define MOST_BYTES 65536
#define STEP 128
#define AHEAD 512

static inline __attribute__((always_inline, target("avx2"))) void copy_step(char *to,
                                                                            const char *from)
{
    __m256i parts[STEP / sizeof(__m256i)];
#pragma GCC unroll 4
    for (size_t i = 0; i < STEP / sizeof(__m256i); i++) {
        parts[i] = _mm256_loadu_si256((const __m256i_u *)from + i);
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < STEP / sizeof(__m256i); i++) {
        _mm256_storeu_si256((__m256i_u *)to + i, parts[i]);
    }
}

/* It fetches nothing past the end, where a neighbour may be writing. */
static __attribute__((target("avx2"))) void copy_avx2(char *to, const char *from, size_t length)
{
    size_t at = 0;
    for (; at + AHEAD + STEP <= length; at += STEP) {
        __builtin_prefetch(from + at + AHEAD);
        __builtin_prefetch(from + at + AHEAD + STEP / 2);
        copy_step(to + at, from + at);
    }
    for (; at + STEP < length; at += STEP) {
        copy_step(to + at, from + at);
    }
    copy_step(to + length - STEP, from + length - STEP);
}

#endif

void ferry_copy_long(void *to, const void *from, size_t length)
{
#if FERRY_HAVE_AVX2
    if (length <= MOST_BYTES && __builtin_cpu_supports("avx2")) {
        copy_avx2(to, from, length);
        return;
    }
#endif
    memcpy(to, from, length);
}
