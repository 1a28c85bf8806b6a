/* The counters of pt2pt as users see them, in MPI_T variables and in the summary. */
#ifndef FERRY_DIAG_COUNTERS_H
#define FERRY_DIAG_COUNTERS_H

#include "pt2pt/pt2pt.h"

/* The traffic of one kind of endpoint or one protocol. */
typedef struct ferry_traffic_view {
    const char *name;
    const char *description;
    unsigned protocols; /* a bit for each */
    unsigned ep_kinds;
} ferry_traffic_view_t;

#define FERRY_TRAFFIC_VIEWS 5

extern FERRY_INTERNAL const ferry_traffic_view_t ferry_traffic_views[FERRY_TRAFFIC_VIEWS];
static const ferry_traffic_view_t ferry_all_traffic = {.protocols = ~0U, .ep_kinds = ~0U};

static inline void ferry_traffic_add(ferry_traffic_t *total, const ferry_traffic_t *part)
{
    total->messages += part->messages;
    total->bytes += part->bytes;
}

FERRY_INTERNAL ferry_traffic_t ferry_traffic_in(const ferry_sent_t *sent,
                                                const ferry_traffic_view_t *view);
/* To all peers. Without the lock it may miss what is being sent. */
FERRY_INTERNAL ferry_sent_t ferry_sent_total(const ferry_worker_t *worker);
void ferry_sent_merge(ferry_sent_t *total, const ferry_sent_t *part);
/* Sums, but takes the larger of two peaks. */
void ferry_counters_merge(ferry_counters_t *total, const ferry_counters_t *part);

#endif
