/* Control messages are for rare, small matters: copied when sent, and delivered whole. */
#ifndef FERRY_TRANSPORT_CONTROL_H
#define FERRY_TRANSPORT_CONTROL_H

#include "core/peer.h"

FERRY_INTERNAL void ferry_control_listen(ferry_worker_t *worker, unsigned type,
                                         ferry_control_handler_t *handler);
FERRY_INTERNAL void ferry_control_send(ferry_peer_t *peer, unsigned type, const void *message,
                                       size_t size);

#endif
