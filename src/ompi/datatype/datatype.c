#include "ompi/datatype/datatype.h"

#include <opal/datatype/opal_datatype_internal.h>

#include "ompi/datatype/stand_in.h"

static size_t run_convertor(ferry_host_packer_t *packer, void *packed, size_t length)
{
    struct iovec piece = {packed, length};
    uint32_t pieces = 1;
    size_t done = length;
    opal_convertor_pack(&packer->convertor, &piece, &pieces, &done);
    return done;
}

static size_t take_spill(ferry_host_packer_t *packer, char *packed, size_t length)
{
    size_t taken = FERRY_MIN(length, packer->spill_end - packer->spill_start);
    memcpy(packed, packer->spill + packer->spill_start, taken);
    packer->spill_start += taken;
    return taken;
}

static void pack(ferry_packer_t *self, void *packed, size_t length)
{
    ferry_host_packer_t *packer = (ferry_host_packer_t *)self;
    size_t done = take_spill(packer, packed, length);
    while (done < length) {
        size_t direct = run_convertor(packer, (char *)packed + done, length - done);
        done += direct;
        if (direct == 0) {
            packer->spill_start = 0;
            packer->spill_end = run_convertor(packer, packer->spill, sizeof(packer->spill));
            done += take_spill(packer, (char *)packed + done, length - done);
        }
    }
}

static void unpack(ferry_packer_t *self, const void *packed, size_t length)
{
    struct iovec piece = {(void *)packed, length};
    uint32_t pieces = 1;
    opal_convertor_unpack(&((ferry_host_packer_t *)self)->convertor, &piece, &pieces, &length);
}

static void finish(ferry_packer_t *self)
{
    OBJ_DESTRUCT(&((ferry_host_packer_t *)self)->convertor);
}

/* Committing a type reduces a regular one to a single record, or a loop around one. Reading that
 * takes a few nanoseconds, so nothing is cached on the type, and nothing can leak with it. */
static bool find_stride(const opal_datatype_t *type, size_t count, ferry_stride_t *stride,
                        ptrdiff_t *start)
{
    ptrdiff_t extent = type->ub - type->lb;
    if (type->flags & OPAL_DATATYPE_FLAG_CONTIGUOUS) {
        *stride = (ferry_stride_t){type->size, count, extent, 0};
        *start = type->true_lb;
        return true;
    }

    const dt_elem_desc_t *record = type->opt_desc.desc;
    size_t rows = count;
    ptrdiff_t row_stride = extent;
    if (type->opt_desc.used == 3 && record->loop.common.type == OPAL_DATATYPE_LOOP &&
        (count == 1 || extent == record->loop.extent * (ptrdiff_t)record->loop.loops)) {
        rows *= record->loop.loops;
        row_stride = record->loop.extent;
        record++;
    } else if (type->opt_desc.used != 1) {
        return false;
    }
    const ddt_elem_desc_t *blocks = &record->elem;
    size_t block_size = blocks->blocklen * opal_datatype_basicDatatypes[blocks->common.type]->size;
    if (block_size * blocks->count * rows != type->size * count) {
        return false;
    }
    if (blocks->count == 1) {
        *stride = (ferry_stride_t){block_size, rows, row_stride, 0};
    } else if (row_stride == blocks->extent * (ptrdiff_t)blocks->count) {
        *stride = (ferry_stride_t){block_size, blocks->count * rows, blocks->extent, 0};
    } else {
        *stride = (ferry_stride_t){block_size, blocks->count, blocks->extent, row_stride};
    }
    *start = blocks->disp;
    return true;
}

void ferry_host_describe_gapped(ferry_buffer_t *buffer, ferry_host_packer_t *packer,
                                const void *address, size_t count,
                                const ferry_host_datatype_t *datatype, ferry_direction_t direction)
{
    if (FERRY_UNLIKELY(ferry_is_stand_in(datatype))) {
        ferry_stand_in_describe(buffer, datatype);
        return;
    }
    ptrdiff_t start;
    if (find_stride(&datatype->super, count, &buffer->stride, &start)) {
        buffer->shape = FERRY_SHAPE_STRIDED;
        buffer->base = (char *)((uintptr_t)address + (uintptr_t)start);
        return;
    }
    buffer->shape = FERRY_SHAPE_IRREGULAR;
    buffer->packer = &packer->packer;
    packer->packer = (ferry_packer_t){.pack = pack, .unpack = unpack, .finish = finish};
    packer->spill_start = 0;
    packer->spill_end = 0;
    OBJ_CONSTRUCT(&packer->convertor, opal_convertor_t);
    if (direction == FERRY_TO_PACK) {
        opal_convertor_copy_and_prepare_for_send(ompi_mpi_local_convertor, &datatype->super, count,
                                                 address, 0, &packer->convertor);
    } else {
        opal_convertor_copy_and_prepare_for_recv(ompi_mpi_local_convertor, &datatype->super, count,
                                                 address, 0, &packer->convertor);
    }
}
