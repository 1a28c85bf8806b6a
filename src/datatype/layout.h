/* Where the bytes of a buffer lie. A layout owes nothing to the datatype that it came from, so it
 * may outlive it, and any part of it can be sent to another process.
 *
 * A run is a number of equal blocks at a fixed stride. A layout is a list of runs, repeated. A
 * cursor walks a layout in the order of its packed bytes. Addresses are integers here, because
 * they may be relative to MPI_BOTTOM, or belong to another process. */
#ifndef FERRY_DATATYPE_LAYOUT_H
#define FERRY_DATATYPE_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ferry_run {
    uintptr_t start;
    size_t block; /* never 0 */
    size_t count; /* never 0 */
    ptrdiff_t stride;
} ferry_run_t;

typedef struct ferry_layout {
    uintptr_t base; /* added to every run's start */
    size_t size;    /* packed, with all repeats */
    size_t run_count;
    ptrdiff_t extent;  /* from one repeat to the next */
    ferry_run_t *runs; /* NULL while `only` suffices */
    size_t capacity;   /* of `runs`; 0 if the layout does not own them */
    ferry_run_t only;
} ferry_layout_t;

typedef struct ferry_cursor {
    const ferry_layout_t *layout;
    uintptr_t base; /* of this repeat */
    size_t run;
    size_t block;
    size_t byte;
} ferry_cursor_t;

static inline void ferry_layout_init_run(ferry_layout_t *layout, uintptr_t base, ferry_run_t run)
{
    *layout =
        (ferry_layout_t){.base = base, .size = run.block * run.count, .run_count = 1, .only = run};
}

static inline void ferry_layout_init(ferry_layout_t *layout, uintptr_t address, size_t size)
{
    ferry_layout_init_run(layout, address, (ferry_run_t){.block = size, .count = 1});
}

static inline bool ferry_layout_is_contiguous(const ferry_layout_t *layout)
{
    return layout->runs == NULL && layout->only.block == layout->size;
}

/* For a layout that starts zeroed. Joins the run to the last where it can; false if out of memory.
 */
bool ferry_layout_append(ferry_layout_t *layout, ferry_run_t run);
/* After the last append. The caller has checked that the size cannot overflow. */
void ferry_layout_repeat(ferry_layout_t *layout, size_t count, ptrdiff_t extent);
void ferry_layout_free(ferry_layout_t *layout);

static inline ferry_cursor_t ferry_cursor(const ferry_layout_t *layout)
{
    return (ferry_cursor_t){.layout = layout, .base = layout->base};
}

static inline size_t ferry_run_size(const ferry_run_t *run)
{
    return run->block * run->count;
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

static inline uintptr_t ferry_run_block(const ferry_run_t *run, size_t index)
{
    return run->start + index * (uintptr_t)run->stride;
}

/* Steps over as much of one run as `limit` allows, and at least a byte. No cursor function may be
 * asked for more bytes than remain. */
ferry_run_t ferry_cursor_next_run(ferry_cursor_t *cursor, size_t limit);
/* Steps over `length` bytes and returns their address if they are adjacent; else does nothing. */
bool ferry_cursor_take_adjacent(ferry_cursor_t *cursor, size_t length, uintptr_t *address);
/* The number of adjacent bytes ahead. */
size_t ferry_cursor_adjacent(const ferry_cursor_t *cursor);
void ferry_cursor_skip(ferry_cursor_t *cursor, size_t length);

void ferry_cursor_gather(ferry_cursor_t *cursor, void *packed, size_t length);
void ferry_cursor_scatter(ferry_cursor_t *cursor, const void *packed, size_t length);
void ferry_layout_copy(const ferry_layout_t *to, const ferry_layout_t *from, size_t length);

#endif
