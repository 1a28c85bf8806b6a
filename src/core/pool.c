#include "core/pool.h"

#include <sys/mman.h>

#include "core/clock.h"

#define CHUNK_BYTES ((size_t)256 * 1024)
#define LEAST_CHUNK_ITEMS ((size_t)4)
/* What each pool keeps spare is a chunk's worth, or this if fewer. */
#define MOST_RESERVED_ITEMS ((size_t)256)
#define TRIM_STEP_NS 100000

typedef struct ferry_pool_chunk {
    ucs_list_link_t in_chunks;
    ferry_pool_item_t *spare; /* trimmed from the pool's free list */
    size_t spare_count;
    size_t constructed;
    _Alignas(max_align_t) char items[];
} chunk_t;

void ferry_pool_init(ferry_pool_t *pool, ucs_list_link_t *pools, size_t object_size,
                     void (*construct)(void *), void (*destruct)(void *))
{
    size_t unit = _Alignof(max_align_t);
    *pool = (ferry_pool_t){.item_size =
                               sizeof(ferry_pool_item_t) + (object_size + unit - 1) / unit * unit,
                           .construct = construct,
                           .destruct = destruct};
    ucs_list_head_init(&pool->chunks);
    ucs_list_add_tail(pools, &pool->in_pools);
}

static size_t chunk_capacity(const ferry_pool_t *pool)
{
    return FERRY_MAX(CHUNK_BYTES / pool->item_size, LEAST_CHUNK_ITEMS);
}

static size_t chunk_size(const ferry_pool_t *pool)
{
    return sizeof(chunk_t) + chunk_capacity(pool) * pool->item_size;
}

static ferry_pool_item_t *item_at(const ferry_pool_t *pool, chunk_t *chunk, size_t index)
{
    return (ferry_pool_item_t *)(chunk->items + index * pool->item_size);
}

static void free_chunk(ferry_pool_t *pool, chunk_t *chunk)
{
    for (size_t i = 0; pool->destruct != NULL && i < chunk->constructed; i++) {
        pool->destruct(item_at(pool, chunk, i)->object);
    }
    ucs_list_del(&chunk->in_chunks);
    munmap(chunk, chunk_size(pool));
}

void ferry_pool_abandon(ferry_pool_t *pool)
{
    ucs_list_del(&pool->in_pools);
}

void ferry_pool_cleanup(ferry_pool_t *pool)
{
    while (!ucs_list_is_empty(&pool->chunks)) {
        free_chunk(pool, ucs_list_head(&pool->chunks, chunk_t, in_chunks));
    }
    pool->free = NULL;
    ferry_pool_abandon(pool);
}

static bool has_items(const ferry_pool_t *pool, const chunk_t *chunk)
{
    return chunk->spare != NULL || chunk->constructed < chunk_capacity(pool);
}

static chunk_t *chunk_with_items(ferry_pool_t *pool)
{
    if (!ucs_list_is_empty(&pool->chunks)) {
        chunk_t *first = ucs_list_head(&pool->chunks, chunk_t, in_chunks);
        if (has_items(pool, first)) {
            return first;
        }
    }
    chunk_t *chunk =
        mmap(NULL, chunk_size(pool), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (chunk == MAP_FAILED) {
        return NULL;
    }
    ucs_list_add_head(&pool->chunks, &chunk->in_chunks);
    return chunk;
}

void *ferry_pool_grow(ferry_pool_t *pool)
{
    pool->has_grown = true;
    pool->is_shrinking = false;
    chunk_t *chunk = chunk_with_items(pool);
    if (chunk == NULL) {
        return NULL;
    }
    ferry_pool_item_t *item = chunk->spare;
    if (item != NULL) {
        chunk->spare = item->next_free;
        chunk->spare_count--;
    } else {
        item = item_at(pool, chunk, chunk->constructed++);
        item->chunk = chunk;
        if (pool->construct != NULL) {
            pool->construct(item->object);
        }
    }
    if (!has_items(pool, chunk)) {
        ucs_list_del(&chunk->in_chunks);
        ucs_list_add_tail(&pool->chunks, &chunk->in_chunks);
    }
    return item->object;
}

void *ferry_pool_next(ferry_pool_t *pool, void *object)
{
    ucs_list_link_t *link = pool->chunks.next;
    if (object != NULL) {
        chunk_t *chunk = ucs_container_of(object, ferry_pool_item_t, object)->chunk;
        if (object != item_at(pool, chunk, chunk->constructed - 1)->object) {
            return (char *)object + pool->item_size;
        }
        link = chunk->in_chunks.next;
    }
    return link == &pool->chunks
               ? NULL
               : item_at(pool, ucs_container_of(link, chunk_t, in_chunks), 0)->object;
}

static void return_to_chunk(ferry_pool_t *pool, ferry_pool_item_t *item)
{
    chunk_t *chunk = item->chunk;
    item->next_free = chunk->spare;
    chunk->spare = item;
    if (++chunk->spare_count == chunk->constructed) {
        free_chunk(pool, chunk);
    } else if (chunk->spare_count == 1) {
        ucs_list_del(&chunk->in_chunks);
        ucs_list_add_head(&pool->chunks, &chunk->in_chunks);
    }
}

/* False if the time ran out first. */
static bool trim(ferry_pool_t *pool, int64_t end_ns)
{
    ferry_pool_item_t **rest = &pool->free;
    size_t reserve = FERRY_MIN(chunk_capacity(pool), MOST_RESERVED_ITEMS);
    for (size_t kept = 0; *rest != NULL && kept < reserve; kept++) {
        rest = &(*rest)->next_free;
    }
    while (*rest != NULL) {
        ferry_pool_item_t *item = *rest;
        *rest = item->next_free;
        return_to_chunk(pool, item);
        if (ferry_fine_ns() >= end_ns) {
            return false;
        }
    }
    pool->is_shrinking = false;
    return true;
}

void ferry_pools_trim(ucs_list_link_t *pools)
{
    int64_t end_ns = ferry_fine_ns() + TRIM_STEP_NS;
    ferry_pool_t *pool;
    ucs_list_for_each (pool, pools, in_pools) {
        if (pool->is_shrinking && !trim(pool, end_ns)) {
            return;
        }
    }
}

void ferry_pools_review(ucs_list_link_t *pools)
{
    ferry_pool_t *pool;
    ucs_list_for_each (pool, pools, in_pools) {
        pool->is_shrinking = !pool->has_grown;
        pool->has_grown = false;
    }
}
