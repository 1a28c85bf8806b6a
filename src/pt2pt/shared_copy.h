/* A large message between local peers, copied by both at once through cross-memory attach. */
#ifndef FERRY_PT2PT_SHARED_COPY_H
#define FERRY_PT2PT_SHARED_COPY_H

#include "pt2pt/message.h"

void ferry_shared_copy_init(ferry_worker_t *worker);
/* Copies request->remaining bytes between contiguous buffers. The caller holds a reference. */
void ferry_shared_copy(ferry_request_t *request, const ferry_match_t *rts);

#endif
