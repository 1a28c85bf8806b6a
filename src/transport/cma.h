/* Cross-memory attach: the kernel copies between this process and a local peer that allows_cma.
 * Even then it can refuse special mappings, so callers need another way. */
#ifndef FERRY_TRANSPORT_CMA_H
#define FERRY_TRANSPORT_CMA_H

#include <sys/uio.h>

#include "core/peer.h"

FERRY_INTERNAL bool ferry_cma_read(const ferry_peer_t *peer, void *to, uint64_t from,
                                   size_t length);
FERRY_INTERNAL bool ferry_cma_write(const ferry_peer_t *peer, uint64_t to, const void *from,
                                    size_t length);
/* Between adjacent bytes here and up to IOV_MAX blocks there. It may change `blocks`. */
FERRY_INTERNAL bool ferry_cma_copy_blocks(const ferry_peer_t *peer, void *here,
                                          struct iovec *blocks, size_t count, bool reads);

/* Whether the process id in the peer's address may be read, and really leads to the peer: the
 * random nonce that the address holds must be where it says. */
bool ferry_cma_probe(const ferry_peer_t *peer);

#endif
