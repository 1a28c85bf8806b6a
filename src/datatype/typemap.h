/* Where the bytes of one instance of a datatype lie: MPI's type map, compressed and without the
 * types. A run is a number of equal blocks at a fixed stride, and a flat type map is a list of
 * runs.
 *
 * A long loop is not unrolled, so the size of a type map follows that of the host's description and
 * not that of the data. In a nested type map every run is a loop: its blocks are instances of
 * another type map, the loop's body. */
#ifndef FERRY_DATATYPE_TYPEMAP_H
#define FERRY_DATATYPE_TYPEMAP_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "export.h"

/* Addresses are integers, because they may be relative to MPI_BOTTOM, or be another process's. */
typedef struct ferry_run {
    uintptr_t start;
    size_t block; /* never 0 */
    size_t count; /* never 0 */
    ptrdiff_t stride;
} ferry_run_t;

typedef struct ferry_typemap ferry_typemap_t;
struct ferry_typemap {
    atomic_size_t references;
    size_t count; /* of runs */
    size_t capacity;
    ferry_run_t *runs;
    ferry_typemap_t **bodies; /* of each run; NULL if flat */

    /* Set by ferry_typemap_commit. */
    size_t size;           /* packed */
    size_t unrolled_count; /* of runs, if it were flat */
    size_t *offsets;       /* of each run, in the packed bytes */
};

static inline size_t ferry_run_size(const ferry_run_t *run)
{
    return run->block * run->count;
}

static inline uintptr_t ferry_run_block(const ferry_run_t *run, size_t index)
{
    return run->start + index * (uintptr_t)run->stride;
}

/* Blocks that touch become one. */
static inline ferry_run_t ferry_run_simplified(ferry_run_t run)
{
    if (run.stride == (ptrdiff_t)run.block) {
        run.block *= run.count;
        run.count = 1;
    }
    return run;
}

/* Makes the run cover `count` copies of itself, `extent` apart. False if one run cannot. */
static inline bool ferry_run_repeat(ferry_run_t *run, size_t count, ptrdiff_t extent)
{
    if (run->count == 1) {
        *run = ferry_run_simplified((ferry_run_t){run->start, run->block, count, extent});
    } else if (count == 1 || run->count * (uintptr_t)run->stride == (uintptr_t)extent) {
        run->count *= count;
    } else {
        return false;
    }
    return true;
}

/* These return NULL or false if out of memory. The type map can then only be released. */
FERRY_INTERNAL ferry_typemap_t *ferry_typemap_new(void);
/* Ignores a run that is empty. */
FERRY_INTERNAL bool ferry_typemap_add_run(ferry_typemap_t *map, ferry_run_t run);
/* Takes over the body, which is not committed, even if it fails. */
FERRY_INTERNAL bool ferry_typemap_add_loop(ferry_typemap_t *map, ferry_typemap_t *body,
                                           size_t count, ptrdiff_t extent);
/* Afterwards the type map does not change, and threads may share it. */
FERRY_INTERNAL bool ferry_typemap_commit(ferry_typemap_t *map);

static inline ferry_typemap_t *ferry_typemap_retain(ferry_typemap_t *map)
{
    atomic_fetch_add_explicit(&map->references, 1, memory_order_relaxed);
    return map;
}

/* Accepts NULL. */
FERRY_INTERNAL void ferry_typemap_release(ferry_typemap_t *map);

#endif
