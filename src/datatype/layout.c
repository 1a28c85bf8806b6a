#include "datatype/layout.h"

#include <string.h>

#include "datatype/stride.h"

#define STAGE_BYTES 8192
/* A run of more blocks is worth the call of a strided kernel. */
#define FEW_BLOCKS 2

void ferry_layout_init_typemap(ferry_layout_t *layout, uintptr_t base, ferry_typemap_t *map)
{
    if (map->count == 1 && map->bodies == NULL) {
        ferry_layout_init_run(layout, base, map->runs[0]);
        ferry_typemap_release(map);
        return;
    }
    *layout = (ferry_layout_t){.base = base,
                               .size = map->size,
                               .run_count = map->unrolled_count,
                               .runs = map->runs,
                               .typemap = map};
}

/* Leaves the remainder. A 64-bit division takes up to 90 cycles, and most calls need none. */
static size_t divide(size_t *value, size_t divisor)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no block, run or type map is empty */
    size_t quotient = *value < divisor ? 0 : *value / divisor;
    *value -= quotient * divisor;
    return quotient;
}

/* The run that holds the packed byte. Leaves the offset within it. */
static size_t find_run(const ferry_typemap_t *map, size_t *offset)
{
    size_t low = 0;
    for (size_t count = map->count; count > 1; count -= count / 2) {
        low += map->offsets[low + count / 2] <= *offset ? count / 2 : 0;
    }
    *offset -= map->offsets[low];
    return low;
}

/* A cursor keeps no stack of loops, so it comes here at the end of each. */
void ferry_cursor_seek(ferry_cursor_t *cursor, size_t offset)
{
    const ferry_layout_t *layout = cursor->layout;
    const ferry_typemap_t *map = layout->typemap;
    size_t rest = offset;
    size_t repeat = divide(&rest, map == NULL ? ferry_run_size(&layout->only) : map->size);
    cursor->base = layout->base + repeat * (uintptr_t)layout->extent;
    cursor->extent = layout->extent;
    cursor->repeats = 0;
    cursor->loop_end = 0;
    while (map != NULL && map->bodies != NULL) {
        size_t index = find_run(map, &rest);
        const ferry_run_t *loop = &map->runs[index];
        cursor->loop_end = offset - rest + ferry_run_size(loop);
        repeat = divide(&rest, loop->block);
        cursor->base += ferry_run_block(loop, repeat);
        cursor->extent = loop->stride;
        cursor->repeats = loop->count - repeat;
        map = map->bodies[index];
    }
    cursor->first = map == NULL ? &layout->only : map->runs;
    cursor->end = cursor->first + (map == NULL ? 1 : map->count);
    cursor->run = cursor->first + (map == NULL ? 0 : find_run(map, &rest));
    cursor->block = divide(&rest, cursor->run->block);
    cursor->byte = rest;
}

static FERRY_ALWAYS_INLINE void next_repeat(ferry_cursor_t *cursor)
{
    cursor->run = cursor->first;
    cursor->base += (uintptr_t)cursor->extent;
    if (FERRY_UNLIKELY(--cursor->repeats == 0)) {
        ferry_cursor_seek(cursor, cursor->loop_end);
    }
}

static FERRY_ALWAYS_INLINE ferry_run_t next_run(ferry_cursor_t *cursor, size_t limit)
{
    const ferry_run_t *run = cursor->run;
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
        if (++cursor->run == cursor->end) {
            next_repeat(cursor);
        }
    }
    return part;
}

ferry_run_t ferry_cursor_next_run(ferry_cursor_t *cursor, size_t limit)
{
    return next_run(cursor, limit);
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

static FERRY_ALWAYS_INLINE void move_strided(ferry_run_t run, char *packed, bool gathers)
{
    if (gathers) {
        ferry_stride_gather(packed, (char *)run.start, run.block, run.stride, run.count);
    } else {
        ferry_stride_scatter((char *)run.start, packed, run.block, run.stride, run.count);
    }
}

static FERRY_ALWAYS_INLINE void move_run(ferry_run_t run, char *packed, bool gathers)
{
    if (run.count > FEW_BLOCKS) {
        move_strided(run, packed, gathers);
        return;
    }
    do {
        char *block = (char *)run.start;
        move_block(gathers ? packed : block, gathers ? block : packed, run.block);
        run.start += (uintptr_t)run.stride;
        packed += run.block;
    } while (--run.count > 0);
}

/* The short cut for a loop around one run, such as a vector or the face of an array. It stops short
 * of the loop's last turn. */
static FERRY_ALWAYS_INLINE char *move_rows(ferry_cursor_t *cursor, char *packed, const char *end,
                                           bool gathers)
{
    ferry_run_t row = *cursor->run;
    for (; cursor->repeats != 1 && ferry_run_size(&row) <= (size_t)(end - packed);
         cursor->repeats--) {
        move_strided((ferry_run_t){cursor->base + row.start, row.block, row.count, row.stride},
                     packed, gathers);
        cursor->base += (uintptr_t)cursor->extent;
        packed += ferry_run_size(&row);
    }
    return packed;
}

/* From the start of a run, moves those that fit whole. Returns where the packed bytes go on. */
static FERRY_ALWAYS_INLINE char *move_whole_runs(ferry_cursor_t *cursor, char *packed,
                                                 const char *end, bool gathers)
{
    /* In a local, because a store of bytes might change the cursor, as far as the compiler knows.
     */
    const ferry_run_t *next = cursor->run;
    while (ferry_run_size(next) <= (size_t)(end - packed)) {
        ferry_run_t run = *next;
        run.start += cursor->base;
        move_run(run, packed, gathers);
        packed += ferry_run_size(&run);
        if (++next == cursor->end) {
            next_repeat(cursor);
            next = cursor->run;
        }
    }
    cursor->run = next;
    return packed;
}

static FERRY_ALWAYS_INLINE void move(ferry_cursor_t *cursor, char *packed, size_t length,
                                     bool gathers)
{
    if (length == 0) {
        return;
    }
    for (const char *end = packed + length; packed < end;) {
        if (cursor->block == 0 && cursor->byte == 0) {
            if (cursor->end - cursor->first == 1 && cursor->run->count > 1) {
                packed = move_rows(cursor, packed, end, gathers);
            }
            packed = move_whole_runs(cursor, packed, end, gathers);
        }
        if (packed < end) {
            ferry_run_t run = next_run(cursor, (size_t)(end - packed));
            move_run(run, packed, gathers);
            packed += ferry_run_size(&run);
        }
    }
}

void ferry_cursor_gather(ferry_cursor_t *cursor, void *packed, size_t length)
{
    move(cursor, packed, length, true);
}

void ferry_cursor_scatter(ferry_cursor_t *cursor, const void *packed, size_t length)
{
    move(cursor, (char *)packed, length, false);
}

/* Between whole, flat layouts that share their list of runs. */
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
        length == from->size && !ferry_layout_is_nested(from)) {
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
