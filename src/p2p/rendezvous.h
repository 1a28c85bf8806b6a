/* Moving the data of a message once its receive is known. */
#ifndef FERRY_P2P_RENDEZVOUS_H
#define FERRY_P2P_RENDEZVOUS_H

#include "p2p/message.h"
#include "p2p/wire.h"

void ferry_rendezvous_listen(void);

/* The receiver's side. The caller holds the request. */
void ferry_rendezvous_answer(ferry_request_t *request, const ferry_arrival_t *offer);
void ferry_rendezvous_fetch(ferry_request_t *request, const void *ticket, size_t length);
/* Fills in the receive's id. */
void ferry_rendezvous_accept(ferry_request_t *request, ferry_accept_header_t accept);
void ferry_rendezvous_say_done(ferry_request_t *request, const ferry_arrival_t *offer);

/* The sender's side. */
void ferry_rendezvous_send_part(ferry_request_t *request, ferry_part_header_t part, bool as_bulk);

#endif
