/* Operations on a local peer's own memory by cross-memory attach, with no help from it. */
#include <errno.h>

#include "rma/shm/cma.h"
#include "transport/cma.h"

#define CHUNK_BYTES 16384
#define BLOCKS_PER_CALL 256

typedef struct search {
    ferry_rma_cma_t *cma;
    bool refused;
} search_t;

static bool is_freed(const ferry_target_t *target)
{
    if (!atomic_load(&target->control->is_freed)) {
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

bool ferry_rma_cma_copy(const ferry_target_t *target, size_t offset, void *here, size_t length,
                        bool reads)
{
    struct iovec there = {(void *)(uintptr_t)(target->address + offset), length};
    bool copied = !is_freed(target) && ferry_cma_copy_blocks(target->peer, here, &there, 1, reads);
    complete_at_target();
    return copied;
}

/* Between packed bytes here and the memory there. Returns the bytes of the system calls that
 * succeeded. One that fails may have moved some more. */
static size_t copy(const ferry_target_t *target, ferry_cursor_t *remote, char *packed,
                   size_t length, bool reads)
{
    struct iovec blocks[BLOCKS_PER_CALL];
    size_t done = 0;
    while (done < length) {
        size_t count = 0;
        size_t end = done;
        for (; count < BLOCKS_PER_CALL && end < length; count++) {
            size_t block = FERRY_MIN(ferry_cursor_adjacent(remote), length - end);
            uintptr_t start = target->address + ferry_cursor_next_run(remote, block).start;
            blocks[count] = (struct iovec){(void *)start, block};
            end += block;
        }
        if (!ferry_cma_copy_blocks(target->peer, packed + done, blocks, count, reads)) {
            break;
        }
        done = end;
    }
    return done;
}

static ferry_cma_status_t put_or_get(const ferry_target_t *target, ferry_remainder_t *remainder)
{
    bool reads = remainder->fetches;
    ferry_cursor_t *local = reads ? &remainder->results : &remainder->operands;
    size_t adjacent = FERRY_MIN(ferry_cursor_adjacent(local), remainder->length);
    size_t step = FERRY_MAX(adjacent, FERRY_MIN(remainder->length, (size_t)CHUNK_BYTES));
    char stage[CHUNK_BYTES];
    char *here = step == adjacent ? (char *)ferry_cursor_next_run(local, step).start : stage;
    if (here == stage && !reads) {
        ferry_cursor_gather(local, stage, step);
    }
    if (copy(target, &remainder->remote, here, step, reads) < step) {
        return FERRY_CMA_REFUSED;
    }
    if (here == stage && reads) {
        ferry_cursor_scatter(local, stage, step);
    }
    remainder->length -= step;
    return FERRY_CMA_DONE;
}

/* The step will be done again by messages, so no element may keep its new value. A write that has
 * stopped at some page stops there again. */
static ferry_cma_status_t undo(const ferry_target_t *target, ferry_cursor_t remote, char *old,
                               size_t step, size_t written)
{
    int cause = errno;
    bool is_undone = copy(target, &remote, old, step, false) >= written;
    errno = cause;
    return is_undone ? FERRY_CMA_REFUSED : FERRY_CMA_TORN;
}

static ferry_cma_status_t accumulate(const ferry_target_t *target, ferry_remainder_t *remainder)
{
    ferry_update_t update = remainder->update;
    size_t step = FERRY_MIN(remainder->length, ferry_whole_elements(update, CHUNK_BYTES));
    char old[CHUNK_BYTES];
    char values[CHUNK_BYTES];
    char stage[CHUNK_BYTES];
    const ferry_cursor_t start = remainder->remote;
    /* Even for MPI_REPLACE, whose write may have to be undone. */
    if (copy(target, &remainder->remote, old, step, true) < step) {
        return FERRY_CMA_REFUSED;
    }
    memcpy(values, old, step);
    ferry_update_adjacent(update, values,
                          ferry_update_operand(update, &remainder->operands, stage, step), step);
    if (update.op != FERRY_OP_NONE &&
        (update.op != FERRY_OP_COMPARE_AND_SWAP || memcmp(old, values, step) != 0)) {
        remainder->remote = start;
        size_t written = copy(target, &remainder->remote, values, step, false);
        if (written < step) {
            return undo(target, start, old, step, written);
        }
    }
    /* Last, because the result may be the operand's variable. */
    if (remainder->fetches) {
        ferry_cursor_scatter(&remainder->results, old, step);
    }
    remainder->length -= step;
    return FERRY_CMA_DONE;
}

ferry_cma_status_t ferry_rma_cma_step(const ferry_target_t *target, ferry_remainder_t *remainder)
{
    if (is_freed(target)) {
        return FERRY_CMA_REFUSED;
    }
    ferry_remainder_t after = *remainder;
    ferry_cma_status_t status = (after.update.atomic ? accumulate : put_or_get)(target, &after);
    if (status == FERRY_CMA_DONE) {
        complete_at_target();
        *remainder = after;
    }
    return status;
}

static void forget_stale_regions(ferry_rma_cma_t *cma)
{
    uint64_t detach_count = atomic_load(&cma->target->control->detach_count);
    if (cma->detach_count != detach_count) {
        cma->detach_count = detach_count;
        ferry_regions_free(&cma->regions);
    }
}

bool ferry_rma_cma_knows_regions(ferry_rma_cma_t *cma, const ferry_layout_t *remote)
{
    forget_stale_regions(cma);
    return ferry_regions_cover(&cma->regions, remote);
}

static const ferry_region_t *find_there(void *context, uintptr_t address)
{
    search_t *search = context;
    ferry_rma_cma_t *cma = search->cma;
    const ferry_region_t *region = ferry_regions_find(&cma->regions, address);
    uint64_t next = cma->target->control->regions;
    while (region == NULL && next != 0 && !search->refused) {
        ferry_region_node_t node;
        if (!ferry_cma_read(cma->target->peer, &node, next, sizeof(node))) {
            search->refused = true;
        } else if (address - node.region.start >= node.region.size) {
            next = (uintptr_t)(address < node.region.start ? node.lower : node.higher);
        } else if (ferry_regions_add(&cma->regions, node.region)) {
            region = ferry_regions_find(&cma->regions, address);
        } else {
            ferry_out_of_memory("an attached region");
        }
    }
    return region;
}

ferry_cma_status_t ferry_rma_cma_read_regions(ferry_rma_cma_t *cma, const ferry_layout_t *remote)
{
    if (is_freed(cma->target)) {
        return FERRY_CMA_REFUSED;
    }
    search_t search = {cma, false};
    forget_stale_regions(cma);
    return ferry_regions_cover_by(find_there, &search, remote) ? FERRY_CMA_DONE
           : search.refused                                    ? FERRY_CMA_REFUSED
                                                               : FERRY_CMA_UNATTACHED;
}
