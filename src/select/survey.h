/* Starts UCX and reaches the verdict on the live machine, probing no more than it has to. */
#ifndef FERRY_SELECT_SURVEY_H
#define FERRY_SELECT_SURVEY_H

#include <ucp/api/ucp.h>

#include "select/inventory.h"

/* Creates a context and its worker, or leaves nothing behind. */
typedef ucs_status_t (*ferry_ucx_starter_t)(ucp_config_t *config, ucp_context_h *context,
                                            void *argument);

/* With `thorough`, every resource and its capabilities are listed even if all is well. UCX is
 * left running if the inventory has `ucx_started`, whatever the verdict. */
FERRY_INTERNAL ferry_inventory_t *ferry_survey(const ferry_settings_t *settings, bool thorough,
                                               ferry_ucx_starter_t start, void *argument);

#endif
