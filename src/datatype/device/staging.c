#include "datatype/device/staging.h"

#include <stdlib.h>

#include "core/log.h"
#include "datatype/device/state.h"

#define STAGE_BYTES ((size_t)512 * 1024)

/* Ahead of the cursor. */
static size_t bytes_left(const ferry_device_convertor_t *convertor)
{
    return convertor->super.layout.size - convertor->super.offset;
}

/* Returns how much of the stage the next copy uses. */
static size_t open_stage(ferry_device_convertor_t *convertor)
{
    size_t size = FERRY_MIN(bytes_left(convertor), STAGE_BYTES);
    if (convertor->stage == NULL) {
        convertor->stage = ferry_require_memory(malloc(size), "a copy of a GPU buffer");
    }
    return size;
}

static void read_device(ferry_device_convertor_t *convertor, void *to, size_t length)
{
    ferry_device_gather(convertor->device, &convertor->super.cursor, to, length);
    convertor->super.offset += length;
}

static void write_device(ferry_device_convertor_t *convertor, const void *from, size_t length)
{
    ferry_device_scatter(convertor->device, &convertor->super.cursor, from, length);
    convertor->super.offset += length;
    convertor->unwritten = 0;
}

static void pack(ferry_convertor_t *super, size_t offset, void *packed, size_t length)
{
    (void)offset;
    ferry_device_convertor_t *convertor = (ferry_device_convertor_t *)super;
    for (char *next = packed, *end = next + length; next < end;) {
        size_t wanted = (size_t)(end - next);
        size_t step = FERRY_MIN(wanted, convertor->unread_end - convertor->unread_start);
        if (step > 0) {
            memcpy(next, convertor->stage + convertor->unread_start, step);
            convertor->unread_start += step;
            next += step;
        } else if (wanted == bytes_left(convertor)) {
            read_device(convertor, next, wanted);
            return;
        } else {
            convertor->unread_start = 0;
            convertor->unread_end = open_stage(convertor);
            read_device(convertor, convertor->stage, convertor->unread_end);
        }
    }
}

static void unpack(ferry_convertor_t *super, size_t offset, const void *packed, size_t length)
{
    (void)offset;
    ferry_device_convertor_t *convertor = (ferry_device_convertor_t *)super;
    if (convertor->unwritten == 0 && length == bytes_left(convertor)) {
        write_device(convertor, packed, length);
        return;
    }
    for (const char *next = packed, *end = next + length; next < end;) {
        size_t room = open_stage(convertor);
        size_t step = FERRY_MIN((size_t)(end - next), room - convertor->unwritten);
        memcpy(convertor->stage + convertor->unwritten, next, step);
        convertor->unwritten += step;
        next += step;
        if (convertor->unwritten == room) {
            write_device(convertor, convertor->stage, room);
        }
    }
}

/* A message may be shorter than its buffer. One that MPI_Finalize drops may have none any more. */
static void release(ferry_convertor_t *super)
{
    ferry_device_convertor_t *convertor = (ferry_device_convertor_t *)super;
    if (convertor->unwritten > 0 && !convertor->device->devices->worker->endpoints_closed) {
        write_device(convertor, convertor->stage, convertor->unwritten);
    }
    free(convertor->stage);
}

void ferry_buffer_init_device(ferry_buffer_t *buffer, ferry_device_convertor_t *convertor)
{
    *convertor = (ferry_device_convertor_t){
        .super = {pack, unpack, release, .layout = convertor->super.layout},
        .device = convertor->device};
    const ferry_layout_t *layout = &convertor->super.layout;
    ferry_cursor_init(&convertor->super.cursor, layout);
    bool for_ucp = ferry_layout_is_contiguous(layout) && ferry_device_suits_ucp(convertor->device);
    *buffer = (ferry_buffer_t){.base = (char *)(layout->base + layout->only.start),
                               .size = layout->size,
                               .shape = for_ucp ? FERRY_SHAPE_DEVICE : FERRY_SHAPE_GENERIC,
                               .memory_type = (int)convertor->device->ucp_type,
                               .convertor = &convertor->super};
}
