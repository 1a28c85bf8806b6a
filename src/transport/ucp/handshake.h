/* The first active message that is not short makes UCP ask for the id of the peer's endpoint. Until
 * the answer has been read, which takes a poll at each end, nothing leaves. Tagged messages need no
 * such id, so a program may count on not waiting for it.
 *
 *   RC                 UCP's wire-up brings the id, before anything can be sent
 *   UD and TCP         The first message waits for a connection anyway, so ferry asks then
 *   DC, shared memory  ferry asks at the first long fragment. Meanwhile a second, interim endpoint
 *                      carries the fragments, in pieces that are short:
 *
 *   FERRY_AM_PIECE: | size of header and payload 2 | type 1 | header size 1 |  some of their bytes
 */
#ifndef FERRY_TRANSPORT_UCP_HANDSHAKE_H
#define FERRY_TRANSPORT_UCP_HANDSHAKE_H

#include "transport/ucp/limits.h"

/* For an endpoint whose limits have been set. */
void ferry_ucp_handshake_init(ferry_ucp_ep_t *ep);
/* Whether the send's next fragment must go by ferry_ucp_send_pieces. It may start the handshake. */
bool ferry_ucp_needs_pieces(ferry_ucp_ep_t *ep, const ferry_pending_send_t *send);
/* As the transport's send_pending. */
bool ferry_ucp_send_pieces(ferry_ucp_ep_t *ep, ferry_pending_send_t *send);
ferry_am_handler_t ferry_ucp_on_piece;
void ferry_ucp_handshake_purge(ferry_ucp_ep_t *ep);

#endif
