/* Cross-memory attach: the kernel copies between this process and a neighbour. Only for a peer
 * that is `attachable`; even then it can refuse special mappings, so callers need another way. */
#ifndef FERRY_LINK_ATTACH_H
#define FERRY_LINK_ATTACH_H

#include "link/peer.h"

FERRY_INTERNAL bool ferry_attach_read(const ferry_peer_t *peer, void *to, uint64_t from,
                                      size_t length);
FERRY_INTERNAL bool ferry_attach_write(const ferry_peer_t *peer, uint64_t to, const void *from,
                                       size_t length);

/* Whether the process id on the peer's card really leads to the peer, and may be read. */
bool ferry_attach_probe(const ferry_peer_t *peer);

#endif
