/* The convertor of host memory. */
#include "datatype/buffer.h"

static ferry_cursor_t *cursor_for(ferry_convertor_t *convertor, size_t offset, size_t length)
{
    if (FERRY_UNLIKELY(offset != convertor->offset)) {
        ferry_cursor_seek(&convertor->cursor, offset);
    }
    convertor->offset = offset + length;
    return &convertor->cursor;
}

static void pack(ferry_convertor_t *convertor, size_t offset, void *packed, size_t length)
{
    ferry_cursor_gather(cursor_for(convertor, offset, length), packed, length);
}

static void unpack(ferry_convertor_t *convertor, size_t offset, const void *packed, size_t length)
{
    ferry_cursor_scatter(cursor_for(convertor, offset, length), packed, length);
}

static void release(ferry_convertor_t *convertor)
{
    ferry_layout_free(&convertor->layout);
}

void ferry_buffer_init_generic(ferry_buffer_t *buffer, ferry_convertor_t *convertor)
{
    convertor->pack = pack;
    convertor->unpack = unpack;
    convertor->release = release;
    convertor->offset = 0;
    ferry_cursor_init(&convertor->cursor, &convertor->layout);
    *buffer = (ferry_buffer_t){
        .size = convertor->layout.size, .shape = FERRY_SHAPE_GENERIC, .convertor = convertor};
}
