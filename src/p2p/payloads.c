#include "p2p/payloads.h"

#include <stdlib.h>

#include "link/pool.h"

/* Classes go in steps of 64 bytes up to 256, and then in four steps to each doubling. Sizes above
 * the default eager limits are left to malloc. */
#define STEP_BITS 6
#define STEPS 4
#define LARGEST ((size_t)128 * 1024)
#define CLASSES 40

static ferry_pool_t pools[CLASSES];

static unsigned class_of(size_t size)
{
    size_t steps = (size - 1) >> STEP_BITS;
    unsigned doublings = steps < STEPS ? 0 : (unsigned)(63 - __builtin_clzll(steps / STEPS));
    return doublings * STEPS + (unsigned)(steps >> doublings);
}

void ferry_payloads_init(void)
{
    size_t step = (size_t)1 << STEP_BITS;
    for (size_t size = step; size <= LARGEST; size += step) {
        ferry_pool_init(&pools[class_of(size)], size, NULL, NULL);
        step *= size == step * 2 * STEPS ? 2 : 1;
    }
}

void ferry_payloads_cleanup(void)
{
    for (unsigned i = 0; i < CLASSES; i++) {
        ferry_pool_cleanup(&pools[i]);
    }
}

void *ferry_payload_new(size_t size)
{
    return size > LARGEST ? malloc(size) : ferry_pool_get(&pools[class_of(size)]);
}

void ferry_payload_free(void *payload, size_t size)
{
    if (size > LARGEST) {
        free(payload);
    } else {
        ferry_pool_put(&pools[class_of(size)], payload);
    }
}
