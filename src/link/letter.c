#include "link/letter.h"

#include <stdlib.h>

#include "link/say.h"
#include "link/send.h"

#define PURPOSE "one of ferry's own messages"

typedef struct letter_header {
    uint32_t kind;
    uint32_t size;
} letter_header_t;

typedef struct copy {
    union {
        ferry_done_t done;
        ferry_sink_t sink;
    };
    ferry_peer_t *peer;
    letter_header_t header;
    size_t arrived;
    _Alignas(max_align_t) char bytes[];
} copy_t;

static ferry_letter_reader_t *readers[FERRY_FRAME_KINDS];

static void take(ferry_sink_t *sink, const void *data, size_t length)
{
    copy_t *copy = (copy_t *)sink;
    ferry_copy(copy->bytes + copy->arrived, data, length);
    copy->arrived += length;
    if (copy->arrived == copy->header.size) {
        copy->peer->sink = NULL;
        readers[copy->header.kind](copy->peer, copy->bytes, copy->arrived);
        free(copy);
    }
}

static void on_letter(ferry_peer_t *peer, const void *wire, const void *data, size_t length)
{
    letter_header_t header;
    memcpy(&header, wire, sizeof(header));
    copy_t *copy = ferry_require_memory(malloc(sizeof(*copy) + header.size), PURPOSE);
    *copy = (copy_t){.sink = {take}, .peer = peer, .header = header};
    peer->sink = &copy->sink;
    take(&copy->sink, data, length);
}

void ferry_letter_listen(unsigned kind, ferry_letter_reader_t *reader)
{
    readers[kind] = reader;
    ferry_link.handlers[kind] = on_letter;
}

static void on_sent(ferry_done_t *done, ucs_status_t status)
{
    (void)status;
    free(done);
}

void ferry_letter_send(ferry_peer_t *peer, unsigned kind, const void *letter, size_t size)
{
    copy_t *copy = ferry_require_memory(malloc(sizeof(*copy) + size), PURPOSE);
    *copy = (copy_t){.done = {on_sent}, .header = {kind, (uint32_t)size}};
    ferry_copy(copy->bytes, letter, size);
    ferry_buffer_t payload;
    ferry_buffer_init(&payload, copy->bytes, size);
    ferry_send(peer, &(ferry_parcel_t){.kind = kind,
                                       .header = &copy->header,
                                       .header_size = sizeof(copy->header),
                                       .payload = &payload,
                                       .length = size,
                                       .done = &copy->done});
}
