/* Which transports UCX opened and chose, and what they can do. */
#ifndef FERRY_TRANSPORT_UCP_RESOURCES_H
#define FERRY_TRANSPORT_UCP_RESOURCES_H

#include <stdbool.h>

#include <ucp/api/ucp.h>

#include "export.h"

/* Both return "transport/device" words with a space between, to be freed; NULL without memory. */
char *ferry_resources_of_context(ucp_context_h context);
FERRY_INTERNAL char *ferry_resources_of_endpoint(ucp_ep_h ep);

/* Whether such words name RC or DC, on which a card reads and writes remote memory by itself. */
FERRY_INTERNAL bool ferry_resources_have_reliable(const char *resources);

/* Sets FERRY_CAN_* by what the context opened for traffic. False without memory. */
bool ferry_resources_abilities(ucp_context_h context, unsigned *abilities);
/* What one resource adds to those. */
FERRY_INTERNAL unsigned ferry_resource_abilities(const char *transport, const char *device);

#endif
