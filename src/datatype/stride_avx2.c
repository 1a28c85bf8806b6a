/* Gathers every second element of 1, 2, 4, 8 or 16 bytes, 32 packed bytes at a time. Other layouts
 * go to the portable kernel. */
#include "datatype/stride.h"

#if FERRY_HAVE_AVX2

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define SPECIALISED static inline __attribute__((always_inline)) AVX2

/* The second load starts one element early, so that it ends with a block and not with the gap
 * after it, which may be unmapped. So low has its blocks in the even places, high in the odd. */
SPECIALISED __m256i every_second(const char *blocks, size_t size)
{
    if (size == 16) {
        return _mm256_loadu2_m128i((const __m128i *)(blocks + 32), (const __m128i *)blocks);
    }
    __m256i low = _mm256_loadu_si256((const __m256i *)blocks);
    __m256i high = _mm256_loadu_si256((const __m256i *)(blocks + 32 - size));
    __m256i mixed;
    if (size == 8) {
        mixed = _mm256_blend_epi32(low, high, 0xcc);
    } else if (size == 4) {
        mixed = _mm256_castps_si256(_mm256_shuffle_ps(
            _mm256_castsi256_ps(low), _mm256_castsi256_ps(high), _MM_SHUFFLE(3, 1, 2, 0)));
    } else if (size == 2) {
        mixed = _mm256_packus_epi32(_mm256_and_si256(low, _mm256_set1_epi32(0xffff)),
                                    _mm256_srli_epi32(high, 16));
    } else {
        mixed = _mm256_packus_epi16(_mm256_and_si256(low, _mm256_set1_epi16(0xff)),
                                    _mm256_srli_epi16(high, 8));
    }
    /* Each 128-bit half now holds 8 bytes from low and then 8 from high. */
    return _mm256_permute4x64_epi64(mixed, _MM_SHUFFLE(3, 1, 2, 0));
}

SPECIALISED void gather_every_second(char *packed, const char *blocks, size_t size, size_t count)
{
    size_t last = count * size - 32;
#pragma GCC unroll 4
    for (size_t at = 0; at < last; at += 32) {
        _mm256_storeu_si256((__m256i *)(packed + at), every_second(blocks + 2 * at, size));
    }
    /* The last vector may overlap the one before it. */
    _mm256_storeu_si256((__m256i *)(packed + last), every_second(blocks + 2 * last, size));
}

AVX2 void ferry_stride_gather_avx2(char *packed, const char *blocks, size_t size, ptrdiff_t step,
                                   size_t count)
{
    bool suits = step == 2 * (ptrdiff_t)size && count * size >= 32;
    switch (suits ? size : 0) {
    case 1:
        gather_every_second(packed, blocks, 1, count);
        break;
    case 2:
        gather_every_second(packed, blocks, 2, count);
        break;
    case 4:
        gather_every_second(packed, blocks, 4, count);
        break;
    case 8:
        gather_every_second(packed, blocks, 8, count);
        break;
    case 16:
        gather_every_second(packed, blocks, 16, count);
        break;
    default:
        ferry_stride_gather_portable(packed, blocks, size, step, count);
    }
}

#endif
