/* Stands in for src/core/clock.h, whose guard it takes. Reading the virtual clock advances it, and
 * may let other ranks run. */
#ifndef FERRY_CORE_CLOCK_H
#define FERRY_CORE_CLOCK_H

#include <stdint.h>

/* Returns the time afterwards, in nanoseconds. */
uint64_t sim_step(void);

static inline uint64_t ferry_coarse_ms(void)
{
    return sim_step() / 1000000;
}

static inline int64_t ferry_fine_ns(void)
{
    return (int64_t)sim_step();
}

static inline uint64_t ferry_cycles(void)
{
    return sim_step();
}

#endif
