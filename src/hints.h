#ifndef FERRY_HINTS_H
#define FERRY_HINTS_H

#define FERRY_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define FERRY_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define FERRY_ALWAYS_INLINE inline __attribute__((always_inline))
#define FERRY_NOINLINE __attribute__((noinline))
#define FERRY_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define FERRY_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FERRY_MAX(a, b) ((a) > (b) ? (a) : (b))

#endif
