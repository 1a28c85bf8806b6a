#include "rma/regions.h"

#include <stdlib.h>
#include <string.h>

#include "hints.h"

/* The number of regions that start at or before the address. */
static size_t count_up_to(const ferry_regions_t *regions, uintptr_t address)
{
    size_t low = 0;
    size_t high = regions->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (regions->sorted[middle].start <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const ferry_region_t *ferry_regions_overlap(const ferry_regions_t *regions, uintptr_t start,
                                            size_t size)
{
    for (size_t i = size == 0 ? 0 : count_up_to(regions, start + size - 1); i > 0; i--) {
        const ferry_region_t *region = &regions->sorted[i - 1];
        if (region->size > 0) {
            return region->start + region->size > start ? region : NULL;
        }
    }
    return NULL;
}

const ferry_region_t *ferry_regions_find(const ferry_regions_t *regions, uintptr_t address)
{
    return ferry_regions_overlap(regions, address, 1);
}

bool ferry_regions_add(ferry_regions_t *regions, ferry_region_t region)
{
    if (regions->count == regions->capacity) {
        size_t capacity = FERRY_MAX(2 * regions->capacity, (size_t)16);
        ferry_region_t *sorted = reallocarray(regions->sorted, capacity, sizeof(*sorted));
        if (sorted == NULL) {
            return false;
        }
        regions->sorted = sorted;
        regions->capacity = capacity;
    }
    /* Among regions of one address, the empty ones come last. */
    size_t at = count_up_to(regions, region.start);
    while (region.size > 0 && at > 0 && regions->sorted[at - 1].start == region.start) {
        at--;
    }
    memmove(&regions->sorted[at + 1], &regions->sorted[at], (regions->count - at) * sizeof(region));
    regions->sorted[at] = region;
    regions->count++;
    return true;
}

bool ferry_regions_remove(ferry_regions_t *regions, uintptr_t start, ferry_region_t *removed)
{
    size_t after = count_up_to(regions, start);
    if (after == 0 || regions->sorted[after - 1].start != start) {
        return false;
    }
    *removed = regions->sorted[after - 1];
    memmove(&regions->sorted[after - 1], &regions->sorted[after],
            (regions->count - after) * sizeof(*removed));
    regions->count--;
    return true;
}

/* Regions that touch count as one. */
static bool cover_bytes(const ferry_regions_t *regions, uintptr_t start, size_t size)
{
    for (;;) {
        const ferry_region_t *region = ferry_regions_find(regions, start);
        if (region == NULL) {
            return false;
        }
        size_t held = region->start + region->size - start;
        if (held >= size) {
            return true;
        }
        start += held;
        size -= held;
    }
}

static bool cover_run(const ferry_regions_t *regions, const ferry_run_t *run)
{
    uintptr_t last = ferry_run_block(run, run->count - 1);
    uintptr_t lowest = run->stride < 0 ? last : run->start;
    uintptr_t highest = run->stride < 0 ? run->start : last;
    if (lowest <= highest && highest + run->block > highest &&
        cover_bytes(regions, lowest, highest + run->block - lowest)) {
        return true;
    }
    for (size_t i = 0; i < run->count; i++) {
        if (!cover_bytes(regions, ferry_run_block(run, i), run->block)) {
            return false;
        }
    }
    return true;
}

bool ferry_regions_cover(const ferry_regions_t *regions, const ferry_layout_t *layout)
{
    ferry_cursor_t cursor = ferry_cursor(layout);
    for (size_t left = layout->size; left > 0;) {
        ferry_run_t run = ferry_cursor_next_run(&cursor, left);
        if (!cover_run(regions, &run)) {
            return false;
        }
        left -= ferry_run_size(&run);
    }
    return true;
}

void ferry_regions_free(ferry_regions_t *regions)
{
    free(regions->sorted);
    *regions = (ferry_regions_t){0};
}
