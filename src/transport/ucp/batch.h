/* Several small messages in one fragment of type FERRY_AM_BATCH. Its payload is a run of
 *
 *   | length 2 | type 1 | header size 1 | header | payload |
 *
 * Sends that found UCP full have waited anyway, and leave together. Those of a long burst are
 * also held on purpose, until the next poll of the program or the helper thread. A burst is the
 * sends to one peer with no poll of the program's, and no pause, between.
 */
#ifndef FERRY_TRANSPORT_UCP_BATCH_H
#define FERRY_TRANSPORT_UCP_BATCH_H

#include "transport/ucp/operation.h"

/* Whether the send is past the start of a burst that may be coalesced. */
bool ferry_ucp_burst_is_long(ferry_ucp_ep_t *ep, unsigned flags, size_t length);
/* Counts a send that was not. */
void ferry_ucp_burst_extend(ferry_ucp_ep_t *ep, unsigned flags, size_t length);
bool ferry_ucp_holds(ferry_ep_t *super, const ferry_pending_send_t *send);

/* Whether the first pending send and the next fit one batch. */
bool ferry_ucp_starts_batch(const ferry_pending_send_t *first);
/* Moves as many as fit into the operation's bounce buffer, and returns their size. */
size_t ferry_ucp_pack_batch(ferry_ucp_operation_t *operation);
ferry_am_handler_t ferry_ucp_on_batch;

#endif
