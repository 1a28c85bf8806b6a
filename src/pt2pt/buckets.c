#include "pt2pt/buckets.h"

#include <stdlib.h>

/* Classes go in steps of 64 bytes up to 256, and then in four steps to each doubling. Sizes above
 * the default eager limits are left to malloc. */
#define STEP_BITS 6
#define STEPS 4
#define LARGEST ((size_t)128 * 1024)

static unsigned class_of(size_t size)
{
    size_t steps = (size - 1) >> STEP_BITS;
    unsigned doublings = steps < STEPS ? 0 : (unsigned)(63 - __builtin_clzll(steps / STEPS));
    return doublings * STEPS + (unsigned)(steps >> doublings);
}

void ferry_buckets_init(ferry_buckets_t *buckets, ucs_list_link_t *pools)
{
    size_t step = (size_t)1 << STEP_BITS;
    for (size_t size = step; size <= LARGEST; size += step) {
        ferry_pool_init(&buckets->pools[class_of(size)], pools, size, NULL, NULL);
        step *= size == step * 2 * STEPS ? 2 : 1;
    }
}

void ferry_buckets_cleanup(ferry_buckets_t *buckets)
{
    for (unsigned i = 0; i < FERRY_BUCKETS; i++) {
        ferry_pool_cleanup(&buckets->pools[i]);
    }
}

void *ferry_buckets_alloc(ferry_buckets_t *buckets, size_t size)
{
    return size > LARGEST ? malloc(size) : ferry_pool_get(&buckets->pools[class_of(size)]);
}

void ferry_buckets_free(ferry_buckets_t *buckets, void *data, size_t size)
{
    if (size > LARGEST) {
        free(data);
    } else {
        ferry_pool_put(&buckets->pools[class_of(size)], data);
    }
}
