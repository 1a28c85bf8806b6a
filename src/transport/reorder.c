#include "transport/reorder.h"

#include <stdlib.h>

#include "core/log.h"

typedef struct kept_fragment {
    ucs_list_link_t link;
    ferry_fragment_t fragment;
    char bytes[];
} kept_fragment_t;

static uint32_t distance(const ferry_reorder_t *reorder, const ferry_fragment_t *fragment)
{
    return (fragment->sequence - reorder->next_sequence) & FERRY_SEQUENCE_MASK;
}

static FERRY_NOINLINE void keep(ferry_reorder_t *reorder, const ferry_fragment_t *fragment)
{
    size_t length = fragment->is_rndv ? 0 : fragment->length;
    kept_fragment_t *kept =
        ferry_require_memory(malloc(sizeof(*kept) + fragment->header_size + length),
                             "a message that arrived out of order");
    kept->fragment = *fragment;
    kept->fragment.header = kept->bytes;
    ferry_copy(kept->bytes, fragment->header, fragment->header_size);
    if (!fragment->is_rndv) {
        kept->fragment.data = kept->bytes + fragment->header_size;
        ferry_copy(kept->bytes + fragment->header_size, fragment->data, length);
    }
    ucs_list_link_t *before = reorder->out_of_order.prev;
    while (before != &reorder->out_of_order &&
           distance(reorder, &ucs_container_of(before, kept_fragment_t, link)->fragment) >
               distance(reorder, fragment)) {
        before = before->prev;
    }
    ucs_list_insert_after(before, &kept->link);
}

static FERRY_NOINLINE void upgrade(ferry_peer_t *peer)
{
    ferry_iface_t *iface;
    ucs_list_for_each (iface, &peer->worker->ifaces, in_ifaces) {
        if (iface->ops->upgrade != NULL) {
            iface->ops->upgrade(iface, peer);
        }
    }
}

static FERRY_ALWAYS_INLINE void deliver(ferry_reorder_t *reorder, ferry_peer_t *peer,
                                        const ferry_fragment_t *fragment)
{
    reorder->next_sequence++;
    peer->has_been_heard = true;
    /* Stall queries and the like do not make a peer busy, nor do the pieces of one message. */
    if (FERRY_UNLIKELY(peer->upgrade_countdown > 0) && fragment->type != FERRY_AM_PIECE &&
        (fragment->type < FERRY_AM_DIAG || fragment->type >= FERRY_AM_RMA) &&
        --peer->upgrade_countdown == 0) {
        upgrade(peer);
    }
    ferry_worker_dispatch(peer->worker, peer, fragment->type, fragment->header, fragment->data,
                          fragment->length);
}

static FERRY_NOINLINE void deliver_kept(ferry_reorder_t *reorder, ferry_peer_t *peer)
{
    kept_fragment_t *kept;
    kept_fragment_t *next;
    ucs_list_for_each_safe (kept, next, &reorder->out_of_order, link) {
        if (distance(reorder, &kept->fragment) != 0) {
            return;
        }
        ucs_list_del(&kept->link);
        deliver(reorder, peer, &kept->fragment);
        free(kept);
    }
}

void ferry_reorder_receive(ferry_reorder_t *reorder, ferry_peer_t *peer,
                           const ferry_fragment_t *fragment)
{
    if (FERRY_UNLIKELY(distance(reorder, fragment) != 0)) {
        keep(reorder, fragment);
        return;
    }
    deliver(reorder, peer, fragment);
    if (FERRY_UNLIKELY(!ucs_list_is_empty(&reorder->out_of_order))) {
        deliver_kept(reorder, peer);
    }
}

void ferry_reorder_purge(ferry_reorder_t *reorder)
{
    kept_fragment_t *kept;
    kept_fragment_t *next;
    ucs_list_for_each_safe (kept, next, &reorder->out_of_order, link) {
        free(kept);
    }
    ucs_list_head_init(&reorder->out_of_order);
}
