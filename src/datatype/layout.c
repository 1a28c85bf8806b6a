#include "datatype/layout.h"

#include <stdlib.h>

#include "datatype/buffer.h"
#include "hints.h"

#define STAGE_BYTES 8192
/* A run of more blocks is worth the call of a strided kernel. */
#define FEW_BLOCKS 8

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
    run = ferry_run_simplified(run);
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
        *only = ferry_run_simplified((ferry_run_t){only->start, only->block, count, extent});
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

void ferry_cursor_skip(ferry_cursor_t *cursor, size_t length)
{
    while (length > 0) {
        ferry_run_t run = ferry_cursor_next_run(cursor, length);
        length -= ferry_run_size(&run);
    }
}

/* A memmove with no branch among the commonest sizes, which an irregular type mixes at random. */
static FERRY_ALWAYS_INLINE void move_block(char *to, const char *from, size_t size)
{
    uint64_t words[4];
    if (FERRY_LIKELY(size >= sizeof(*words) && size <= sizeof(words))) {
        size_t last = size - sizeof(*words);
        size_t second = FERRY_MIN(sizeof(*words), last);
        size_t third = last - second;
        memcpy(&words[0], from, sizeof(*words));
        memcpy(&words[1], from + second, sizeof(*words));
        memcpy(&words[2], from + third, sizeof(*words));
        memcpy(&words[3], from + last, sizeof(*words));
        memcpy(to, &words[0], sizeof(*words));
        memcpy(to + second, &words[1], sizeof(*words));
        memcpy(to + third, &words[2], sizeof(*words));
        memcpy(to + last, &words[3], sizeof(*words));
    } else if (size == sizeof(uint32_t)) {
        memmove(to, from, sizeof(uint32_t));
    } else {
        memmove(to, from, size);
    }
}

/* Moves whole runs of few blocks, from the start of one, and returns their size. It stops short of
 * the list's last run, which leaves the step to the next repeat to ferry_cursor_next_run. */
static FERRY_ALWAYS_INLINE size_t move_short_runs(ferry_cursor_t *cursor, char *packed,
                                                  size_t length, bool gathers)
{
    const ferry_layout_t *layout = cursor->layout;
    if (layout->runs == NULL || cursor->block != 0 || cursor->byte != 0) {
        return 0;
    }
    const ferry_run_t *run = &layout->runs[cursor->run];
    const ferry_run_t *last = &layout->runs[layout->run_count - 1];
    uintptr_t base = cursor->base;
    size_t done = 0;
    for (; run < last && run->count <= FEW_BLOCKS && ferry_run_size(run) <= length - done; run++) {
        ferry_run_t blocks = *run;
        for (size_t i = 0; i < blocks.count; i++, done += blocks.block) {
            char *block = (char *)(base + ferry_run_block(&blocks, i));
            move_block(gathers ? packed + done : block, gathers ? block : packed + done,
                       blocks.block);
        }
    }
    cursor->run = (size_t)(run - layout->runs);
    return done;
}

void ferry_cursor_gather(ferry_cursor_t *cursor, void *packed, size_t length)
{
    size_t done = 0;
    while (done < length &&
           (done += move_short_runs(cursor, (char *)packed + done, length - done, true)) < length) {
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
    size_t done = 0;
    while (done < length && (done += move_short_runs(cursor, (char *)packed + done, length - done,
                                                     false)) < length) {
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

/* Between whole layouts that share their list of runs. */
static void copy_alike(const ferry_layout_t *to, const ferry_layout_t *from)
{
    uintptr_t distance = to->base - from->base;
    uintptr_t base = from->base;
    const ferry_run_t *end = from->runs + from->run_count;
    for (size_t left = from->size; left > 0; base += (uintptr_t)from->extent) {
        for (const ferry_run_t *run = from->runs; run < end; run++) {
            ferry_run_t blocks = *run;
            for (size_t i = 0; i < blocks.count; i++) {
                uintptr_t block = base + ferry_run_block(&blocks, i);
                move_block((char *)(block + distance), (const char *)block, blocks.block);
            }
            left -= ferry_run_size(&blocks);
        }
    }
}

void ferry_layout_copy(const ferry_layout_t *to, const ferry_layout_t *from, size_t length)
{
    if (to->runs != NULL && to->runs == from->runs && to->extent == from->extent &&
        length == from->size) {
        copy_alike(to, from);
        return;
    }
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
