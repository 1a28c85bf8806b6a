/* Cross-memory attach: the kernel copies between this process and a neighbour. Only for a peer
 * with which it is permitted; even then it can refuse special mappings, so callers need another
 * way. */
#ifndef FERRY_LINK_ATTACH_H
#define FERRY_LINK_ATTACH_H

#include <sys/uio.h>

#include "link/peer.h"

FERRY_INTERNAL bool ferry_attach_read(const ferry_peer_t *peer, void *to, uint64_t from,
                                      size_t length);
FERRY_INTERNAL bool ferry_attach_write(const ferry_peer_t *peer, uint64_t to, const void *from,
                                       size_t length);
/* Between adjacent bytes here and up to IOV_MAX blocks there. It may change `blocks`. */
FERRY_INTERNAL bool ferry_attach_copy(const ferry_peer_t *peer, void *here, struct iovec *blocks,
                                      size_t count, bool reads);

/* For an identified peer: whether UCX_TLS and the kernel allow it. `attachable` also means that
 * it is the best way to copy a large message. */
FERRY_INTERNAL bool ferry_attach_is_permitted(const ferry_peer_t *peer);

/* Whether the process id on the peer's card really leads to the peer, and may be read. */
bool ferry_attach_probe(const ferry_peer_t *peer);

#endif
