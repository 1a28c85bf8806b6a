/* The receiver asks the sender to help and starts to read at once. Each then claims the next chunk
 * from a word in the sender's ring until none is left, so a sender outside MPI delays nothing.
 *
 *   claim: | generation 32 | next chunk 32 |
 *
 * The receiver does not return before every chunk is claimed, so one word serves all messages, and
 * a helper that comes late finds another generation or no chunk. Without a ring the receiver
 * copies alone. A chunk that the kernel refuses to copy is sent as frames. */
#include "p2p/shared_copy.h"

#include "link/attach.h"
#include "link/ring_lane.h"
#include "link/send.h"
#include "p2p/receive.h"
#include "p2p/rendezvous.h"

#define PAGE 4096

static size_t chunk_size(size_t length)
{
    size_t half = (length / 2 + PAGE) & ~(size_t)(PAGE - 1);
    size_t chunk = FERRY_MIN(half, ferry_p2p.settings.copy_chunk);
    return FERRY_MAX(chunk, length / INT32_MAX + 1);
}

/* The word only deals out work; parcels tell when it is done. So relaxed order is enough. */
static bool claim(_Atomic uint64_t *word, const ferry_help_header_t *copy,
                  ferry_part_header_t *part)
{
    uint64_t seen = word == NULL ? 0 : atomic_load_explicit(word, memory_order_relaxed);
    do {
        part->offset = (uint32_t)seen * copy->chunk;
        if (word == NULL || seen >> 32 != copy->generation || part->offset >= copy->length) {
            return false;
        }
    } while (!atomic_compare_exchange_weak_explicit(word, &seen, seen + 1, memory_order_relaxed,
                                                    memory_order_relaxed));
    part->length = FERRY_MIN(copy->chunk, copy->length - part->offset);
    return true;
}

void ferry_shared_copy(ferry_request_t *request, const ferry_arrival_t *offer)
{
    ferry_peer_t *peer = &offer->partner->peer;
    ferry_help_header_t copy = {.send_id = offer->send_id,
                                .receive_id = ferry_request_id(request),
                                .address = (uintptr_t)request->buffer.base,
                                .length = request->remaining,
                                .chunk = chunk_size(request->remaining),
                                .generation = ++offer->partner->copy_generation};
    _Atomic uint64_t *word = NULL;
    ferry_part_header_t part = {.length = copy.length};
    /* A peer that has messages of ours to copy, or no core of its own, has no time to help. */
    if (peer->inlet != NULL && peer->inlet->started && copy.chunk < copy.length &&
        offer->partner->sends_awaiting == 0 && !ferry_link.shares_cores) {
        word = &peer->inlet->reader.ring->claim;
        part.length = copy.chunk;
        atomic_store_explicit(word, copy.generation << 32 | 1, memory_order_release);
        ferry_send_header(peer, FERRY_P2P_HELP, &copy, sizeof(copy), NULL);
    }

    size_t copied = 0;
    do {
        if (ferry_attach_read(peer, request->buffer.base + part.offset,
                              offer->address + part.offset, part.length)) {
            copied += part.length;
        } else {
            ferry_rendezvous_accept(
                request, (ferry_accept_header_t){.part = part, .send_id = offer->send_id});
        }
    } while (claim(word, &copy, &part));
    ferry_rendezvous_say_done(request, offer);
    ferry_counters.shared_copy_bytes += copied;
    ferry_receive_advance(request, copied);
}

static void on_help(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    ferry_help_header_t copy;
    memcpy(&copy, header, sizeof(copy));
    ferry_request_t *request = ferry_request_by_id(copy.send_id);
    request->stage = FERRY_STAGE_SENDING;
    if (!peer->attachable || peer->outlet.ring == NULL) {
        return;
    }

    ferry_part_header_t part = {.receive_id = copy.receive_id};
    ferry_part_header_t helped = part;
    while (peer->outlet.ring != NULL && claim(&peer->outlet.ring->claim, &copy, &part)) {
        if (ferry_attach_write(peer, copy.address + part.offset, request->buffer.base + part.offset,
                               part.length)) {
            helped.length += part.length;
        } else {
            ferry_rendezvous_send_part(request, part, false);
        }
    }
    if (helped.length > 0) {
        ferry_send_header(peer, FERRY_P2P_HELPED, &helped, sizeof(helped),
                          ferry_request_hold(request));
        ferry_counters.shared_copy_bytes += helped.length;
    }
}

static void on_helped(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)peer, (void)data, (void)length;
    ferry_part_header_t helped;
    memcpy(&helped, header, sizeof(helped));
    ferry_receive_advance(ferry_request_by_id(helped.receive_id), helped.length);
}

void ferry_shared_copy_listen(void)
{
    ferry_link.handlers[FERRY_P2P_HELP] = on_help;
    ferry_link.handlers[FERRY_P2P_HELPED] = on_helped;
}
