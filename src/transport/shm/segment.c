#include "transport/shm/segment.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/log.h"

/* UCX pins the whole segment where there is RDMA, so a budget far above the default takes several.
 */
#define MAX_SEGMENT_BYTES ((size_t)64 * 1024 * 1024)

static ferry_ring_segment_t *add_segment(ferry_shm_ep_t *ep, uint32_t data_size, size_t stride)
{
    ferry_peer_t *peer = ep->super.peer;
    const ferry_worker_t *worker = peer->worker;
    size_t capacity = FERRY_MIN(worker->config.ring_budget / data_size, MAX_SEGMENT_BYTES / stride);
    capacity = FERRY_MAX(FERRY_MIN(capacity, (size_t)worker->ranks_on_node - 1), (size_t)1);
    ferry_shared_memory_t memory;
    if (!peer->base->ops->mem_alloc(peer->base, capacity * stride + _Alignof(ferry_ring_t),
                                    &memory)) {
        return NULL;
    }
    ferry_ring_segment_t *segment =
        ferry_require_memory(malloc(sizeof(*segment) + capacity * sizeof(void *)), "a ring");
    *segment = (ferry_ring_segment_t){.memory = memory, .capacity = (unsigned)capacity};
    ucs_list_add_tail(&((ferry_shm_iface_t *)ep->super.iface)->segments, &segment->in_segments);
    return segment;
}

static ferry_ring_segment_t *find_room(ferry_shm_iface_t *iface)
{
    ferry_ring_segment_t *segment;
    ucs_list_for_each (segment, &iface->segments, in_segments) {
        if (segment->spare_count > 0 || segment->fresh < segment->capacity) {
            return segment;
        }
    }
    return NULL;
}

ferry_ring_t *ferry_ring_acquire(ferry_shm_ep_t *ep, uint32_t data_size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t stride = (ferry_ring_footprint(data_size) + page - 1) / page * page;
    ferry_ring_segment_t *segment = find_room((ferry_shm_iface_t *)ep->super.iface);
    ep->segment = segment = segment != NULL ? segment : add_segment(ep, data_size, stride);
    if (segment == NULL) {
        return NULL;
    }
    segment->users++;
    if (segment->spare_count > 0) {
        return memset(segment->spare[--segment->spare_count], 0, sizeof(ferry_ring_t));
    }
    char *start = segment->memory.address;
    start += -(uintptr_t)start & (_Alignof(ferry_ring_t) - 1);
    return (ferry_ring_t *)(start + segment->fresh++ * stride);
}

void ferry_ring_release(ferry_shm_ep_t *ep, bool is_detached)
{
    ferry_ring_segment_t *segment = ep->segment;
    if (is_detached) {
        segment->spare[segment->spare_count++] = ep->reader.ring;
    }
    ep->reader.ring = NULL;
    if (--segment->users == 0) {
        ferry_ep_t *base = ep->super.peer->base;
        base->ops->mem_free(base, segment->memory.handle);
        ucs_list_del(&segment->in_segments);
        free(segment->memory.key);
        free(segment);
    }
}
