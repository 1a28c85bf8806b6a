#include "match/unexpected.h"

void ferry_unexpected_init(ferry_unexpected_queue_t *queue)
{
    *queue = (ferry_unexpected_queue_t){0};
    ucs_list_head_init(&queue->order);
}

void ferry_unexpected_cleanup(ferry_unexpected_queue_t *queue)
{
    for (unsigned kind = 0; kind < FERRY_PATTERN_KINDS; kind++) {
        ferry_index_cleanup(&queue->index[kind]);
    }
}

static ferry_unexpected_t *entry_at(ucs_list_link_t *link)
{
    return ucs_container_of(link, ferry_unexpected_t, order);
}

static bool is_indexed(const ferry_unexpected_t *entry, unsigned kind)
{
    return (entry->indexed_kinds & (1U << kind)) != 0;
}

/* The indexed entries are always the oldest ones. False when out of memory. */
static bool index_newcomers(ferry_unexpected_queue_t *queue, unsigned kind)
{
    ucs_list_link_t *link =
        is_indexed(entry_at(queue->order.next), kind) ? queue->order.prev : &queue->order;
    while (link != &queue->order && !is_indexed(entry_at(link), kind)) {
        link = link->prev;
    }
    for (link = link->next; link != &queue->order; link = link->next) {
        ferry_unexpected_t *entry = entry_at(link);
        if (ferry_kind_can_match(kind, entry->envelope) &&
            !ferry_index_append(&queue->index[kind], ferry_pattern_of_kind(kind, entry->envelope),
                                &entry->same_pattern[kind])) {
            return false;
        }
        entry->indexed_kinds |= 1U << kind;
    }
    return true;
}

ferry_unexpected_t *ferry_unexpected_search(ferry_unexpected_queue_t *queue,
                                            ferry_pattern_t pattern)
{
    unsigned kind = ferry_pattern_kind(pattern);
    size_t walk = is_indexed(entry_at(queue->order.next), kind) ? 0 : FERRY_MATCH_WALK;
    size_t walked = 0;
    for (ucs_list_link_t *link = queue->order.next; link != &queue->order; link = link->next) {
        /* Without memory for the index the walk goes on: slow, but right. */
        if (walked++ == walk && index_newcomers(queue, kind)) {
            ucs_hlist_link_t *first = ferry_index_first(&queue->index[kind], pattern);
            return first == NULL ? NULL
                                 : ucs_container_of(first - kind, ferry_unexpected_t, same_pattern);
        }
        if (ferry_pattern_matches(pattern, entry_at(link)->envelope)) {
            return entry_at(link);
        }
    }
    return NULL;
}

void ferry_unexpected_unindex(ferry_unexpected_queue_t *queue, ferry_unexpected_t *entry)
{
    for (unsigned kind = 0; kind < FERRY_PATTERN_KINDS; kind++) {
        if (is_indexed(entry, kind) && ferry_kind_can_match(kind, entry->envelope)) {
            ferry_index_remove(&queue->index[kind], ferry_pattern_of_kind(kind, entry->envelope),
                               &entry->same_pattern[kind]);
        }
    }
}
