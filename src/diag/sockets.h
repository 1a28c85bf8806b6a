/* Over TCP the kernel can tell a busy peer from a dead network: a busy process's host still
 * acknowledges what it is sent. */
#ifndef FERRY_DIAG_SOCKETS_H
#define FERRY_DIAG_SOCKETS_H

#include "link/peer.h"

/* Whether the peer is behind TCP, and a connection to its host is retransmitting in vain. */
bool ferry_network_is_dead(const ferry_peer_t *peer);

#endif
