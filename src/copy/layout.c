#include "copy/layout.h"

#include <stdlib.h>

#include "copy/buffer.h"
#include "hints.h"

#define STAGE_BYTES 8192

static ferry_run_t simplified(ferry_run_t run)
{
    if (run.count == 1 || run.stride == (ptrdiff_t)run.block) {
        return (ferry_run_t){.start = run.start, .block = ferry_run_size(&run), .count = 1};
    }
    return run;
}

static bool join(ferry_run_t *last, const ferry_run_t *run)
{
    if (last->count == 1 && run->count == 1 && last->start + last->block == run->start) {
        last->block += run->block;
        return true;
    }
    ptrdiff_t stride = last->count == 1 ? (ptrdiff_t)(run->start - last->start) : last->stride;
    if (last->block != run->block || (run->count > 1 && run->stride != stride) ||
        last->start + last->count * (uintptr_t)stride != run->start) {
        return false;
    }
    last->stride = stride;
    last->count += run->count;
    return true;
}

static bool grow(ferry_layout_t *layout)
{
    size_t capacity = FERRY_MAX(2 * layout->capacity, (size_t)16);
    ferry_run_t *runs = reallocarray(layout->runs, capacity, sizeof(*runs));
    if (runs == NULL) {
        return false;
    }
    if (layout->runs == NULL) {
        runs[0] = layout->only;
    }
    layout->runs = runs;
    layout->capacity = capacity;
    return true;
}

bool ferry_layout_append(ferry_layout_t *layout, ferry_run_t run)
{
    run = simplified(run);
    layout->size += ferry_run_size(&run);
    if (layout->run_count == 0) {
        layout->only = run;
        layout->run_count = 1;
        return true;
    }
    if (join(layout->runs == NULL ? &layout->only : &layout->runs[layout->run_count - 1], &run)) {
        return true;
    }
    if ((layout->runs == NULL || layout->run_count == layout->capacity) && !grow(layout)) {
        return false;
    }
    layout->runs[layout->run_count++] = run;
    return true;
}

void ferry_layout_repeat(ferry_layout_t *layout, size_t count, ptrdiff_t extent)
{
    layout->size *= count;
    layout->extent = extent;
    ferry_run_t *only = &layout->only;
    if (layout->runs != NULL) {
        return;
    }
    if (only->count == 1) {
        *only = simplified((ferry_run_t){only->start, only->block, count, extent});
    } else if (only->count * (uintptr_t)only->stride == (uintptr_t)extent) {
        only->count *= count;
    }
}

void ferry_layout_free(ferry_layout_t *layout)
{
    if (layout->capacity > 0) {
        free(layout->runs);
        layout->runs = NULL;
        layout->capacity = 0;
    }
}

static const ferry_run_t *current_run(const ferry_cursor_t *cursor)
{
    return cursor->layout->runs == NULL ? &cursor->layout->only
                                        : &cursor->layout->runs[cursor->run];
}

ferry_run_t ferry_cursor_next_run(ferry_cursor_t *cursor, size_t limit)
{
    const ferry_run_t *run = current_run(cursor);
    ferry_run_t part = {cursor->base + ferry_run_block(run, cursor->block) + cursor->byte,
                        run->block - cursor->byte, 1, run->stride};
    if (part.block > limit) {
        part.block = limit;
        cursor->byte += limit;
        return part;
    }
    if (cursor->byte == 0) {
        part.count = run->count - cursor->block;
        if (ferry_run_size(&part) > limit) {
            part.count = limit / part.block;
        }
    }
    cursor->byte = 0;
    cursor->block += part.count;
    if (cursor->block == run->count) {
        cursor->block = 0;
        if (++cursor->run == cursor->layout->run_count) {
            cursor->run = 0;
            cursor->base += (uintptr_t)cursor->layout->extent;
        }
    }
    return part;
}

size_t ferry_cursor_adjacent(const ferry_cursor_t *cursor)
{
    return current_run(cursor)->block - cursor->byte;
}

bool ferry_cursor_take_adjacent(ferry_cursor_t *cursor, size_t length, uintptr_t *address)
{
    if (ferry_cursor_adjacent(cursor) < length) {
        return false;
    }
    *address = ferry_cursor_next_run(cursor, length).start;
    return true;
}

void ferry_cursor_gather(ferry_cursor_t *cursor, void *packed, size_t length)
{
    for (size_t done = 0; done < length;) {
        ferry_run_t run = ferry_cursor_next_run(cursor, length - done);
        if (run.count == 1) {
            ferry_copy((char *)packed + done, (void *)run.start, run.block);
        } else {
            ferry_stride_pack(&(ferry_stride_t){run.block, run.count, run.stride, 0},
                              (void *)run.start, 0, (char *)packed + done, ferry_run_size(&run));
        }
        done += ferry_run_size(&run);
    }
}

void ferry_cursor_scatter(ferry_cursor_t *cursor, const void *packed, size_t length)
{
    for (size_t done = 0; done < length;) {
        ferry_run_t run = ferry_cursor_next_run(cursor, length - done);
        if (run.count == 1) {
            memmove((void *)run.start, (const char *)packed + done, run.block);
        } else {
            ferry_stride_unpack(&(ferry_stride_t){run.block, run.count, run.stride, 0},
                                (void *)run.start, 0, (const char *)packed + done,
                                ferry_run_size(&run));
        }
        done += ferry_run_size(&run);
    }
}

void ferry_layout_copy(const ferry_layout_t *to, const ferry_layout_t *from, size_t length)
{
    ferry_cursor_t writer = ferry_cursor(to);
    ferry_cursor_t reader = ferry_cursor(from);
    while (length > 0) {
        /* Short blocks on both sides go through a buffer, so that each side keeps its kernel. */
        size_t readable = FERRY_MIN(ferry_cursor_adjacent(&reader), length);
        size_t writable = FERRY_MIN(ferry_cursor_adjacent(&writer), length);
        size_t step = FERRY_MAX(readable, writable);
        if (step < FERRY_MIN(length, (size_t)STAGE_BYTES / 16)) {
            char stage[STAGE_BYTES];
            step = FERRY_MIN(length, sizeof(stage));
            ferry_cursor_gather(&reader, stage, step);
            ferry_cursor_scatter(&writer, stage, step);
        } else if (readable >= writable) {
            ferry_cursor_scatter(&writer, (void *)ferry_cursor_next_run(&reader, step).start, step);
        } else {
            ferry_cursor_gather(&reader, (void *)ferry_cursor_next_run(&writer, step).start, step);
        }
        length -= step;
    }
}
