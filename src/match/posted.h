/* Receives that wait for a message.
 *
 * They stand in one list in the order of posting, and most messages match at its head. Only a
 * search that goes further indexes them, each once, by its own pattern. A message then looks up
 * the four patterns that could match it and takes the oldest. */
#ifndef FERRY_MATCH_POSTED_H
#define FERRY_MATCH_POSTED_H

#include <stddef.h>

#include "hints.h"
#include "match/index.h"

typedef struct ferry_posted {
    ucs_list_link_t order;
    ferry_pattern_t pattern;
    uint64_t age_rank; /* 0 until indexed; then lower is older */
    ucs_hlist_link_t same_pattern;
} ferry_posted_t;

typedef struct ferry_posted_queue {
    ucs_list_link_t order;
    uint64_t last_age_rank;
    ferry_index_t index[FERRY_PATTERN_KINDS];
} ferry_posted_queue_t;

void ferry_posted_init(ferry_posted_queue_t *queue);
void ferry_posted_cleanup(ferry_posted_queue_t *queue);
ferry_posted_t *ferry_posted_search(ferry_posted_queue_t *queue, ferry_pattern_t message);

static inline void ferry_posted_append(ferry_posted_queue_t *queue, ferry_posted_t *entry)
{
    entry->age_rank = 0;
    ucs_list_add_tail(&queue->order, &entry->order);
}

static inline void ferry_posted_remove(ferry_posted_queue_t *queue, ferry_posted_t *entry)
{
    ucs_list_del(&entry->order);
    if (FERRY_UNLIKELY(entry->age_rank != 0)) {
        ferry_index_remove(&queue->index[ferry_pattern_kind(entry->pattern)], entry->pattern,
                           &entry->same_pattern);
    }
}

/* The oldest receive that matches, or NULL. */
static inline ferry_posted_t *ferry_posted_find(ferry_posted_queue_t *queue,
                                                ferry_pattern_t message)
{
    if (ucs_list_is_empty(&queue->order)) {
        return NULL;
    }
    ferry_posted_t *oldest = ucs_list_head(&queue->order, ferry_posted_t, order);
    if (FERRY_LIKELY(ferry_pattern_matches(oldest->pattern, message))) {
        return oldest;
    }
    return ferry_posted_search(queue, message);
}

#endif
