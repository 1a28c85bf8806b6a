#include <stdlib.h>

#include "link/am.h"
#include "link/bulk.h"
#include "link/flight.h"
#include "link/say.h"

#define MAX_SWAPPED_PAYLOAD ((size_t)2048)
#define PREFETCHED ((size_t)1024)

typedef struct frame {
    uint32_t sequence;
    unsigned kind;
    bool bulk;
    const char *header;
    size_t header_size;
    const char *data;
    size_t length;
} frame_t;

typedef struct early_frame {
    ucs_list_link_t in_early;
    frame_t frame;
    char bytes[];
} early_frame_t;

/* The ticket of the bulk parcel whose UCP callback is running. */
static const void *arriving_ticket;

bool ferry_am_drop_arriving(const void *ticket)
{
    if (ticket != arriving_ticket) {
        return false;
    }
    arriving_ticket = NULL;
    return true;
}

static void on_batch(ferry_peer_t *peer, const void *unused, const void *data, size_t length)
{
    (void)unused;
    for (const char *at = data, *end = at + length; at < end;) {
        ferry_batch_record_t record;
        memcpy(&record, at, sizeof(record));
        const char *header = at + sizeof(record);
        const char *payload = header + record.header_size;
        ferry_link_dispatch(peer, record.kind, header, payload, record.length);
        at = payload + record.length;
    }
}

static uint32_t distance(const ferry_peer_t *peer, uint32_t sequence)
{
    return (sequence - peer->received_sequence) & FERRY_SEQUENCE_MASK;
}

static FERRY_NOINLINE void keep_early(ferry_peer_t *peer, const frame_t *frame)
{
    size_t kept = frame->bulk ? 0 : frame->length;
    early_frame_t *early = ferry_require_memory(malloc(sizeof(*early) + frame->header_size + kept),
                                                "a message that arrived out of order");
    early->frame = *frame;
    early->frame.header = early->bytes;
    ferry_copy(early->bytes, frame->header, frame->header_size);
    if (!frame->bulk) {
        early->frame.data = early->bytes + frame->header_size;
        ferry_copy(early->bytes + frame->header_size, frame->data, kept);
    }
    ucs_list_link_t *before = peer->early.prev;
    while (before != &peer->early &&
           distance(peer, ucs_container_of(before, early_frame_t, in_early)->frame.sequence) >
               distance(peer, frame->sequence)) {
        before = before->prev;
    }
    ucs_list_insert_after(before, &early->in_early);
}

static FERRY_ALWAYS_INLINE void deliver_in_order(ferry_peer_t *peer, const frame_t *frame)
{
    peer->received_sequence++;
    /* Stall enquiries and the like do not make a peer busy. */
    if (FERRY_UNLIKELY(peer->ring_countdown > 0) &&
        (frame->kind < FERRY_FRAMES_WATCH || frame->kind >= FERRY_FRAMES_RMA) &&
        --peer->ring_countdown == 0) {
        ferry_peer_add_chore(peer, FERRY_CHORE_OFFER_RING);
    }
    ferry_link_dispatch(peer, frame->kind, frame->header, frame->data, frame->length);
}

static FERRY_NOINLINE void deliver_early(ferry_peer_t *peer)
{
    early_frame_t *early;
    early_frame_t *next;
    ucs_list_for_each_safe (early, next, &peer->early, in_early) {
        if (distance(peer, early->frame.sequence) != 0) {
            return;
        }
        ucs_list_del(&early->in_early);
        deliver_in_order(peer, &early->frame);
        free(early);
    }
}

void ferry_am_forget_early(ferry_peer_t *peer)
{
    early_frame_t *early;
    early_frame_t *next;
    ucs_list_for_each_safe (early, next, &peer->early, in_early) {
        free(early);
    }
    ucs_list_head_init(&peer->early);
}

static FERRY_ALWAYS_INLINE ucs_status_t take_frame(void *id_as_pointer, const void *wire,
                                                   size_t wire_size, const void *data,
                                                   size_t length, bool bulk)
{
    uintptr_t id = (uintptr_t)id_as_pointer;
    ferry_am_prefix_t prefix;
    memcpy(&prefix, wire, sizeof(prefix));
    ferry_name_t sender = {ferry_link.name.job, prefix.rank};
    size_t prefix_size = sizeof(prefix);
    if (FERRY_UNLIKELY(id & FERRY_AM_FOREIGN)) {
        memcpy(&sender.job, (const char *)wire + prefix_size, sizeof(sender.job));
        prefix_size += sizeof(sender.job);
    }
    ferry_peer_t *peer = ferry_peer_get(sender);
    if (FERRY_UNLIKELY(peer->written_off)) {
        return UCS_OK;
    }

    frame_t frame = {.sequence = prefix.sequence_and_kind >> 8,
                     .kind = prefix.sequence_and_kind & 0xff,
                     .bulk = bulk,
                     .header = (const char *)wire + prefix_size,
                     .header_size = wire_size - prefix_size,
                     .data = data,
                     .length = length};
    arriving_ticket = frame.bulk ? data : NULL;
    if (FERRY_UNLIKELY(id & FERRY_AM_UNORDERED)) {
        ferry_link_dispatch(peer, frame.kind, frame.header, data, length);
    } else if (FERRY_UNLIKELY(distance(peer, frame.sequence) != 0)) {
        keep_early(peer, &frame);
    } else {
        deliver_in_order(peer, &frame);
        if (FERRY_UNLIKELY(!ucs_list_is_empty(&peer->early))) {
            deliver_early(peer);
        }
    }
    bool keep_ticket = arriving_ticket != NULL;
    arriving_ticket = NULL;
    return keep_ticket ? UCS_INPROGRESS : UCS_OK;
}

static ucs_status_t on_message(void *id, const void *wire, size_t wire_size, void *data,
                               size_t length, const ucp_am_recv_param_t *param)
{
    /* The header lies behind the payload. Fetching both at once saves the wait for one. */
    for (size_t at = FERRY_CACHE_LINE; at < FERRY_MIN(length, PREFETCHED); at += FERRY_CACHE_LINE) {
        __builtin_prefetch((const char *)data + at);
    }
    return take_frame(id, wire, wire_size, data, length,
                      (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0);
}

static ucs_status_t on_swapped(void *id, const void *data, size_t length, void *wire,
                               size_t wire_size, const ucp_am_recv_param_t *param)
{
    (void)param;
    return take_frame(id, wire, wire_size, data, length, false);
}

ucs_status_t ferry_am_listen(void)
{
    ucp_worker_attr_t worker = {.field_mask = UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER};
    ucs_status_t status = ucp_worker_query(ferry_link.worker, &worker);
    /* The longest header is what one fragment holds. Should that be very little, UCP splits and
     * joins our frames. */
    size_t overhead = FERRY_MAX_WIRE_PREFIX + FERRY_MAX_HEADER;
    size_t fits = FERRY_MAX(worker.max_am_header, 4 * overhead) - overhead;
    ferry_link.ucp_fragment = FERRY_MIN(fits, (size_t)FERRY_MAX_AM_PAYLOAD);
    ferry_link.max_swapped = FERRY_MIN(worker.max_am_header, MAX_SWAPPED_PAYLOAD);
    ferry_link.handlers[FERRY_FRAME_BATCH] = on_batch;

    for (uintptr_t id = 0; id < FERRY_AM_IDS && status == UCS_OK; id++) {
        ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                                                        UCP_AM_HANDLER_PARAM_FIELD_CB |
                                                        UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                          .id = (unsigned)id,
                                          .cb = id & FERRY_AM_SWAPPED ? on_swapped : on_message,
                                          .arg = (void *)id};
        status = ucp_worker_set_am_recv_handler(ferry_link.worker, &handler);
    }
    return status;
}
