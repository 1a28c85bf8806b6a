/* The memory attached to a dynamic window: disjoint regions, in a treap by address. */
#ifndef FERRY_RMA_REGIONS_H
#define FERRY_RMA_REGIONS_H

#include "datatype/layout.h"

typedef struct ferry_region {
    uintptr_t start;
    size_t size;   /* may be 0 */
    void *context; /* the caller's */
} ferry_region_t;

/* Local peers walk these too (rma/shm/cma_copy.c). */
typedef struct ferry_region_node {
    ferry_region_t region;
    uint64_t priority; /* random, and no lower than those below it */
    struct ferry_region_node *lower;
    struct ferry_region_node *higher;
} ferry_region_node_t;

/* Starts zeroed. */
typedef struct ferry_regions {
    ferry_region_node_t *root;
    ferry_region_node_t *empty; /* regions of size 0 have a tree of their own */
    uint64_t additions;
} ferry_regions_t;

/* An attached region that shares a byte with the given one, or NULL. */
const ferry_region_t *ferry_regions_overlap(const ferry_regions_t *regions, uintptr_t start,
                                            size_t size);
/* The region must overlap no other. False if out of memory. */
bool ferry_regions_add(ferry_regions_t *regions, ferry_region_t region);
/* Removes a region that starts there, an empty one for choice; false if there is none. */
bool ferry_regions_remove(ferry_regions_t *regions, uintptr_t start, ferry_region_t *removed);
/* Removes any one region; false if there is none. */
bool ferry_regions_pop(ferry_regions_t *regions, ferry_region_t *removed);
/* The region that holds the byte, or NULL. */
const ferry_region_t *ferry_regions_find(const ferry_regions_t *regions, uintptr_t address);
/* Whether every byte of the layout, though not its gaps, is in some region. */
bool ferry_regions_cover(const ferry_regions_t *regions, const ferry_layout_t *layout);
/* The same, for regions that only a function like ferry_regions_find can tell. */
typedef const ferry_region_t *ferry_region_finder_t(void *context, uintptr_t address);
bool ferry_regions_cover_by(ferry_region_finder_t *find, void *context,
                            const ferry_layout_t *layout);
void ferry_regions_free(ferry_regions_t *regions);

#endif
