/* Ending a worker without losing a message or upsetting a peer. The host takes these steps in
 * order, making progress throughout:
 *
 *   1. ferry_shutdown_send_fins, then wait while ferry_shutdown_awaited_peer.
 *   2. A fence of the whole job. No rank needs an answer from another any more.
 *   3. ferry_shutdown_close_endpoints, then wait while ferry_shutdown_closing_peer.
 *   4. Another fence. No rank needs another to acknowledge its flush any more.
 *   5. ferry_transports_close.
 *
 * Fences do not reach other jobs, so their peers exchange a FIN:
 *
 *   header: | the sender needs a FIN in return 1 |
 *
 * Once `patient` is false, the waits leave out peers of other jobs that have disconnected from us:
 * they may compute for days. */
#ifndef FERRY_TRANSPORT_SHUTDOWN_H
#define FERRY_TRANSPORT_SHUTDOWN_H

#include "core/peer.h"

FERRY_INTERNAL void ferry_shutdown_send_fins(ferry_worker_t *worker);
FERRY_INTERNAL ferry_peer_t *ferry_shutdown_awaited_peer(ferry_worker_t *worker, bool patient);
FERRY_INTERNAL void ferry_shutdown_close_endpoints(ferry_worker_t *worker);
FERRY_INTERNAL ferry_peer_t *ferry_shutdown_closing_peer(ferry_worker_t *worker, bool patient);

/* For src/transport alone. */
void ferry_shutdown_init(ferry_worker_t *worker);
void ferry_shutdown_answer_fin(ferry_peer_t *peer);

#endif
