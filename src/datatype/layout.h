/* Where the bytes of a buffer lie: one run or a type map, repeated, at an address. A layout may
 * outlive the datatype that it came from. A cursor walks it in the order of its packed bytes, and
 * packs, unpacks or reduces (reduce.h) as it goes:
 *
 *     ferry_cursor_t cursor = ferry_cursor(&layout);
 *     ferry_cursor_gather(&cursor, fragment, length);
 *
 * No cursor function may be asked for more bytes than remain. A cursor may be copied. */
#ifndef FERRY_DATATYPE_LAYOUT_H
#define FERRY_DATATYPE_LAYOUT_H

#include "datatype/typemap.h"
#include "hints.h"

typedef struct ferry_layout {
    uintptr_t base;           /* added to every run's start */
    size_t size;              /* packed, with all repeats */
    size_t run_count;         /* in one repeat, with its loops unrolled */
    ptrdiff_t extent;         /* from one repeat to the next */
    const ferry_run_t *runs;  /* NULL if `only` suffices. The type map's, or else borrowed */
    ferry_typemap_t *typemap; /* a reference, or NULL */
    ferry_run_t only;
} ferry_layout_t;

typedef struct ferry_cursor {
    const ferry_layout_t *layout;

    /* The innermost loop: a list of runs, repeated. */
    const ferry_run_t *first;
    const ferry_run_t *end;
    ptrdiff_t extent;
    size_t repeats;  /* left, with this one. The outermost loop starts at 0, and so never ends */
    size_t loop_end; /* in the packed bytes */

    uintptr_t base; /* of this repeat */
    const ferry_run_t *run;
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

/* Takes over a reference to a committed type map that is not empty. */
FERRY_INTERNAL void ferry_layout_init_typemap(ferry_layout_t *layout, uintptr_t base,
                                              ferry_typemap_t *map);

/* Once, after an init. The caller has checked that the size cannot overflow. */
static inline void ferry_layout_repeat(ferry_layout_t *layout, size_t count, ptrdiff_t extent)
{
    layout->size *= count;
    layout->extent = extent;
    if (layout->runs == NULL) {
        ferry_run_repeat(&layout->only, count, extent);
    }
}

/* Both are to be freed. */
static inline void ferry_layout_dup(ferry_layout_t *copy, const ferry_layout_t *layout)
{
    *copy = *layout;
    if (layout->typemap != NULL) {
        ferry_typemap_retain(layout->typemap);
    }
}

/* Reads only `typemap`, so setting that to NULL makes a layout that needs no freeing. */
static inline void ferry_layout_free(ferry_layout_t *layout)
{
    if (layout->typemap != NULL) {
        ferry_typemap_release(layout->typemap);
        layout->typemap = NULL;
    }
}

static inline bool ferry_layout_is_contiguous(const ferry_layout_t *layout)
{
    return layout->runs == NULL && layout->only.block == layout->size;
}

static inline bool ferry_layout_is_nested(const ferry_layout_t *layout)
{
    return layout->typemap != NULL && layout->typemap->bodies != NULL;
}

/* Moves to any offset in the packed bytes. Not for an empty layout, nor one with borrowed runs. */
FERRY_INTERNAL void ferry_cursor_seek(ferry_cursor_t *cursor, size_t offset);

static inline void ferry_cursor_init(ferry_cursor_t *cursor, const ferry_layout_t *layout)
{
    cursor->layout = layout;
    if (FERRY_UNLIKELY(ferry_layout_is_nested(layout))) {
        ferry_cursor_seek(cursor, 0);
        return;
    }
    cursor->first = layout->runs == NULL ? &layout->only : layout->runs;
    cursor->end = cursor->first + layout->run_count;
    cursor->extent = layout->extent;
    cursor->repeats = 0;
    cursor->loop_end = 0;
    cursor->base = layout->base;
    cursor->run = cursor->first;
    cursor->block = 0;
    cursor->byte = 0;
}

static inline ferry_cursor_t ferry_cursor(const ferry_layout_t *layout)
{
    ferry_cursor_t cursor;
    ferry_cursor_init(&cursor, layout);
    return cursor;
}

/* Steps over as much of one run as `limit` allows, and at least a byte. */
FERRY_INTERNAL ferry_run_t ferry_cursor_next_run(ferry_cursor_t *cursor, size_t limit);
FERRY_INTERNAL void ferry_cursor_skip(ferry_cursor_t *cursor, size_t length);

/* The number of adjacent bytes ahead. */
static inline size_t ferry_cursor_adjacent(const ferry_cursor_t *cursor)
{
    return cursor->run->block - cursor->byte;
}

/* Steps over `length` bytes and returns their address if they are adjacent; else does nothing. */
static inline bool ferry_cursor_take_adjacent(ferry_cursor_t *cursor, size_t length,
                                              uintptr_t *address)
{
    if (ferry_cursor_adjacent(cursor) < length) {
        return false;
    }
    *address = ferry_cursor_next_run(cursor, length).start;
    return true;
}

/* None of these writes to a gap, or reads outside the span of a run. */
FERRY_INTERNAL void ferry_cursor_gather(ferry_cursor_t *cursor, void *packed, size_t length);
FERRY_INTERNAL void ferry_cursor_scatter(ferry_cursor_t *cursor, const void *packed, size_t length);
FERRY_INTERNAL void ferry_layout_copy(const ferry_layout_t *to, const ferry_layout_t *from,
                                      size_t length);

#endif
