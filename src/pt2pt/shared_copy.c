/* The receiver asks the sender to help, by an RTR, and starts to read at once. Each then claims the
 * next chunk from a word in the sender's ring until none is left, so a sender outside MPI delays
 * nothing.
 *
 *   claim: | generation 32 | next chunk 32 |
 *
 * The receiver does not return before every chunk is claimed, so one word serves all messages, and
 * a helper that comes late finds another generation or no chunk. Without a ring the receiver
 * copies alone. A chunk that the kernel refuses to copy is sent as fragments. */
#include "pt2pt/shared_copy.h"

#include "pt2pt/rendezvous.h"
#include "transport/cma.h"
#include "transport/shm/shm.h"

#define PAGE 4096

static size_t chunk_size(const ferry_worker_t *worker, size_t length)
{
    size_t half = (length / 2 + PAGE) & ~(size_t)(PAGE - 1);
    size_t chunk = FERRY_MIN(half, worker->config.copy_chunk);
    return FERRY_MAX(chunk, length / INT32_MAX + 1);
}

/* The word only deals out work; the ATS and ATP tell when it is done. So relaxed order is enough.
 */
static bool claim(_Atomic uint64_t *word, const ferry_rtr_header_t *copy, ferry_data_header_t *part)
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

void ferry_shared_copy(ferry_request_t *request, const ferry_match_t *rts)
{
    ferry_peer_t *peer = &rts->proc->peer;
    ferry_rtr_header_t copy = {.send_id = rts->send_id,
                               .receive_id = ferry_request_id(request),
                               .address = (uintptr_t)request->buffer.base,
                               .length = request->remaining,
                               .chunk = chunk_size(peer->worker, request->remaining),
                               .generation = ++rts->proc->copy_generation};
    _Atomic uint64_t *word = NULL;
    ferry_data_header_t part = {.length = copy.length};
    /* A peer that has messages of ours to copy, or no core of its own, has no time to help. */
    if (peer->receive_ring != NULL && copy.chunk < copy.length && rts->proc->sends_awaiting == 0 &&
        !peer->worker->shares_cores) {
        word = &peer->receive_ring->ring->claim;
        part.length = copy.chunk;
        atomic_store_explicit(word, copy.generation << 32 | 1, memory_order_release);
        ferry_send_header(peer, FERRY_AM_RTR, &copy, sizeof(copy), NULL);
    }

    size_t copied = 0;
    do {
        if (ferry_cma_read(peer, request->buffer.base + part.offset, rts->address + part.offset,
                           part.length)) {
            copied += part.length;
        } else {
            ferry_rendezvous_send_cts(request,
                                      (ferry_cts_header_t){.part = part, .send_id = rts->send_id});
        }
    } while (claim(word, &copy, &part));
    ferry_rendezvous_send_ats(request, rts);
    request->proc->pt2pt->counters.shared_copy_bytes += copied;
    ferry_request_advance(request, copied);
}

static void on_rtr(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    ferry_rtr_header_t copy;
    memcpy(&copy, header, sizeof(copy));
    ferry_request_t *request = ferry_request_by_id(copy.send_id);
    request->state = FERRY_REQUEST_SENDING;
    const ferry_ring_end_t *writer = ferry_shm_send_ring(peer);
    if (!peer->prefers_cma || writer == NULL) {
        return;
    }

    ferry_data_header_t part = {.receive_id = copy.receive_id};
    ferry_data_header_t put = part;
    while (claim(&writer->ring->claim, &copy, &part)) {
        if (ferry_cma_write(peer, copy.address + part.offset, request->buffer.base + part.offset,
                            part.length)) {
            put.length += part.length;
        } else {
            ferry_rendezvous_send_data(request, part, false);
        }
    }
    if (put.length > 0) {
        ferry_send_header(peer, FERRY_AM_ATP, &put, sizeof(put), ferry_request_hold(request));
        request->proc->pt2pt->counters.shared_copy_bytes += put.length;
    }
}

static void on_atp(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)peer, (void)data, (void)length;
    ferry_data_header_t put;
    memcpy(&put, header, sizeof(put));
    ferry_request_advance(ferry_request_by_id(put.receive_id), put.length);
}

void ferry_shared_copy_init(ferry_worker_t *worker)
{
    worker->handlers[FERRY_AM_RTR] = on_rtr;
    worker->handlers[FERRY_AM_ATP] = on_atp;
}
