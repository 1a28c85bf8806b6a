/* A hash table from a pattern to a first-in, first-out queue. A zeroed index is empty. */
#ifndef FERRY_MATCH_INDEX_H
#define FERRY_MATCH_INDEX_H

#include <ucs/datastruct/hlist.h>

#include "match/pattern.h"

typedef struct ferry_index {
    struct kh_queues_s *table;
    uint32_t last_used; /* buckets, when the table last became empty and was freed */
} ferry_index_t;

/* False when out of memory. */
bool ferry_index_append(ferry_index_t *index, ferry_pattern_t key, ucs_hlist_link_t *link);
void ferry_index_remove(ferry_index_t *index, ferry_pattern_t key, ucs_hlist_link_t *link);
ucs_hlist_link_t *ferry_index_first(const ferry_index_t *index, ferry_pattern_t key);
void ferry_index_cleanup(ferry_index_t *index);

#endif
