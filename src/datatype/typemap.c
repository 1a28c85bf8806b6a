#include "datatype/typemap.h"

#include <stdlib.h>

#include "hints.h"

/* A cursor finds each loop by a search from the top, which a shorter loop would not repay. */
#define MAX_UNROLLED_RUNS 32

/* NOLINTBEGIN(misc-no-recursion): as deep as the program nested the datatype */

ferry_typemap_t *ferry_typemap_new(void)
{
    ferry_typemap_t *map = malloc(sizeof(*map));
    if (map != NULL) {
        *map = (ferry_typemap_t){.references = 1};
    }
    return map;
}

void ferry_typemap_release(ferry_typemap_t *map)
{
    if (map == NULL || atomic_fetch_sub_explicit(&map->references, 1, memory_order_acq_rel) > 1) {
        return;
    }
    for (size_t i = 0; map->bodies != NULL && i < map->count; i++) {
        ferry_typemap_release(map->bodies[i]);
    }
    free(map->offsets);
    free(map->bodies);
    free(map->runs);
    free(map);
}

static bool make_room(ferry_typemap_t *map, bool is_nested)
{
    if (map->count < map->capacity && (map->bodies != NULL) == is_nested) {
        return true;
    }
    size_t capacity = FERRY_MAX(2 * map->capacity, (size_t)4);
    ferry_run_t *runs = reallocarray(map->runs, capacity, sizeof(*runs));
    if (runs == NULL) {
        return false;
    }
    map->runs = runs;
    if (is_nested) {
        ferry_typemap_t **bodies = reallocarray(map->bodies, capacity, sizeof(ferry_typemap_t *));
        if (bodies == NULL) {
            return false;
        }
        map->bodies = bodies;
    }
    map->capacity = capacity;
    return true;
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

/* For a type map that is nested or empty. The size of the block is known at the commit. */
static bool append_loop(ferry_typemap_t *map, ferry_typemap_t *body, size_t count, ptrdiff_t extent)
{
    if (body == NULL || !make_room(map, true)) {
        ferry_typemap_release(body);
        return false;
    }
    map->bodies[map->count] = body;
    map->runs[map->count++] = (ferry_run_t){.count = count, .stride = extent};
    return true;
}

bool ferry_typemap_add_run(ferry_typemap_t *map, ferry_run_t run)
{
    if (ferry_run_size(&run) == 0) {
        return true;
    }
    if (map->bodies != NULL) {
        /* The runs between two loops are the body of a loop of one turn. */
        return (map->runs[map->count - 1].count == 1 ||
                append_loop(map, ferry_typemap_new(), 1, 0)) &&
               ferry_typemap_add_run(map->bodies[map->count - 1], run);
    }
    run = ferry_run_simplified(run);
    if (map->count > 0 && join(&map->runs[map->count - 1], &run)) {
        return true;
    }
    if (!make_room(map, false)) {
        return false;
    }
    map->runs[map->count++] = run;
    return true;
}

static bool make_nested(ferry_typemap_t *map)
{
    if (map->bodies != NULL || map->count == 0) {
        return true;
    }
    ferry_typemap_t *flat = malloc(sizeof(*flat));
    if (flat != NULL) {
        *flat = *map;
        *map = (ferry_typemap_t){.references = 1};
    }
    return append_loop(map, flat, 1, 0);
}

static bool unroll(ferry_typemap_t *map, const ferry_typemap_t *body, size_t count,
                   ptrdiff_t extent)
{
    for (size_t turn = 0; turn < count; turn++) {
        for (size_t i = 0; i < body->count; i++) {
            ferry_run_t run = body->runs[i];
            run.start += turn * (uintptr_t)extent;
            if (!ferry_typemap_add_run(map, run)) {
                return false;
            }
        }
    }
    return true;
}

bool ferry_typemap_add_loop(ferry_typemap_t *map, ferry_typemap_t *body, size_t count,
                            ptrdiff_t extent)
{
    bool is_flat = body->bodies == NULL;
    bool added = false;
    if (count == 0 || body->count == 0) {
        added = true;
    } else if (is_flat && body->count == 1 && ferry_run_repeat(body->runs, count, extent)) {
        added = ferry_typemap_add_run(map, body->runs[0]);
    } else if (is_flat && count <= MAX_UNROLLED_RUNS / body->count) {
        added = unroll(map, body, count, extent);
    } else if (make_nested(map)) {
        return append_loop(map, body, count, extent);
    }
    ferry_typemap_release(body);
    return added;
}

bool ferry_typemap_commit(ferry_typemap_t *map)
{
    map->offsets = reallocarray(NULL, map->count + 1, sizeof(*map->offsets));
    if (map->offsets == NULL) {
        return false;
    }
    for (size_t i = 0; i < map->count; i++) {
        ferry_run_t *run = &map->runs[i];
        if (map->bodies == NULL) {
            map->unrolled_count++;
        } else if (ferry_typemap_commit(map->bodies[i])) {
            run->block = map->bodies[i]->size;
            map->unrolled_count += run->count * map->bodies[i]->unrolled_count;
        } else {
            return false;
        }
        map->offsets[i] = map->size;
        map->size += ferry_run_size(run);
    }
    return true;
}

/* NOLINTEND(misc-no-recursion) */
