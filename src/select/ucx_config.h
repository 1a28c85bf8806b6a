/* UCX's configuration for ferry's own context. It is never passed through the environment, which is
 * the program's, and which another of its threads may be reading. */
#ifndef FERRY_SELECT_UCX_CONFIG_H
#define FERRY_SELECT_UCX_CONFIG_H

#include <ucp/api/ucp.h>

#include <ferry/select.h>

/* The user's settings, with ferry's defaults and the fallback. To be released if this succeeds. */
ucs_status_t ferry_ucx_config_read(const ferry_fallback_t *fallback, ucp_config_t **config);

#endif
