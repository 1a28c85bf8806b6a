/* Memory for the data of unexpected messages. It comes from pools, one for each class of size, so
 * that a flood leaves nothing in the program's heap. */
#ifndef FERRY_PT2PT_BUCKETS_H
#define FERRY_PT2PT_BUCKETS_H

#include "core/pool.h"

#define FERRY_BUCKETS 40

typedef struct ferry_buckets {
    ferry_pool_t pools[FERRY_BUCKETS];
} ferry_buckets_t;

void ferry_buckets_init(ferry_buckets_t *buckets, ucs_list_link_t *pools);
void ferry_buckets_cleanup(ferry_buckets_t *buckets);
/* NULL when out of memory. `size` is not 0. */
void *ferry_buckets_alloc(ferry_buckets_t *buckets, size_t size);
void ferry_buckets_free(ferry_buckets_t *buckets, void *data, size_t size);

#endif
