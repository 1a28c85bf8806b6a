#include "diag/deadlock.h"

static bool cannot_help(const ferry_suspect_t *helper, const ferry_edge_t *edge)
{
    return helper != NULL && helper->stuck_on != FERRY_NOT_STUCK &&
           helper->standing->serial == edge->seen_serial;
}

static bool is_hopeless(ferry_suspect_t *const *by_rank, const ferry_suspect_t *suspect,
                        uint32_t need)
{
    const ferry_standing_t *standing = suspect->standing;
    bool has_ranks = false;
    for (uint32_t i = 0; i < standing->edge_count; i++) {
        const ferry_edge_t *edge = &standing->edges[i];
        if (edge->need == need) {
            if (!cannot_help(by_rank[edge->rank], edge)) {
                return false;
            }
            has_ranks = true;
        }
    }
    return has_ranks && standing->needs[need].certain;
}

static int hopeless_need(ferry_suspect_t *const *by_rank, const ferry_suspect_t *suspect)
{
    if (suspect->standing->finalizing) {
        return 0;
    }
    for (uint32_t need = 0; need < suspect->standing->need_count; need++) {
        if (is_hopeless(by_rank, suspect, need)) {
            return (int)need;
        }
    }
    return FERRY_NOT_STUCK;
}

/* Start from everyone who is blocked, and let go of those whom someone outside could help. */
void ferry_find_deadlocked(ferry_suspect_t *const *by_rank, ferry_suspect_t *const *suspects,
                           size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const ferry_standing_t *standing = suspects[i]->standing;
        suspects[i]->stuck_on = standing != NULL && standing->serial != 0 ? 0 : FERRY_NOT_STUCK;
    }
    for (bool changed = true; changed;) {
        changed = false;
        /* Backwards, because suspects come in the order in which they wait for each other. */
        for (size_t i = count; i-- > 0;) {
            if (suspects[i]->stuck_on != FERRY_NOT_STUCK) {
                suspects[i]->stuck_on = hopeless_need(by_rank, suspects[i]);
                changed = changed || suspects[i]->stuck_on == FERRY_NOT_STUCK;
            }
        }
    }
}
