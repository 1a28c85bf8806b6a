#ifndef FERRY_HINTS_H
#define FERRY_HINTS_H

#define FERRY_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define FERRY_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define FERRY_ALWAYS_INLINE inline __attribute__((always_inline))
#define FERRY_NOINLINE __attribute__((noinline))
#define FERRY_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Words that different cores write stand this far apart. It is a cache line on POWER and on some
 * Arm cores, and x86 fetches its lines of 64 bytes in pairs. */
#define FERRY_CACHE_PAD 128

/* For each turn of a spin: it leaves the core's units to its other hardware thread. */
static inline void ferry_cpu_pause(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#elif defined(__powerpc64__)
    __asm__ volatile("or 1,1,1; or 2,2,2");
#endif
}

#define FERRY_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FERRY_MAX(a, b) ((a) > (b) ? (a) : (b))

#endif
