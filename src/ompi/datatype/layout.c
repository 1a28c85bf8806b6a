#include "ompi/datatype/layout.h"

#include <opal/datatype/opal_datatype_internal.h>
#include <stdlib.h>

#include "link/say.h"

/* The host has joined what it could of a list this long, and a second try would only cost. */
#define MANY_RECORDS 256

static ferry_run_t run_of(const ddt_elem_desc_t *blocks, uintptr_t shift)
{
    return (ferry_run_t){shift + (uintptr_t)blocks->disp,
                         blocks->blocklen * opal_datatype_basicDatatypes[blocks->common.type]->size,
                         blocks->count, blocks->extent};
}

/* A committed type is a list of records. A loop's record is followed by its body and an end mark.
 * NOLINTNEXTLINE(misc-no-recursion): as deep as the program nested the type */
static bool append_records(ferry_layout_t *layout, const dt_elem_desc_t *record, size_t count,
                           uintptr_t shift)
{
    for (const dt_elem_desc_t *end = record + count; record < end; record++) {
        if (record->elem.common.type == OPAL_DATATYPE_LOOP) {
            const ddt_loop_desc_t *loop = &record->loop;
            for (size_t i = 0; i < loop->loops; i++) {
                if (!append_records(layout, record + 1, loop->items - 1,
                                    shift + i * (uintptr_t)loop->extent)) {
                    return false;
                }
            }
            record += loop->items;
            continue;
        }
        ferry_run_t run = run_of(&record->elem, shift);
        if (ferry_run_size(&run) > 0 && !ferry_layout_append(layout, run)) {
            return false;
        }
    }
    return true;
}

/* One run for each record, up to the first that is a loop or empty. Returns how many it took. */
static size_t copy_records(ferry_layout_t *layout, const dt_elem_desc_t *records, size_t count)
{
    ferry_run_t *runs = count < MANY_RECORDS ? NULL : reallocarray(NULL, count, sizeof(*runs));
    size_t taken = 0;
    size_t size = 0;
    for (; runs != NULL && taken < count && records[taken].elem.common.type != OPAL_DATATYPE_LOOP;
         taken++) {
        ferry_run_t run = ferry_run_simplified(run_of(&records[taken].elem, 0));
        if (ferry_run_size(&run) == 0) {
            break;
        }
        runs[taken] = run;
        size += ferry_run_size(&run);
    }
    if (taken < MANY_RECORDS) {
        free(runs);
        return 0;
    }
    *layout = (ferry_layout_t){
        .base = layout->base, .size = size, .run_count = taken, .runs = runs, .capacity = count};
    return taken;
}

static bool append_type(ferry_layout_t *layout, const opal_datatype_t *type)
{
    size_t taken = copy_records(layout, type->opt_desc.desc, type->opt_desc.used);
    return append_records(layout, type->opt_desc.desc + taken, type->opt_desc.used - taken, 0);
}

bool ferry_host_lay_out(ferry_layout_t *layout, size_t count, const ompi_datatype_t *datatype)
{
    const opal_datatype_t *type = &datatype->super;
    layout->size = 0;
    bool appended =
        (type->flags & OPAL_DATATYPE_FLAG_CONTIGUOUS)
            ? ferry_layout_append(layout, (ferry_run_t){(uintptr_t)type->true_lb, type->size, 1, 0})
            : append_type(layout, type);
    if (appended) {
        ferry_layout_repeat(layout, count, type->ub - type->lb);
    }
    return appended;
}

/* Only a type that is built of addresses may lawfully join separate allocations. */
const ferry_gpu_t *ferry_host_device_of(const void *address, size_t count,
                                        const ompi_datatype_t *datatype)
{
    const opal_datatype_t *type = &datatype->super;
    if (count == 0 || type->size == 0) {
        return NULL;
    }
    uintptr_t first = (uintptr_t)ferry_host_first_byte(address, datatype);
    if (ferry_host_is_contiguous(count, datatype)) {
        return ferry_device_at((void *)first);
    }
    if (address != MPI_BOTTOM) {
        return ferry_device_of_span(first, (uintptr_t)address + (uintptr_t)type->true_ub - 1);
    }
    ferry_layout_t layout = {0};
    if (!ferry_host_lay_out(&layout, count, datatype)) {
        ferry_out_of_memory("the blocks of a datatype");
    }
    const ferry_gpu_t *device = ferry_device_of_blocks(&layout);
    ferry_layout_free(&layout);
    return device;
}
