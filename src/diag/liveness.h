/* Why a peer does not reply, as far as the kernel can tell. */
#ifndef FERRY_DIAG_LIVENESS_H
#define FERRY_DIAG_LIVENESS_H

#include "transport/connect.h"

/* Whether the peer, which may be NULL, is behind TCP, and a connection to its host is
 * retransmitting in vain. The host of a busy process still acknowledges what it is sent. */
bool ferry_network_is_dead(const ferry_peer_t *peer);
/* Whether it is on this node, and stopped by a signal or a debugger. */
bool ferry_process_is_stopped(const ferry_peer_t *peer);

#endif
