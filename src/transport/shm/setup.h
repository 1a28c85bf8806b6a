/* Who gets a ring, and how messages move onto it and off again without losing their order.
 *
 *   reader                                writer
 *   allocates it       -- RING_ATTACH ->  maps it, or answers RING_REJECT
 *   starts to poll it  <- RING_START  --  its last message on the base endpoint
 *   wants it back      -- RING_RECALL ->
 *   drains, frees it   <- RING_STOP   --  its first one there again
 *
 *   RING_ATTACH: | address 8 | data size 8 | the base transport's key |
 */
#ifndef FERRY_TRANSPORT_SHM_SETUP_H
#define FERRY_TRANSPORT_SHM_SETUP_H

#include "transport/shm/shm.h"

/* Peers get rings once iface->observer is among the worker's. */
void ferry_shm_setup_init(ferry_shm_iface_t *iface);
void ferry_shm_upgrade(ferry_iface_t *iface, ferry_peer_t *peer);
/* Both give up the two rings without a word to the peer. The first reads ours to its end. */
void ferry_shm_disconnect(ferry_ep_t *ep);
void ferry_shm_purge(ferry_ep_t *super, ucs_status_t status);

#endif
