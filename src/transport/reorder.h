/* Restores the order of fragments, for a transport that promises none. Its sender numbers them. */
#ifndef FERRY_TRANSPORT_REORDER_H
#define FERRY_TRANSPORT_REORDER_H

#include "transport/transport.h"

#define FERRY_SEQUENCE_MASK 0xffffffU

typedef struct ferry_fragment {
    uint32_t sequence;
    unsigned type;
    bool is_rndv; /* `data` is a descriptor, which the transport keeps valid */
    const char *header;
    size_t header_size;
    const char *data;
    size_t length;
} ferry_fragment_t;

/* One for each endpoint. */
typedef struct ferry_reorder {
    uint32_t next_sequence;
    ucs_list_link_t out_of_order;
} ferry_reorder_t;

static inline void ferry_reorder_init(ferry_reorder_t *reorder)
{
    reorder->next_sequence = 0;
    ucs_list_head_init(&reorder->out_of_order);
}

/* Counts the fragment, if it is next and nothing but its dispatch remains to be done. */
static inline bool ferry_reorder_pass(ferry_reorder_t *reorder, ferry_peer_t *peer,
                                      uint32_t sequence)
{
    if (FERRY_UNLIKELY(((sequence ^ reorder->next_sequence) & FERRY_SEQUENCE_MASK) != 0 ||
                       !ucs_list_is_empty(&reorder->out_of_order) || peer->upgrade_countdown > 0)) {
        return false;
    }
    reorder->next_sequence++;
    peer->has_been_heard = true;
    return true;
}

/* Dispatches the fragment and those that waited for it, or keeps a copy until its turn. */
void ferry_reorder_receive(ferry_reorder_t *reorder, ferry_peer_t *peer,
                           const ferry_fragment_t *fragment);
void ferry_reorder_purge(ferry_reorder_t *reorder);

#endif
