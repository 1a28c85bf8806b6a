#include "match/posted.h"

void ferry_posted_init(ferry_posted_queue_t *queue)
{
    *queue = (ferry_posted_queue_t){0};
    ucs_list_head_init(&queue->order);
}

void ferry_posted_cleanup(ferry_posted_queue_t *queue)
{
    for (unsigned kind = 0; kind < FERRY_PATTERN_KINDS; kind++) {
        ferry_index_cleanup(&queue->index[kind]);
    }
}

static ferry_posted_t *entry_at(ucs_list_link_t *link)
{
    return ucs_container_of(link, ferry_posted_t, order);
}

/* The indexed entries are always the oldest ones. False when out of memory. */
static bool index_newcomers(ferry_posted_queue_t *queue)
{
    ucs_list_link_t *link =
        entry_at(queue->order.next)->age_rank == 0 ? &queue->order : queue->order.prev;
    while (link != &queue->order && entry_at(link)->age_rank == 0) {
        link = link->prev;
    }
    for (link = link->next; link != &queue->order; link = link->next) {
        ferry_posted_t *entry = entry_at(link);
        if (!ferry_index_append(&queue->index[ferry_pattern_kind(entry->pattern)], entry->pattern,
                                &entry->same_pattern)) {
            return false;
        }
        entry->age_rank = ++queue->last_age_rank;
    }
    return true;
}

static ferry_posted_t *look_up(ferry_posted_queue_t *queue, ferry_pattern_t message)
{
    ferry_posted_t *oldest = NULL;
    for (unsigned kind = 0; kind < FERRY_PATTERN_KINDS; kind++) {
        if (!ferry_kind_can_match(kind, message)) {
            continue;
        }
        ucs_hlist_link_t *first =
            ferry_index_first(&queue->index[kind], ferry_pattern_of_kind(kind, message));
        if (first != NULL) {
            ferry_posted_t *entry = ucs_container_of(first, ferry_posted_t, same_pattern);
            if (oldest == NULL || entry->age_rank < oldest->age_rank) {
                oldest = entry;
            }
        }
    }
    return oldest;
}

ferry_posted_t *ferry_posted_search(ferry_posted_queue_t *queue, ferry_pattern_t message)
{
    size_t walk = entry_at(queue->order.next)->age_rank == 0 ? FERRY_MATCH_WALK : 0;
    size_t walked = 0;
    for (ucs_list_link_t *link = queue->order.next; link != &queue->order; link = link->next) {
        /* Without memory for the index the walk goes on: slow, but right. */
        if (walked++ == walk && index_newcomers(queue)) {
            return look_up(queue, message);
        }
        if (ferry_pattern_matches(entry_at(link)->pattern, message)) {
            return entry_at(link);
        }
    }
    return NULL;
}
