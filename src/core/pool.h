/* Objects of one size, kept for reuse. Unlike the pools of libucs and the host, this one shrinks
 * again after a burst, and can list its objects. Its memory is mapped in chunks of its own, so that
 * giving it back never touches the program's heap. Use it under the worker's lock. */
#ifndef FERRY_CORE_POOL_H
#define FERRY_CORE_POOL_H

#include <stdbool.h>
#include <stddef.h>
#include <ucs/datastruct/list.h>

#include "export.h"
#include "hints.h"

typedef struct ferry_pool_item {
    struct ferry_pool_chunk *chunk;
    struct ferry_pool_item *next_free;
    _Alignas(max_align_t) char object[];
} ferry_pool_item_t;

typedef struct ferry_pool {
    ferry_pool_item_t *free;
    size_t item_size;
    void (*construct)(void *object);
    void (*destruct)(void *object);
    ucs_list_link_t chunks; /* those with items to give come first */
    bool has_grown;         /* since the last review */
    bool is_shrinking;
    ucs_list_link_t in_pools;
} ferry_pool_t;

/* `pools` is the worker's list. construct and destruct may be NULL. They run when memory is taken
 * and given back, not on reuse.
 */
FERRY_INTERNAL void ferry_pool_init(ferry_pool_t *pool, ucs_list_link_t *pools, size_t object_size,
                                    void (*construct)(void *), void (*destruct)(void *));
/* Frees every object, in use or not. */
FERRY_INTERNAL void ferry_pool_cleanup(ferry_pool_t *pool);
/* In place of that, where UCX may still point into the objects. */
FERRY_INTERNAL void ferry_pool_abandon(ferry_pool_t *pool);
FERRY_INTERNAL void *ferry_pool_grow(ferry_pool_t *pool);
/* The object after `object` (NULL for the first), in use or not; NULL at the end. The pool must not
 * grow meanwhile. */
FERRY_INTERNAL void *ferry_pool_next(ferry_pool_t *pool, void *object);
/* Pools that have not grown since the last review start to shrink. */
void ferry_pools_review(ucs_list_link_t *pools);
/* One short step of that. */
void ferry_pools_trim(ucs_list_link_t *pools);

/* The object that the next ferry_pool_get will return; NULL if that would have to grow the pool. */
static inline void *ferry_pool_peek(const ferry_pool_t *pool)
{
    return FERRY_UNLIKELY(pool->free == NULL) ? NULL : pool->free->object;
}

/* NULL when out of memory. */
static inline void *ferry_pool_get(ferry_pool_t *pool)
{
    ferry_pool_item_t *item = pool->free;
    if (FERRY_UNLIKELY(item == NULL)) {
        return ferry_pool_grow(pool);
    }
    pool->free = item->next_free;
    return item->object;
}

static inline void ferry_pool_put(ferry_pool_t *pool, void *object)
{
    ferry_pool_item_t *item = ucs_container_of(object, ferry_pool_item_t, object);
    item->next_free = pool->free;
    pool->free = item;
}

#endif
