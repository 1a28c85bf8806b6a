/* The memory of a worker's receive rings. One segment has room for all that the budget and the node
 * allow, because Linux has only 4,096 System V ids for a node. Its pages take memory once used. */
#ifndef FERRY_TRANSPORT_SHM_SEGMENT_H
#define FERRY_TRANSPORT_SHM_SEGMENT_H

#include "transport/shm/shm.h"

typedef struct ferry_ring_segment {
    ucs_list_link_t in_segments;
    ferry_shared_memory_t memory;
    unsigned capacity;
    unsigned fresh; /* the rings from here on have never been used */
    unsigned users;
    unsigned spare_count;
    ferry_ring_t *spare[];
} ferry_ring_segment_t;

/* An empty ring, in ep->segment; or NULL. `data_size` is the same each time. */
ferry_ring_t *ferry_ring_acquire(ferry_shm_ep_t *ep, uint32_t data_size);
/* Gives up ep->reader's. Another peer may have it only if this one is known to have detached. */
void ferry_ring_release(ferry_shm_ep_t *ep, bool is_detached);

#endif
