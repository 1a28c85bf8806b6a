#include "link/ring_lane.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "link/letter.h"
#include "link/privacy.h"
#include "link/say.h"
#include "link/send.h"

/* A ring may go to a busier peer once it has been idle this long. */
#define IDLE_TICKS 3
/* Active messages until a peer that found the budget spent is considered again. */
#define RETRY_AFTER 256

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

typedef struct ring_offer {
    uint64_t address;
    uint64_t data_size;
    char packed_key[];
} ring_offer_t;

/* The writer's hold on a ring. */
typedef struct ferry_berth {
    ucp_rkey_h rkey;
    ferry_ring_t *ring;
    ring_offer_t *offer;
} ferry_berth_t;

static size_t budget_spent;

static uint32_t data_size(void)
{
    uint32_t size = 4 * FERRY_CACHE_LINE;
    while (size < ferry_link.settings.ring_size) {
        size *= 2;
    }
    return size;
}

/* One call now, rather than a page fault every 4 KiB of the first lap. Before Linux 5.14 it fails,
 * and the faults come as usual. */
static void populate(ferry_ring_t *ring, uint32_t size)
{
    madvise(ring, ferry_ring_footprint(size), MADV_POPULATE_WRITE);
}

static void write_to(ferry_peer_t *peer, ferry_ring_t *ring, uint32_t size)
{
    peer->outlet = (ferry_ring_end_t){.ring = ring, .data_size = size};
    peer->fragment = FERRY_MIN(ferry_link.settings.ring_fragment, ferry_ring_max_payload(size));
}

static void make_inlet(ferry_peer_t *peer, ferry_ring_t *ring, ucp_mem_h memory)
{
    memset(ring, 0, sizeof(*ring));
    peer->inlet = ferry_require_memory(calloc(1, sizeof(*peer->inlet)), "a ring");
    peer->inlet->reader = (ferry_ring_end_t){.ring = ring, .data_size = data_size()};
    peer->inlet->peer = peer;
    peer->inlet->memory = memory;
}

static void start_inlet(ferry_inlet_t *inlet)
{
    inlet->started = true;
    ucs_list_add_tail(&ferry_link.inlets, &inlet->in_inlets);
    ferry_link.ring_count += inlet->memory != NULL;
}

static void free_inlet(ferry_peer_t *peer)
{
    ferry_inlet_t *inlet = peer->inlet;
    if (inlet == NULL) {
        return;
    }
    if (inlet->started) {
        ucs_list_del(&inlet->in_inlets);
        ferry_link.ring_count -= inlet->memory != NULL;
    }
    if (inlet->memory != NULL) {
        ucp_mem_unmap(ferry_link.context, inlet->memory);
        budget_spent -= inlet->reader.data_size;
    } else {
        free(inlet->reader.ring);
    }
    free(inlet);
    peer->inlet = NULL;
}

static void free_berth(ferry_peer_t *peer)
{
    if (peer->berth != NULL && peer->berth->rkey != NULL) {
        ucp_rkey_destroy(peer->berth->rkey);
    }
    free(peer->berth);
    peer->berth = NULL;
}

void ferry_ring_lane_connect_self(ferry_peer_t *peer)
{
    ferry_ring_t *ring = ferry_require_memory(
        aligned_alloc(_Alignof(ferry_ring_t), ferry_ring_footprint(data_size())), "a ring");
    make_inlet(peer, ring, NULL);
    start_inlet(peer->inlet);
    write_to(peer, ring, data_size());
    ferry_peer_set_lane(peer, FERRY_LANE_SELF);
}

static void recall_idle_ring(void)
{
    ferry_inlet_t *inlet;
    ucs_list_for_each (inlet, &ferry_link.inlets, in_inlets) {
        /* A peer of another job may be gone already; it returns its ring with its goodbye. */
        if (inlet->memory != NULL && !inlet->recalled && inlet->idle_ticks >= IDLE_TICKS &&
            !ferry_peer_is_foreign(inlet->peer)) {
            inlet->recalled = true;
            ferry_send_header(inlet->peer, FERRY_FRAME_RING_RECALL, NULL, 0, NULL);
            return;
        }
    }
}

static void say_no_ring(const ferry_peer_t *peer, const char *why)
{
    static bool said;
    if (!said && !ferry_link.finalizing) {
        said = true;
        ferry_say("messages to or from %s take UCX's slower path, because %s. Check the space in "
                  "/dev/shm, the limits that `ipcs -l` shows and UCX_ALLOC_PRIO, or set "
                  "pml_ferry_ring=0.",
                  ferry_link_label(peer->name).text, why);
    }
}

void ferry_ring_lane_offer(ferry_peer_t *peer)
{
    if (peer->inlet != NULL || !ferry_peer_identify(peer) || !peer->shares_memory) {
        return;
    }
    if (budget_spent + data_size() > ferry_link.settings.ring_budget) {
        recall_idle_ring();
        peer->ring_countdown = RETRY_AFTER;
        return;
    }

    size_t alignment = _Alignof(ferry_ring_t);
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                 UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                   .length = ferry_ring_footprint(data_size()) + alignment,
                                   .flags = UCP_MEM_MAP_ALLOCATE};
    ucp_mem_h memory;
    if (ucp_mem_map(ferry_link.context, &params, &memory) != UCS_OK) {
        say_no_ring(peer, "UCX could not allocate a ring");
        return;
    }
    ucp_mem_attr_t mapped = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    void *packed_key;
    size_t key_size;
    if (ucp_mem_query(memory, &mapped) != UCS_OK ||
        ucp_rkey_pack(ferry_link.context, memory, &packed_key, &key_size) != UCS_OK) {
        ucp_mem_unmap(ferry_link.context, memory);
        say_no_ring(peer, "UCX could not share a ring");
        return;
    }
    ferry_keep_segments_private(mapped.address);
    char *start = (char *)mapped.address + (-(uintptr_t)mapped.address & (alignment - 1));
    populate((ferry_ring_t *)start, data_size());
    make_inlet(peer, (ferry_ring_t *)start, memory);
    budget_spent += data_size();

    ring_offer_t *offer = ferry_require_memory(malloc(sizeof(*offer) + key_size), "a ring");
    *offer = (ring_offer_t){(uintptr_t)start, data_size()};
    memcpy(offer->packed_key, packed_key, key_size);
    ucp_rkey_buffer_release(packed_key);
    ferry_letter_send(peer, FERRY_FRAME_RING_OFFER, offer, sizeof(*offer) + key_size);
    free(offer);
}

static void on_offer(ferry_peer_t *peer, const void *offer, size_t size)
{
    peer->berth = ferry_require_memory(calloc(1, sizeof(*peer->berth) + size), "a ring");
    peer->berth->offer = memcpy(peer->berth + 1, offer, size);
    ferry_peer_add_chore(peer, FERRY_CHORE_JOIN_RING);
}

/* UCX falls back to private memory without a word, so only the pointer proves that it is shared. */
static bool map_ring(ferry_peer_t *peer)
{
    ferry_berth_t *berth = peer->berth;
    if (ucp_ep_rkey_unpack(peer->ep, berth->offer->packed_key, &berth->rkey) != UCS_OK) {
        berth->rkey = NULL;
    }
    if (berth->rkey == NULL ||
        ucp_rkey_ptr(berth->rkey, berth->offer->address, (void **)&berth->ring) != UCS_OK) {
        say_no_ring(peer, "UCX could not map its ring here");
        return false;
    }
    return true;
}

void ferry_ring_lane_join(ferry_peer_t *peer)
{
    if (ferry_link.settings.ring && ferry_peer_connect(peer) == UCS_OK && !peer->is_failing &&
        map_ring(peer)) {
        populate(peer->berth->ring, peer->berth->offer->data_size);
        ferry_peer_set_lane(peer, FERRY_LANE_RING);
        ferry_send(peer, &(ferry_parcel_t){.kind = FERRY_FRAME_RING_START,
                                           .flags = FERRY_SEND_OPENS_RING});
    } else {
        free_berth(peer);
        ferry_send_header(peer, FERRY_FRAME_RING_REFUSE, NULL, 0, NULL);
    }
}

void ferry_ring_lane_enter(ferry_peer_t *peer)
{
    write_to(peer, peer->berth->ring, peer->berth->offer->data_size);
}

void ferry_ring_lane_leave(ferry_peer_t *peer)
{
    if (peer->outlet.ring != NULL) {
        peer->outlet.ring = NULL;
        free_berth(peer);
    }
    peer->fragment = peer->ucp_lane == FERRY_LANE_TCP ? ferry_link.settings.tcp_fragment
                                                      : ferry_link.ucp_fragment;
}

void ferry_ring_lane_release(ferry_peer_t *peer)
{
    peer->outlet.ring = NULL;
    peer->ring_countdown = 0;
    free_berth(peer);
    free_inlet(peer);
}

static void on_refuse(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)header, (void)data, (void)length;
    free_inlet(peer);
}

static void on_start(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)header, (void)data, (void)length;
    if (peer->inlet != NULL) {
        start_inlet(peer->inlet);
    }
}

static void on_recall(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)header, (void)data, (void)length;
    ferry_peer_set_lane(peer, peer->ucp_lane);
    ferry_send(peer,
               &(ferry_parcel_t){.kind = FERRY_FRAME_RING_STOP, .flags = FERRY_SEND_CLOSES_RING});
}

static void on_stop(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)header, (void)data, (void)length;
    if (peer->inlet != NULL) {
        ferry_inlet_poll(peer->inlet, UINT_MAX);
        free_inlet(peer);
        peer->ring_countdown = RETRY_AFTER;
    }
}

void ferry_ring_lane_tick(void)
{
    ferry_inlet_t *inlet;
    ucs_list_for_each (inlet, &ferry_link.inlets, in_inlets) {
        bool idle = inlet->slot_at_tick == inlet->reader.next.slot;
        inlet->idle_ticks = idle ? inlet->idle_ticks + 1 : 0;
        inlet->slot_at_tick = inlet->reader.next.slot;
    }
}

void ferry_ring_lane_init(void)
{
    budget_spent = 0;
    ferry_letter_listen(FERRY_FRAME_RING_OFFER, on_offer);
    ferry_link.handlers[FERRY_FRAME_RING_REFUSE] = on_refuse;
    ferry_link.handlers[FERRY_FRAME_RING_START] = on_start;
    ferry_link.handlers[FERRY_FRAME_RING_RECALL] = on_recall;
    ferry_link.handlers[FERRY_FRAME_RING_STOP] = on_stop;
}
