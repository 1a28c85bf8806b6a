/* Shared memory for a window. A node has only so many segments, so small windows lie side by side
 * in one: a slab of equal slots, which the first rank of each window's node hands out. */
#ifndef FERRY_RMA_SLAB_H
#define FERRY_RMA_SLAB_H

#include <stdbool.h>

#include "rma/segment.h"

typedef struct ferry_slot_key {
    ferry_segment_key_t segment;
    uint64_t segment_size;
    uint64_t offset;
} ferry_slot_key_t;

typedef struct ferry_slab_slot {
    char *memory; /* NULL if there is none */
    size_t size;
    struct ferry_slab *slab;
} ferry_slab_slot_t;

/* Any thread may call these, outside the link's lock. The first two give zeroed memory aligned to a
 * page, or return false with errno set. */
bool ferry_slab_allocate(ferry_slab_slot_t *slot, size_t size, ferry_slot_key_t *key);
bool ferry_slab_attach(ferry_slab_slot_t *slot, size_t size, const ferry_slot_key_t *key);
/* The rank that allocated the slot may call this only once no other will touch it again. */
void ferry_slab_release(ferry_slab_slot_t *slot);

#endif
