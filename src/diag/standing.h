/* A rank's standing: what it waits for, as it tells the ranks that ask. */
#ifndef FERRY_DIAG_STANDING_H
#define FERRY_DIAG_STANDING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FERRY_MAX_NEEDS 8
#define FERRY_MAX_EDGES 64

typedef enum ferry_occasion {
    FERRY_DEADLOCK,
    FERRY_LONG_WAIT,
    FERRY_ASKED, /* by the user's signal */
    FERRY_OCCASIONS
} ferry_occasion_t;

typedef struct ferry_need {
    bool certain;
    char label[47];
} ferry_need_t;

typedef struct ferry_edge {
    uint32_t rank;
    uint32_t need;
    /* The wait that this rank was in when it answered us with nothing in flight; otherwise 0. */
    uint64_t seen_serial;
} ferry_edge_t;

typedef struct ferry_standing {
    uint64_t enquiry; /* which of the asker's this answers */
    uint64_t serial;  /* tells this wait from the rank's others; 0 if it is not blocked for sure */
    uint32_t seconds;
    bool waiting;
    bool blocked;                   /* it has got nowhere for a while (ferry_watch_is_blocked) */
    bool needs_any;                 /* it polls, and may be waiting for just one of its needs */
    bool finalizing;                /* it will never send or receive again */
    bool reported[FERRY_OCCASIONS]; /* by this rank or on its behalf */
    bool has_unsent;                /* for the rank that asked */
    uint32_t tickets_held;          /* likewise */
    uint32_t need_count;
    uint32_t edge_count;
    ferry_need_t needs[FERRY_MAX_NEEDS];
    char call[64];
    char text[1200];
    ferry_edge_t edges[FERRY_MAX_EDGES]; /* only edge_count of them travel */
} ferry_standing_t;

static inline size_t ferry_standing_size(const ferry_standing_t *standing)
{
    return offsetof(ferry_standing_t, edges) + standing->edge_count * sizeof(ferry_edge_t);
}

#endif
