/* The memory attached to a dynamic window: disjoint regions, sorted by address. */
#ifndef FERRY_RMA_REGIONS_H
#define FERRY_RMA_REGIONS_H

#include "copy/layout.h"

typedef struct ferry_region {
    uintptr_t start;
    size_t size; /* may be 0 */
    void *note;  /* the caller's */
} ferry_region_t;

/* Starts zeroed. */
typedef struct ferry_regions {
    ferry_region_t *sorted;
    size_t count;
    size_t capacity;
} ferry_regions_t;

/* An attached region that shares a byte with the given one, or NULL. */
const ferry_region_t *ferry_regions_overlap(const ferry_regions_t *regions, uintptr_t start,
                                            size_t size);
/* The region must overlap no other. False if out of memory. */
bool ferry_regions_add(ferry_regions_t *regions, ferry_region_t region);
/* Removes a region that starts there, an empty one for choice; false if there is none. */
bool ferry_regions_remove(ferry_regions_t *regions, uintptr_t start, ferry_region_t *removed);
/* The region that holds the byte, or NULL. */
const ferry_region_t *ferry_regions_find(const ferry_regions_t *regions, uintptr_t address);
/* Whether every byte of the layout, though not its gaps, is in some region. */
bool ferry_regions_cover(const ferry_regions_t *regions, const ferry_layout_t *layout);
void ferry_regions_free(ferry_regions_t *regions);

#endif
