/* An endpoint's fragment size and eager limits, from the lane that UCP has chosen for it, UCX's
 * settings and ferry's parameters. On a card they are the sizes that pml/ucx gets. */
#ifndef FERRY_TRANSPORT_UCP_LIMITS_H
#define FERRY_TRANSPORT_UCP_LIMITS_H

#include "select/ucp_limits.h"
#include "transport/ucp/iface.h"

/* Asking UCP takes long, so peers that have opened the same resources share one. */
typedef struct ferry_ucp_limits {
    ucs_list_link_t in_known_lanes;
    ferry_ucp_protocols_t ucp;
    size_t unsplit_from; /* the site's UCX_ZCOPY_THRESH, if no fragment of ours would reach it */
    bool shares_memory;
    char resources[];
} ferry_ucp_limits_t;

/* False without memory. */
bool ferry_ucp_limits_init(ferry_ucp_iface_t *iface, const ucp_config_t *config);
void ferry_ucp_limits_cleanup(ferry_ucp_iface_t *iface);
/* Sets them, and the flags, for an endpoint that UCP has just created. */
void ferry_ucp_limits_apply(ferry_ucp_ep_t *ep);

#endif
