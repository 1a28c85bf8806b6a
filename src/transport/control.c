#include "transport/control.h"

#include <stdlib.h>

#include "core/log.h"
#include "transport/send.h"

#define PURPOSE "one of ferry's own messages"

/* | type 4 | size 4 | */
typedef struct control_header {
    uint32_t type;
    uint32_t size;
} control_header_t;

typedef struct copy {
    union {
        ferry_completion_t completion;
        ferry_sink_t sink;
    };
    ferry_peer_t *peer;
    control_header_t header;
    size_t arrived;
    _Alignas(max_align_t) char bytes[];
} copy_t;

static void take(ferry_sink_t *sink, const void *data, size_t length)
{
    copy_t *copy = (copy_t *)sink;
    ferry_copy(copy->bytes + copy->arrived, data, length);
    copy->arrived += length;
    if (copy->arrived == copy->header.size) {
        copy->peer->sink = NULL;
        copy->peer->worker->control_handlers[copy->header.type](copy->peer, copy->bytes,
                                                                copy->arrived);
        free(copy);
    }
}

static void on_control(ferry_peer_t *peer, const void *wire, const void *data, size_t length)
{
    control_header_t header;
    memcpy(&header, wire, sizeof(header));
    copy_t *copy = ferry_require_memory(malloc(sizeof(*copy) + header.size), PURPOSE);
    *copy = (copy_t){.sink = {take}, .peer = peer, .header = header};
    peer->sink = &copy->sink;
    take(&copy->sink, data, length);
}

void ferry_control_listen(ferry_worker_t *worker, unsigned type, ferry_control_handler_t *handler)
{
    worker->control_handlers[type] = handler;
    worker->handlers[type] = on_control;
}

static void on_sent(ferry_completion_t *completion, ucs_status_t status)
{
    (void)status;
    free(completion);
}

void ferry_control_send(ferry_peer_t *peer, unsigned type, const void *message, size_t size)
{
    copy_t *copy = ferry_require_memory(malloc(sizeof(*copy) + size), PURPOSE);
    *copy = (copy_t){.completion = {on_sent}, .header = {type, (uint32_t)size}};
    ferry_copy(copy->bytes, message, size);
    ferry_buffer_t payload;
    ferry_buffer_init(&payload, copy->bytes, size);
    ferry_send(peer, &(ferry_am_t){.type = type,
                                   .header = &copy->header,
                                   .header_size = sizeof(copy->header),
                                   .payload = &payload,
                                   .length = size,
                                   .completion = &copy->completion});
}
