/* The shm back end, for this rank and the others of its node. They map each other's control blocks,
 * so locks and posts need no help from the target. Nor does the data:
 *
 *   a mapped target   (this rank; a window from MPI_Win_allocate or MPI_Win_allocate_shared) takes
 *                     loads and stores, inline where it can (direct.h);
 *   any other         takes active messages while it answers, and else cross-memory attach (cma.h).
 *
 * The ranks of a node share one slot of a slab (slab.h):
 *
 *   | control block of each rank | padding to a page | memory of each rank, if they allocate it |
 *
 * A control block ends in three rows, each with a word for every rank of the node: its calls of
 * MPI_Win_post that named the owner, and twice how far the owner has got with its fragments.
 *
 *   | ferry_control_t | lock states | posts | padding | applied | padding | copy of applied | */
#ifndef FERRY_RMA_SHM_SHM_H
#define FERRY_RMA_SHM_SHM_H

#include "rma/shm/slab.h"
#include "rma/window.h"

/* It must come first in the host's list, because it gives a window its memory. It needs am. */
extern const ferry_backend_t ferry_rma_shm_backend;
/* What that gives a target that is not mapped. */
extern const ferry_backend_t ferry_rma_cma_backend;

typedef struct ferry_rma_shm {
    ferry_slabs_t slabs;
    uint64_t pid_namespace; /* 0 if unknown */
    atomic_bool reported_no_sharing;
    bool reported_no_cma;
    size_t log_bytes;     /* cma.h, over all targets */
    ucs_list_link_t logs; /* of ferry_rma_cma_t; one may stay when its log is empty again */
} ferry_rma_shm_t;

typedef struct ferry_shm_window {
    /* Offsets in a control block */
    size_t posts;
    size_t applied;
    size_t applied_copy;
    size_t control_size;

    ferry_slab_slot_t slot;
    size_t private_size; /* of the window's memory, if we mapped it for ourselves alone */
} ferry_shm_window_t;

static inline ferry_rma_shm_t *ferry_rma_shm(const ferry_rma_t *rma)
{
    return rma->contexts[ferry_backend_index(rma, &ferry_rma_shm_backend)];
}

static inline ferry_shm_window_t *ferry_shm_window(const ferry_window_t *window)
{
    return window->contexts[ferry_backend_index(window->rma, &ferry_rma_shm_backend)];
}

static inline _Atomic uint32_t *ferry_posts_word(const ferry_window_t *window,
                                                 ferry_control_t *control, int local_rank)
{
    return (_Atomic uint32_t *)((char *)control + ferry_shm_window(window)->posts) + local_rank;
}

static inline size_t ferry_round_up(size_t size, size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

/* memory.c. Any failure has been explained, and is every rank's. */
int ferry_shm_window_create(ferry_window_t *window, const ferry_rank_info_t *infos);
void ferry_shm_window_release(ferry_window_t *window, bool keep_mapped);

#endif
