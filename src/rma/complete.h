/* Completing the operations issued so far: at the origin alone, or at the target too. */
#ifndef FERRY_RMA_COMPLETE_H
#define FERRY_RMA_COMPLETE_H

#include "rma/window.h"

typedef enum ferry_reach {
    FERRY_AT_ORIGIN,
    FERRY_AT_TARGET
} ferry_reach_t;

/* Both return, and so clear, the errors of operations that had already returned. */
int ferry_complete(ferry_target_t *target, ferry_reach_t reach, const char *call);
int ferry_complete_all(ferry_window_t *window, ferry_reach_t reach, const char *call);

/* Waits until our parcels to the target have left this process. */
int ferry_complete_sends(ferry_target_t *target, const char *call);

#endif
