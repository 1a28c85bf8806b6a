/* The transport that reaches every other process: UCP's active messages, over whatever UCX_TLS and
 * UCX_NET_DEVICES allow. Its config is a ucp_config_t. */
#ifndef FERRY_TRANSPORT_UCP_UCP_H
#define FERRY_TRANSPORT_UCP_UCP_H

#include <ucp/api/ucp.h>

#include "transport/transport.h"

extern FERRY_INTERNAL const ferry_transport_ops_t ferry_ucp_transport;

/* For those that call UCP themselves. Each is NULL unless it is open. */
FERRY_INTERNAL ucp_context_h ferry_ucp_context(const ferry_worker_t *worker);
FERRY_INTERNAL ucp_worker_h ferry_ucp_worker(const ferry_worker_t *worker);
FERRY_INTERNAL ucp_ep_h ferry_ucp_ep(const ferry_peer_t *peer);

#endif
