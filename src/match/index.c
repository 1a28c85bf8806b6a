#include "match/index.h"

#include <ucs/datastruct/khash.h>

/* Neighbouring tags fall in neighbouring buckets, which suits the cache; multiplying the high
 * bits spreads out sources, and tags that step by a power of two. */
static inline khint32_t hash_pattern(ferry_pattern_t key)
{
    uint64_t high = ((uint64_t)(uint32_t)key.source << 32) | ((uint32_t)key.tag >> 3);
    return (khint32_t)((high * UINT64_C(0x9e3779b97f4a7c15)) >> 40) + ((uint32_t)key.tag & 7) +
           (uint32_t)key.source * 0x85ebca6bU;
}

static inline bool same_pattern(ferry_pattern_t a, ferry_pattern_t b)
{
    return a.source == b.source && a.tag == b.tag;
}

/* NOLINTNEXTLINE: libucs's code */
KHASH_INIT(queues, ferry_pattern_t, ucs_hlist_head_t, 1, hash_pattern, same_pattern)

bool ferry_index_append(ferry_index_t *index, ferry_pattern_t key, ucs_hlist_link_t *link)
{
    if (index->table == NULL) {
        index->table = kh_init(queues);
        if (index->table == NULL) {
            return false;
        }
        /* Bursts repeat. Without the memory, the table grows as it must. */
        (void)kh_resize(queues, index->table, index->last_used / 3 * 4);
    }
    bool was_empty = kh_size(index->table) == 0;
    int added;
    khiter_t at = kh_put(queues, index->table, key, &added);
    if (added < 0) {
        return false;
    }
    ucs_hlist_head_t *queue = &kh_value(index->table, at);
    if (was_empty || added > 0) {
        ucs_hlist_head_init(queue);
    }
    ucs_hlist_add_tail(queue, link);
    return true;
}

void ferry_index_remove(ferry_index_t *index, ferry_pattern_t key, ucs_hlist_link_t *link)
{
    khiter_t at = kh_get(queues, index->table, key);
    ucs_hlist_del(&kh_value(index->table, at), link);
    if (ucs_hlist_is_empty(&kh_value(index->table, at))) {
        kh_del(queues, index->table, at);
        if (kh_size(index->table) == 0) {
            index->last_used = index->table->n_occupied;
            ferry_index_cleanup(index);
        }
    }
}

ucs_hlist_link_t *ferry_index_first(const ferry_index_t *index, ferry_pattern_t key)
{
    if (index->table == NULL) {
        return NULL;
    }
    khiter_t at = kh_get(queues, index->table, key);
    return at == kh_end(index->table) ? NULL : kh_value(index->table, at).ptr;
}

void ferry_index_cleanup(ferry_index_t *index)
{
    kh_destroy(queues, index->table);
    index->table = NULL;
}
