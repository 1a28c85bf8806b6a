/* What a receive asks for, and MPI's rule for whether a message answers it. */
#ifndef FERRY_MATCH_PATTERN_H
#define FERRY_MATCH_PATTERN_H

#include <stdbool.h>
#include <stdint.h>

#define FERRY_ANY_SOURCE (-1)
#define FERRY_ANY_TAG (-1)

/* A search walks this many entries before it builds an index. */
#define FERRY_MATCH_WALK 8

/* The kind of a pattern is the set of its wildcards. */
enum {
    FERRY_WILD_SOURCE = 1,
    FERRY_WILD_TAG = 2,
    FERRY_PATTERN_KINDS = 4
};

typedef struct ferry_pattern {
    int32_t source;
    int32_t tag;
} ferry_pattern_t;

static inline unsigned ferry_pattern_kind(ferry_pattern_t pattern)
{
    return (pattern.source == FERRY_ANY_SOURCE ? FERRY_WILD_SOURCE : 0) |
           (pattern.tag == FERRY_ANY_TAG ? FERRY_WILD_TAG : 0);
}

/* Negative tags belong to the host's collectives, which a wildcard must not steal. */
static inline bool ferry_pattern_matches(ferry_pattern_t pattern, ferry_pattern_t message)
{
    return (pattern.source == message.source || pattern.source == FERRY_ANY_SOURCE) &&
           (pattern.tag == message.tag || (pattern.tag == FERRY_ANY_TAG && message.tag >= 0));
}

static inline bool ferry_kind_can_match(unsigned kind, ferry_pattern_t message)
{
    return (kind & FERRY_WILD_TAG) == 0 || message.tag >= 0;
}

/* The one pattern of this kind that matches the message, if ferry_kind_can_match. */
static inline ferry_pattern_t ferry_pattern_of_kind(unsigned kind, ferry_pattern_t message)
{
    return (ferry_pattern_t){(kind & FERRY_WILD_SOURCE) ? FERRY_ANY_SOURCE : message.source,
                             (kind & FERRY_WILD_TAG) ? FERRY_ANY_TAG : message.tag};
}

#endif
