#include "ompi/datatype/layout.h"

#include <opal/datatype/opal_datatype_internal.h>

#include "core/log.h"
#include "ompi/common/worker.h"

static ferry_run_t run_of(const ddt_elem_desc_t *blocks)
{
    /* The table is the host's, and has 25 entries in 4.1.1 and 29 in 5.0.11. */
    if (FERRY_UNLIKELY(blocks->common.type >= OPAL_DATATYPE_MAX_PREDEFINED)) {
        ferry_fatal(
            "a datatype has elements of type %u, which the headers of this build do not know. "
            "Rebuild ferry with the source of this very Open MPI.",
            blocks->common.type);
    }
    return (ferry_run_t){(uintptr_t)blocks->disp,
                         blocks->blocklen * opal_datatype_basicDatatypes[blocks->common.type]->size,
                         blocks->count, blocks->extent};
}

/* A committed type is a list of records. A loop's record is followed by its body and an end mark.
 * NOLINTNEXTLINE(misc-no-recursion): as deep as the program nested the type */
static ferry_typemap_t *read_records(const dt_elem_desc_t *record, size_t count)
{
    ferry_typemap_t *map = ferry_typemap_new();
    bool added = map != NULL;
    for (const dt_elem_desc_t *end = record + count; added && record < end; record++) {
        if (record->elem.common.type == OPAL_DATATYPE_LOOP) {
            const ddt_loop_desc_t *loop = &record->loop;
            ferry_typemap_t *body = read_records(record + 1, loop->items - 1);
            added = body != NULL && ferry_typemap_add_loop(map, body, loop->loops, loop->extent);
            record += loop->items;
        } else {
            added = ferry_typemap_add_run(map, run_of(&record->elem));
        }
    }
    if (!added) {
        ferry_typemap_release(map);
        return NULL;
    }
    return map;
}

static void destruct_cached(opal_object_t *object)
{
    ferry_typemap_release((ferry_typemap_t *)(uintptr_t)((ompi_datatype_t *)object)->pml_data);
    object->obj_class = OBJ_CLASS(ompi_datatype_t);
    opal_obj_run_destructors(object);
}

/* The datatype's pml_data holds a reference to the type map. The host tells no PML when a datatype
 * is destroyed, so it gets a class whose destructor releases that. An attribute would take the
 * host's locks under ours, and in 5.0 its key would not outlast the session. */
static void cache(ompi_datatype_t *datatype, ferry_typemap_t *map)
{
    static opal_destruct_t destructors[] = {destruct_cached, NULL};
    static opal_class_t cached_class = {.cls_name = "ompi_datatype_t",
                                        .cls_destruct_array = destructors};
    /* If threads race here, the first one's type map stays. */
    uint64_t none = 0;
    if (__atomic_compare_exchange_n(&datatype->pml_data, &none, (uintptr_t)map, false,
                                    __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
        ferry_typemap_retain(map);
        __atomic_store_n(&datatype->super.super.obj_class, &cached_class, __ATOMIC_RELAXED);
    }
}

/* Returns a reference, or NULL if out of memory. */
static ferry_typemap_t *typemap_of(const ompi_datatype_t *datatype)
{
    ferry_typemap_t *map =
        (ferry_typemap_t *)(uintptr_t)__atomic_load_n(&datatype->pml_data, __ATOMIC_ACQUIRE);
    if (FERRY_LIKELY(map != NULL)) {
        return ferry_typemap_retain(map);
    }
    map = read_records(datatype->super.opt_desc.desc, datatype->super.opt_desc.used);
    if (map == NULL || !ferry_typemap_commit(map)) {
        ferry_typemap_release(map);
        return NULL;
    }
    /* The host's own types are of another class, and most are never destroyed. */
    if (!ompi_datatype_is_predefined(datatype)) {
        cache((ompi_datatype_t *)datatype, map);
    }
    return map;
}

/* A type of one run, as any vector is, needs no type map. */
bool ferry_host_lay_out(ferry_layout_t *layout, size_t count, const ompi_datatype_t *datatype)
{
    const opal_datatype_t *type = &datatype->super;
    if (type->flags & OPAL_DATATYPE_FLAG_CONTIGUOUS) {
        ferry_layout_init_run(layout, layout->base,
                              (ferry_run_t){(uintptr_t)type->true_lb, type->size, 1, 0});
    } else if (type->opt_desc.used == 1) {
        ferry_layout_init_run(layout, layout->base,
                              ferry_run_simplified(run_of(&type->opt_desc.desc->elem)));
    } else {
        ferry_typemap_t *map = typemap_of(datatype);
        if (map == NULL) {
            return false;
        }
        ferry_layout_init_typemap(layout, layout->base, map);
    }
    ferry_layout_repeat(layout, count, type->ub - type->lb);
    return true;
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
        return ferry_device_at(&ferry_ompi_worker, (void *)first);
    }
    if (address != MPI_BOTTOM) {
        return ferry_device_of_span(&ferry_ompi_worker, first,
                                    (uintptr_t)address + (uintptr_t)type->true_ub - 1);
    }
    ferry_layout_t layout = {0};
    if (!ferry_host_lay_out(&layout, count, datatype)) {
        ferry_out_of_memory("the blocks of a datatype");
    }
    const ferry_gpu_t *device = ferry_device_of_blocks(&ferry_ompi_worker, &layout);
    ferry_layout_free(&layout);
    return device;
}
