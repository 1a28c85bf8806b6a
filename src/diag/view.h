/* A job's status as people read it: like ranks in groups, and the likely culprit first. Both
 * ferry-status and stall reports print this. Its strings are safe for a terminal. */
#ifndef FERRY_DIAG_VIEW_H
#define FERRY_DIAG_VIEW_H

#include <stdio.h>

#include "diag/status.h"
#include "select/text.h"

typedef struct ferry_ranks {
    const char *text; /* "0-1,3" */
    uint32_t count;
} ferry_ranks_t;

typedef struct ferry_rank_group {
    ferry_ranks_t ranks;
    ferry_ranks_t waits_for; /* those outside the group, if there are any */
    unsigned state;
    const char *call;     /* while it computes, the last; "" if unknown */
    const char *location; /* "" if unknown */
    const ferry_rank_status_t *example;
    const char *host; /* the example's */
    ferry_names_t details;

    /* For the order and the wording */
    const ferry_call_status_t *record;
    uint32_t least_seconds;
    uint32_t most_seconds;
    bool is_awaited;
    bool is_stuck;
    bool waits_within;
    unsigned awaited_states; /* a bit for each */
    unsigned place;
} ferry_rank_group_t;

typedef struct ferry_view {
    ferry_rank_group_t *groups;
    size_t count;
    const char *mismatch; /* a sentence on ranks in different collectives, or NULL */
    bool is_stuck;        /* some ranks seem to wait in vain */
} ferry_view_t;

typedef ferry_label_t ferry_locate_t(const ferry_call_site_t *site);

/* The status must be complete, and last as long as the view. */
ferry_view_t ferry_view_of(ferry_arena_t *arena, const ferry_job_status_t *status,
                           ferry_locate_t *locate);
/* At most a screen. Each line starts with `margin` and ends with a newline. */
void ferry_view_print(FILE *out, const ferry_view_t *view, const char *margin);
/* "ranks 0-1,3", cut short if it is long. */
ferry_label_t ferry_ranks_label(ferry_ranks_t ranks);

#endif
