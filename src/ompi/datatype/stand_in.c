#include "ompi/datatype/stand_in.h"

#include "link/link.h"
#include "link/say.h"

/* Many frames share one copy to or from the device. */
#define STAGE_BYTES ((size_t)512 * 1024)

struct ferry_stand_in {
    ompi_datatype_t datatype;
    ferry_packer_t packer;
    const ferry_gpu_t *device;
    ferry_layout_t layout;
    ferry_cursor_t cursor;
    size_t left; /* ahead of the cursor */
    char *stage;
    size_t unread_start; /* what packing has fetched and not yet handed out */
    size_t unread_end;
    size_t unwritten; /* what unpacking has gathered for the device */
};

static void destruct(ferry_stand_in_t *stand_in)
{
    ferry_layout_free(&stand_in->layout);
}

OBJ_CLASS_INSTANCE(ferry_stand_in_t, ompi_datatype_t, NULL, destruct);

static size_t open_stage(ferry_stand_in_t *stand_in)
{
    size_t size = FERRY_MIN(stand_in->left, STAGE_BYTES);
    if (stand_in->stage == NULL) {
        stand_in->stage = ferry_require_memory(malloc(size), "a copy of a GPU buffer");
    }
    return size;
}

static void read_device(ferry_stand_in_t *stand_in, void *to, size_t length)
{
    ferry_device_gather(stand_in->device, &stand_in->cursor, to, length);
    stand_in->left -= length;
}

static void write_device(ferry_stand_in_t *stand_in, const void *from, size_t length)
{
    ferry_device_scatter(stand_in->device, &stand_in->cursor, from, length);
    stand_in->left -= length;
    stand_in->unwritten = 0;
}

static void pack(ferry_packer_t *packer, void *packed, size_t length)
{
    ferry_stand_in_t *stand_in = ucs_container_of(packer, ferry_stand_in_t, packer);
    for (char *next = packed, *end = next + length; next < end;) {
        size_t step =
            FERRY_MIN((size_t)(end - next), stand_in->unread_end - stand_in->unread_start);
        if (step > 0) {
            memcpy(next, stand_in->stage + stand_in->unread_start, step);
            stand_in->unread_start += step;
            next += step;
        } else if ((size_t)(end - next) == stand_in->left) {
            read_device(stand_in, next, stand_in->left);
            return;
        } else {
            stand_in->unread_start = 0;
            stand_in->unread_end = open_stage(stand_in);
            read_device(stand_in, stand_in->stage, stand_in->unread_end);
        }
    }
}

static void unpack(ferry_packer_t *packer, const void *packed, size_t length)
{
    ferry_stand_in_t *stand_in = ucs_container_of(packer, ferry_stand_in_t, packer);
    if (stand_in->unwritten == 0 && length == stand_in->left) {
        write_device(stand_in, packed, length);
        return;
    }
    for (const char *next = packed, *end = next + length; next < end;) {
        size_t room = open_stage(stand_in);
        size_t step = FERRY_MIN((size_t)(end - next), room - stand_in->unwritten);
        memcpy(stand_in->stage + stand_in->unwritten, next, step);
        stand_in->unwritten += step;
        next += step;
        if (stand_in->unwritten == room) {
            write_device(stand_in, stand_in->stage, room);
        }
    }
}

/* A message may be shorter than its buffer. One that MPI_Finalize drops may have none any more. */
static void finish(ferry_packer_t *packer)
{
    ferry_stand_in_t *stand_in = ucs_container_of(packer, ferry_stand_in_t, packer);
    if (stand_in->unwritten > 0 && !ferry_link.muted) {
        write_device(stand_in, stand_in->stage, stand_in->unwritten);
    }
    free(stand_in->stage);
}

ompi_datatype_t *ferry_stand_in_new(const ferry_gpu_t *device, const void *address, size_t count,
                                    const ompi_datatype_t *datatype)
{
    ferry_stand_in_t *stand_in = OBJ_NEW(ferry_stand_in_t);
    if (stand_in == NULL) {
        return NULL;
    }
    stand_in->layout = (ferry_layout_t){.base = (uintptr_t)address};
    if (!ferry_host_lay_out(&stand_in->layout, count, datatype)) {
        OBJ_RELEASE(stand_in);
        return NULL;
    }
    stand_in->device = device;
    stand_in->packer = (ferry_packer_t){pack, unpack, finish};
    opal_datatype_t *type = &stand_in->datatype.super;
    type->flags = OPAL_DATATYPE_FLAG_COMMITTED;
    type->size = stand_in->layout.size;
    type->true_lb = 0;
    return &stand_in->datatype;
}

void ferry_stand_in_describe(ferry_buffer_t *buffer, const ompi_datatype_t *datatype)
{
    ferry_stand_in_t *stand_in = (ferry_stand_in_t *)datatype;
    const ferry_layout_t *layout = &stand_in->layout;
    stand_in->cursor = ferry_cursor(layout);
    stand_in->left = layout->size;
    stand_in->stage = NULL;
    stand_in->unread_start = 0;
    stand_in->unread_end = 0;
    stand_in->unwritten = 0;
    buffer->packer = &stand_in->packer;
    buffer->memory_type = (int)stand_in->device->ucp_type;
    buffer->base = (char *)(layout->base + layout->only.start);
    buffer->shape = ferry_layout_is_contiguous(layout) && ferry_device_suits_ucp(stand_in->device)
                        ? FERRY_SHAPE_DEVICE
                        : FERRY_SHAPE_IRREGULAR;
}
