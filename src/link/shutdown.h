/* Ending the link without losing a message or upsetting a peer. The host takes these steps in
 * order, making progress throughout:
 *
 *   1. ferry_shutdown_say_goodbye, then wait while ferry_shutdown_awaited_peer.
 *   2. A fence of the whole job. No rank needs an answer from another any more.
 *   3. ferry_shutdown_close_endpoints, then wait while ferry_shutdown_closing_peer.
 *   4. Another fence. No rank needs another to acknowledge its flush any more.
 *   5. ferry_link_close.
 *
 * Fences do not reach other jobs, hence the goodbyes. Once `patient` is false, the waits leave out
 * peers of other jobs that have disconnected from us: they may compute for days. */
#ifndef FERRY_LINK_SHUTDOWN_H
#define FERRY_LINK_SHUTDOWN_H

#include "link/peer.h"

FERRY_INTERNAL void ferry_shutdown_say_goodbye(void);
FERRY_INTERNAL ferry_peer_t *ferry_shutdown_awaited_peer(bool patient);
FERRY_INTERNAL void ferry_shutdown_close_endpoints(void);
FERRY_INTERNAL ferry_peer_t *ferry_shutdown_closing_peer(bool patient);

/* For src/link alone. */
void ferry_shutdown_init(void);
void ferry_shutdown_part(ferry_peer_t *peer);

#endif
