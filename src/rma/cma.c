#include "rma/cma.h"

#include <errno.h>

#include "transport/cma.h"

#define STRETCH_BYTES 16384
#define BLOCKS_PER_CALL 256

typedef struct search {
    const ferry_target_t *target;
    ferry_known_regions_t *known;
    bool refused;
} search_t;

static bool is_dropped(const ferry_target_t *target)
{
    if (!atomic_load(&target->shared->is_dropped)) {
        return false;
    }
    errno = ESRCH;
    return true;
}

/* A system call is no barrier, and a flush has nothing more to do for the bytes that it moved. */
static void complete_at_target(void)
{
    atomic_thread_fence(memory_order_seq_cst);
}

bool ferry_cma_copy(const ferry_target_t *target, size_t offset, void *here, size_t length,
                    bool reads)
{
    struct iovec there = {(void *)(uintptr_t)(target->address + offset), length};
    bool copied =
        !is_dropped(target) && ferry_cma_copy_blocks(target->peer, here, &there, 1, reads);
    complete_at_target();
    return copied;
}

/* Between packed bytes here and the place there. */
static bool copy(const ferry_target_t *target, ferry_cursor_t *place, char *packed, size_t length,
                 bool reads)
{
    struct iovec blocks[BLOCKS_PER_CALL];
    while (length > 0) {
        size_t count = 0;
        size_t size = 0;
        for (; count < BLOCKS_PER_CALL && size < length; count++) {
            size_t block = FERRY_MIN(ferry_cursor_adjacent(place), length - size);
            uintptr_t start = target->address + ferry_cursor_next_run(place, block).start;
            blocks[count] = (struct iovec){(void *)start, block};
            size += block;
        }
        if (!ferry_cma_copy_blocks(target->peer, packed, blocks, count, reads)) {
            return false;
        }
        packed += size;
        length -= size;
    }
    return true;
}

/* Each of these returns the bytes that it has done, or 0. */
static size_t put_or_get(const ferry_target_t *target, ferry_remainder_t *remainder)
{
    bool reads = remainder->fetches;
    ferry_cursor_t *local = reads ? &remainder->results : &remainder->operands;
    size_t step = FERRY_MIN(ferry_cursor_adjacent(local), remainder->length);
    size_t staged = FERRY_MIN(remainder->length, (size_t)STRETCH_BYTES);
    if (step >= staged) {
        char *here = (char *)ferry_cursor_next_run(local, step).start;
        return copy(target, &remainder->place, here, step, reads) ? step : 0;
    }
    char stage[STRETCH_BYTES];
    if (!reads) {
        ferry_cursor_gather(local, stage, staged);
    }
    if (!copy(target, &remainder->place, stage, staged, reads)) {
        return 0;
    }
    if (reads) {
        ferry_cursor_scatter(local, stage, staged);
    }
    return staged;
}

static size_t accumulate(const ferry_target_t *target, ferry_remainder_t *remainder)
{
    ferry_update_t update = remainder->update;
    size_t step = FERRY_MIN(remainder->length, ferry_whole_elements(update, STRETCH_BYTES));
    char old[STRETCH_BYTES];
    char values[STRETCH_BYTES];
    char stage[STRETCH_BYTES];
    bool reads = remainder->fetches || update.op != FERRY_OP_REPLACE;
    ferry_cursor_t writer = remainder->place;
    if (reads && !copy(target, &remainder->place, values, step, true)) {
        return 0;
    }
    if (remainder->fetches) {
        memcpy(old, values, step);
    }
    if (update.op != FERRY_OP_NONE) {
        ferry_update_adjacent(
            update, values, ferry_update_operand(update, &remainder->operands, stage, step), step);
        bool changes = update.op != FERRY_OP_COMPARE_AND_SWAP || memcmp(old, values, step) != 0;
        if (changes && !copy(target, reads ? &writer : &remainder->place, values, step, false)) {
            return 0;
        }
    }
    /* Last, because the result may be the operand's variable. */
    if (remainder->fetches) {
        ferry_cursor_scatter(&remainder->results, old, step);
    }
    return step;
}

bool ferry_cma_step(const ferry_target_t *target, ferry_remainder_t *remainder)
{
    ferry_remainder_t after = *remainder;
    size_t done =
        is_dropped(target) ? 0 : (after.update.atomic ? accumulate : put_or_get)(target, &after);
    if (done == 0) {
        return false;
    }
    complete_at_target();
    after.length -= done;
    *remainder = after;
    return true;
}

static void forget_if_stale(const ferry_target_t *target, ferry_known_regions_t *known)
{
    uint64_t detachments = atomic_load(&target->shared->detachments);
    if (known->detachments != detachments) {
        known->detachments = detachments;
        ferry_regions_free(&known->regions);
    }
}

bool ferry_cma_is_known(const ferry_target_t *target, ferry_known_regions_t *known,
                        const ferry_layout_t *place)
{
    forget_if_stale(target, known);
    return ferry_regions_cover(&known->regions, place);
}

static const ferry_region_t *find_there(void *context, uintptr_t address)
{
    search_t *search = context;
    ferry_regions_t *known = &search->known->regions;
    const ferry_region_t *region = ferry_regions_find(known, address);
    uint64_t next = search->target->shared->regions;
    while (region == NULL && next != 0 && !search->refused) {
        ferry_region_node_t node;
        if (!ferry_cma_read(search->target->peer, &node, next, sizeof(node))) {
            search->refused = true;
        } else if (address - node.region.start >= node.region.size) {
            next = (uintptr_t)(address < node.region.start ? node.lower : node.higher);
        } else if (ferry_regions_add(known, node.region)) {
            region = ferry_regions_find(known, address);
        } else {
            ferry_out_of_memory("an attached region");
        }
    }
    return region;
}

ferry_cma_outcome_t ferry_cma_check(const ferry_target_t *target, ferry_known_regions_t *known,
                                    const ferry_layout_t *place)
{
    if (is_dropped(target)) {
        return FERRY_CMA_REFUSED;
    }
    search_t search = {target, known, false};
    forget_if_stale(target, known);
    return ferry_regions_cover_by(find_there, &search, place) ? FERRY_CMA_DONE
           : search.refused                                   ? FERRY_CMA_REFUSED
                                                              : FERRY_CMA_UNATTACHED;
}
