/* A large message between neighbours, copied by both at once through cross-memory attach. */
#ifndef FERRY_P2P_SHARED_COPY_H
#define FERRY_P2P_SHARED_COPY_H

#include "p2p/message.h"

void ferry_shared_copy_listen(void);
/* Copies request->remaining bytes between contiguous buffers. The caller holds the request. */
void ferry_shared_copy(ferry_request_t *request, const ferry_arrival_t *offer);

#endif
