/* Messages that wait for a receive.
 *
 * They stand in one list in the order of arrival. A search that goes far down it indexes them for
 * its own kind of pattern, so a program pays only for the wildcards that it uses. */
#ifndef FERRY_MATCH_UNEXPECTED_H
#define FERRY_MATCH_UNEXPECTED_H

#include <stddef.h>

#include "export.h"
#include "hints.h"
#include "match/index.h"

typedef struct ferry_unexpected {
    ucs_list_link_t order;
    ferry_pattern_t envelope;
    unsigned indexed_kinds; /* a bit for each kind whose index has been past this entry */
    ucs_hlist_link_t same_pattern[FERRY_PATTERN_KINDS];
} ferry_unexpected_t;

typedef struct ferry_unexpected_queue {
    ucs_list_link_t order;
    ferry_index_t index[FERRY_PATTERN_KINDS];
} ferry_unexpected_queue_t;

void ferry_unexpected_init(ferry_unexpected_queue_t *queue);
void ferry_unexpected_cleanup(ferry_unexpected_queue_t *queue);
FERRY_INTERNAL ferry_unexpected_t *ferry_unexpected_search(ferry_unexpected_queue_t *queue,
                                                           ferry_pattern_t pattern);
FERRY_INTERNAL void ferry_unexpected_unindex(ferry_unexpected_queue_t *queue,
                                             ferry_unexpected_t *entry);

static inline void ferry_unexpected_append(ferry_unexpected_queue_t *queue,
                                           ferry_unexpected_t *entry)
{
    entry->indexed_kinds = 0;
    ucs_list_add_tail(&queue->order, &entry->order);
}

static inline void ferry_unexpected_remove(ferry_unexpected_queue_t *queue,
                                           ferry_unexpected_t *entry)
{
    ucs_list_del(&entry->order);
    if (FERRY_UNLIKELY(entry->indexed_kinds != 0)) {
        ferry_unexpected_unindex(queue, entry);
    }
}

/* The oldest message that matches, or NULL. */
static inline ferry_unexpected_t *ferry_unexpected_find(ferry_unexpected_queue_t *queue,
                                                        ferry_pattern_t pattern)
{
    if (ucs_list_is_empty(&queue->order)) {
        return NULL;
    }
    ferry_unexpected_t *oldest = ucs_list_head(&queue->order, ferry_unexpected_t, order);
    if (ferry_pattern_matches(pattern, oldest->envelope)) {
        return oldest;
    }
    return ferry_unexpected_search(queue, pattern);
}

#endif
