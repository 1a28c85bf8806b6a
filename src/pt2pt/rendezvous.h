/* Moving the data of a message once its receive is known. */
#ifndef FERRY_PT2PT_RENDEZVOUS_H
#define FERRY_PT2PT_RENDEZVOUS_H

#include "pt2pt/message.h"

void ferry_rendezvous_init(ferry_worker_t *worker);

/* Copies the start of an RTS's data without its sender, who may be computing. False if it cannot.
 */
bool ferry_rendezvous_read(const ferry_match_t *rts, void *to, size_t length);

/* The receiver's side. The caller holds a reference to the request. */
void ferry_rendezvous_answer_rts(ferry_request_t *request, const ferry_match_t *rts);
void ferry_rendezvous_get(ferry_request_t *request, const void *descriptor, size_t length);
/* Fills in the receive's id. */
void ferry_rendezvous_send_cts(ferry_request_t *request, ferry_cts_header_t cts);
void ferry_rendezvous_send_ats(ferry_request_t *request, const ferry_match_t *match);

/* The sender's side. */
void ferry_rendezvous_send_data(ferry_request_t *request, ferry_data_header_t part, bool by_rndv);
/* Whether the peer may want a CTS from us through the socket that this send is about to fill.
 * Behind the data, it would make the two directions take turns. UCP's rendezvous lets nothing pass.
 */
bool ferry_rendezvous_shares_socket(const ferry_request_t *request);

#endif
