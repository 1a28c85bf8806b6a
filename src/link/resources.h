/* Which transports UCX opened and chose, and what they can do. */
#ifndef FERRY_LINK_RESOURCES_H
#define FERRY_LINK_RESOURCES_H

#include <ucp/api/ucp.h>

#include "export.h"

/* Both return "transport/device" words with a space between, to be freed; NULL without memory. */
char *ferry_resources_of_context(ucp_context_h context);
FERRY_INTERNAL char *ferry_resources_of_endpoint(ucp_ep_h ep);

/* FERRY_CAN_* for such a list. */
unsigned ferry_resources_abilities(const char *resources);

#endif
