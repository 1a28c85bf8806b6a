/* In place of UCP: a base transport that takes every fragment at once, and memory for rings. */
#include <stdlib.h>

#include "job.h"
#include "transport/pending.h"
#include "transport/reorder.h"

#define MAX_FRAGMENT 8192

typedef struct packet {
    ucs_list_link_t in_packets;
    ferry_name_t from;
    ferry_fragment_t fragment;
    char bytes[];
} packet_t;

typedef struct network_ep {
    ferry_ep_t super;
    uint32_t next_sequence;
    ferry_reorder_t reorder;
} network_ep_t;

typedef struct network_iface {
    ferry_iface_t super;
    ferry_callback_t progress;
} network_iface_t;

static char resources[] = "fake/wire";

/* Returns where the payload goes. */
static char *post(ferry_ep_t *ep, unsigned type, const void *header, size_t header_size,
                  size_t length)
{
    packet_t *packet = uncounted_alloc(sizeof(*packet) + header_size + length);
    packet->from = job.current->worker.name;
    packet->fragment =
        (ferry_fragment_t){.sequence = ((network_ep_t *)ep)->next_sequence++ & FERRY_SEQUENCE_MASK,
                           .type = type,
                           .header = packet->bytes,
                           .header_size = header_size,
                           .data = packet->bytes + header_size,
                           .length = length};
    ferry_copy(packet->bytes, header, header_size);
    rank_t *to = &job.ranks[ep->peer->name.rank];
    ucs_list_add_tail(&to->packets, &packet->in_packets);
    wake(to);
    return packet->bytes + header_size;
}

static ucs_status_t send_immediate(ferry_ep_t *ep, unsigned type, unsigned flags,
                                   const void *header, size_t header_size, const void *data,
                                   size_t length, ferry_completion_t *completion)
{
    (void)flags, (void)completion;
    ferry_copy(post(ep, type, header, header_size, length), data, length);
    return UCS_OK;
}

static bool send_pending(ferry_ep_t *ep, ferry_pending_send_t *send)
{
    size_t length = FERRY_MIN(send->remaining, ep->max_fragment);
    ferry_buffer_pack(&send->payload, send->offset,
                      post(ep, send->type, send->header, send->header_size, length), length);
    ferry_pending_send_advance(send, length);
    ferry_pending_send_release(send, UCS_OK);
    return true;
}

static unsigned progress(ferry_callback_t *callback)
{
    (void)callback;
    rank_t *rank = job.current;
    unsigned events = 0;
    for (; !ucs_list_is_empty(&rank->packets); events++) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it was unlinked before the free */
        packet_t *packet = ucs_list_extract_head(&rank->packets, packet_t, in_packets);
        ferry_peer_t *peer = ferry_peer_get(&rank->worker, packet->from);
        ferry_reorder_receive(&((network_ep_t *)peer->base)->reorder, peer, &packet->fragment);
        uncounted_free(packet);
    }
    return events;
}

static ucs_status_t open_iface(ferry_iface_t *super, const void *config, const char **failed_step)
{
    (void)config, (void)failed_step;
    network_iface_t *iface = (network_iface_t *)super;
    iface->progress.run = progress;
    ucs_list_add_tail(&super->worker->network_progress, &iface->progress.link);
    super->worker->abilities = FERRY_CAN_SHARE_MEMORY | FERRY_CAN_ATTACH | FERRY_CAN_RDMA;
    super->worker->resources = resources;
    return UCS_OK;
}

static ferry_ep_t *create_ep(ferry_iface_t *iface, ferry_peer_t *peer)
{
    network_ep_t *ep = (network_ep_t *)ferry_ep_new(iface, peer);
    ferry_reorder_init(&ep->reorder);
    return &ep->super;
}

static ucs_status_t connect_ep(ferry_ep_t *ep)
{
    ferry_ep_set_limits(ep, MAX_FRAGMENT, MAX_FRAGMENT);
    ep->iface->worker->endpoint_count++;
    return UCS_OK;
}

static void disconnect_ep(ferry_ep_t *ep)
{
    ep->iface->worker->endpoint_count--;
}

static char *describe(const ferry_ep_t *ep)
{
    (void)ep;
    return memcpy(ferry_require_memory(malloc(sizeof(resources)), "a text"), resources,
                  sizeof(resources));
}

static bool mem_alloc(ferry_ep_t *ep, size_t size, ferry_shared_memory_t *memory)
{
    (void)ep;
    *memory = (ferry_shared_memory_t){uncounted_map(size), NULL,
                                      ferry_require_memory(calloc(1, 1), "a key"), 1};
    job.current->counts[SEGMENTS]++;
    job.current->counts[MAPPINGS]++;
    return true;
}

/* A writer may still have it mapped, so it stays until the process ends. */
static void mem_free(ferry_ep_t *ep, void *handle)
{
    (void)ep, (void)handle;
    job.current->counts[MAPPINGS]--;
}

static void *mem_attach(ferry_ep_t *ep, uint64_t address, const void *key, void **handle)
{
    (void)ep, (void)key;
    job.current->counts[MAPPINGS]++;
    return *handle = (void *)(uintptr_t)address;
}

const ferry_transport_ops_t network = {
    .name = "fake",
    .kind = FERRY_EP_NETWORK,
    .iface_size = sizeof(network_iface_t),
    .ep_size = sizeof(network_ep_t),
    .open = open_iface,
    .create_ep = create_ep,
    .connect = connect_ep,
    .disconnect = disconnect_ep,
    .describe = describe,
    .send_immediate = send_immediate,
    .send_pending = send_pending,
    .mem_alloc = mem_alloc,
    .mem_free = mem_free,
    .mem_attach = mem_attach,
    .mem_detach = mem_free,
};
