#include "link/pool.h"

#include <malloc.h>
#include <stdlib.h>

/* What each pool may keep spare. */
#define RESERVE_BYTES ((size_t)256 * 1024)
/* malloc_trim walks the program's whole heap, so it runs only after a real burst. */
#define BURST_BYTES ((size_t)1024 * 1024)

static UCS_LIST_HEAD(pools);

void ferry_pool_init(ferry_pool_t *pool, size_t object_size, void (*construct)(void *),
                     void (*destruct)(void *))
{
    *pool =
        (ferry_pool_t){.object_size = object_size, .construct = construct, .destruct = destruct};
    ucs_list_head_init(&pool->items);
    ucs_list_add_tail(&pools, &pool->in_pools);
}

static void free_item(ferry_pool_t *pool, ferry_pool_item_t *item)
{
    if (pool->destruct != NULL) {
        pool->destruct(item->object);
    }
    ucs_list_del(&item->in_pool);
    free(item);
}

void ferry_pool_abandon(ferry_pool_t *pool)
{
    ucs_list_del(&pool->in_pools);
}

void ferry_pool_cleanup(ferry_pool_t *pool)
{
    ferry_pool_item_t *item;
    ferry_pool_item_t *next;
    ucs_list_for_each_safe (item, next, &pool->items, in_pool) {
        free_item(pool, item);
    }
    pool->free = NULL;
    ferry_pool_abandon(pool);
}

void *ferry_pool_grow(ferry_pool_t *pool)
{
    ferry_pool_item_t *item = malloc(sizeof(*item) + pool->object_size);
    if (item == NULL) {
        return NULL;
    }
    ucs_list_add_tail(&pool->items, &item->in_pool);
    if (pool->construct != NULL) {
        pool->construct(item->object);
    }
    return item->object;
}

void *ferry_pool_next(ferry_pool_t *pool, void *object)
{
    ucs_list_link_t *link = object == NULL
                                ? pool->items.next
                                : ucs_container_of(object, ferry_pool_item_t, object)->in_pool.next;
    return link == &pool->items ? NULL : ucs_container_of(link, ferry_pool_item_t, in_pool)->object;
}

static size_t trim(ferry_pool_t *pool)
{
    size_t item_size = sizeof(ferry_pool_item_t) + pool->object_size;
    ferry_pool_item_t **rest = &pool->free;
    for (size_t kept = 0; *rest != NULL && kept < RESERVE_BYTES; kept += item_size) {
        rest = &(*rest)->next_free;
    }
    size_t freed = 0;
    while (*rest != NULL) {
        ferry_pool_item_t *item = *rest;
        *rest = item->next_free;
        free_item(pool, item);
        freed += item_size;
    }
    return freed;
}

void ferry_pools_trim(void)
{
    size_t freed = 0;
    ferry_pool_t *pool;
    ucs_list_for_each (pool, &pools, in_pools) {
        freed += trim(pool);
    }
    if (freed >= BURST_BYTES) {
        malloc_trim(0);
    }
}
