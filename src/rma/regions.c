#include "rma/regions.h"

#include <stdlib.h>

typedef ferry_region_node_t node_t;

/* A hash of a count is as good as a random number here. */
static uint64_t next_priority(ferry_regions_t *regions)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t hash = ++regions->additions * odd;
    hash = (hash ^ hash >> 32) * odd;
    return (hash ^ hash >> 29) * odd;
}

const ferry_region_t *ferry_regions_overlap(const ferry_regions_t *regions, uintptr_t start,
                                            size_t size)
{
    const node_t *node = size == 0 ? NULL : regions->root;
    while (node != NULL) {
        if (node->region.start > start + (size - 1)) {
            node = node->lower;
        } else if (node->region.start + node->region.size <= start) {
            node = node->higher;
        } else {
            return &node->region;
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
    node_t *added = malloc(sizeof(*added));
    if (added == NULL) {
        return false;
    }
    added->region = region;
    added->priority = next_priority(regions);
    node_t **link = region.size == 0 ? &regions->empty : &regions->root;
    while (*link != NULL && (*link)->priority > added->priority) {
        link = (*link)->region.start < region.start ? &(*link)->higher : &(*link)->lower;
    }

    /* The subtree that it displaces is split between its two sides. */
    node_t *rest = *link;
    node_t **lower = &added->lower;
    node_t **higher = &added->higher;
    while (rest != NULL) {
        if (rest->region.start < region.start) {
            *lower = rest;
            lower = &rest->higher;
            rest = rest->higher;
        } else {
            *higher = rest;
            higher = &rest->lower;
            rest = rest->lower;
        }
    }
    *lower = NULL;
    *higher = NULL;
    *link = added;
    return true;
}

/* The node's two sides are merged in its place. */
static bool take_out(node_t **link, ferry_region_t *removed)
{
    node_t *node = *link;
    if (node == NULL) {
        return false;
    }
    node_t *lower = node->lower;
    node_t *higher = node->higher;
    while (lower != NULL && higher != NULL) {
        if (lower->priority > higher->priority) {
            *link = lower;
            link = &lower->higher;
            lower = lower->higher;
        } else {
            *link = higher;
            link = &higher->lower;
            higher = higher->lower;
        }
    }
    *link = lower != NULL ? lower : higher;
    *removed = node->region;
    free(node);
    return true;
}

static node_t **link_to(node_t **link, uintptr_t start)
{
    while (*link != NULL && (*link)->region.start != start) {
        link = (*link)->region.start < start ? &(*link)->higher : &(*link)->lower;
    }
    return link;
}

bool ferry_regions_remove(ferry_regions_t *regions, uintptr_t start, ferry_region_t *removed)
{
    return take_out(link_to(&regions->empty, start), removed) ||
           take_out(link_to(&regions->root, start), removed);
}

bool ferry_regions_pop(ferry_regions_t *regions, ferry_region_t *removed)
{
    return take_out(&regions->empty, removed) || take_out(&regions->root, removed);
}

/* Regions that touch count as one. */
static bool cover_bytes(ferry_region_finder_t *find, void *context, uintptr_t start, size_t size)
{
    for (;;) {
        const ferry_region_t *region = find(context, start);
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

static bool cover_run(ferry_region_finder_t *find, void *context, const ferry_run_t *run)
{
    uintptr_t last = ferry_run_block(run, run->count - 1);
    uintptr_t lowest = run->stride < 0 ? last : run->start;
    uintptr_t highest = run->stride < 0 ? run->start : last;
    if (lowest <= highest && highest + run->block > highest &&
        cover_bytes(find, context, lowest, highest + run->block - lowest)) {
        return true;
    }
    for (size_t i = 0; i < run->count; i++) {
        if (!cover_bytes(find, context, ferry_run_block(run, i), run->block)) {
            return false;
        }
    }
    return true;
}

bool ferry_regions_cover_by(ferry_region_finder_t *find, void *context,
                            const ferry_layout_t *layout)
{
    ferry_cursor_t cursor = ferry_cursor(layout);
    for (size_t left = layout->size; left > 0;) {
        ferry_run_t run = ferry_cursor_next_run(&cursor, left);
        if (!cover_run(find, context, &run)) {
            return false;
        }
        left -= ferry_run_size(&run);
    }
    return true;
}

static const ferry_region_t *find_here(void *regions, uintptr_t address)
{
    return ferry_regions_find(regions, address);
}

bool ferry_regions_cover(const ferry_regions_t *regions, const ferry_layout_t *layout)
{
    return ferry_regions_cover_by(find_here, (void *)regions, layout);
}

void ferry_regions_free(ferry_regions_t *regions)
{
    ferry_region_t region;
    while (ferry_regions_pop(regions, &region)) {
    }
}
