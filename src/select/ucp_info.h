/* Which resources UCP opened and chose. It tells that only in print. */
#ifndef FERRY_SELECT_UCP_INFO_H
#define FERRY_SELECT_UCP_INFO_H

#include <stdbool.h>

#include <ucp/api/ucp.h>

typedef void (*ferry_resource_visitor_t)(const char *transport, const char *device,
                                         bool wireup_only, void *argument);

/* Both return false without memory. */
bool ferry_visit_context(ucp_context_h context, ferry_resource_visitor_t visit, void *argument);
bool ferry_visit_endpoint(ucp_ep_h ep, ferry_resource_visitor_t visit, void *argument);

#endif
