/* Notice codes. Scripts match on them, so none is ever renamed or reused. */
#ifndef FERRY_SELECT_NOTICE_H
#define FERRY_SELECT_NOTICE_H

#include <ferry/select.h>

#include "select/text.h"

typedef enum ferry_code {
    FERRY_NOTICE_TRANSPORT_MISTYPED,
    FERRY_NOTICE_TRANSPORT_ABSENT,
    FERRY_NOTICE_TRANSPORT_UNKNOWN,
    FERRY_NOTICE_WIREUP_MISSING,
    FERRY_NOTICE_DEVICE_MISTYPED,
    FERRY_NOTICE_DEVICE_ABSENT,
    FERRY_NOTICE_VARIABLE_UNREAD,
    FERRY_NOTICE_PORT_DOWN,
    FERRY_NOTICE_RDMA_UNUSABLE,
    FERRY_NOTICE_RDMA_UNUSED,
    FERRY_NOTICE_INTERFACE_FAILED,
    FERRY_NOTICE_MEMLOCK_LOW,
    FERRY_NOTICE_SHM_SMALL,
    FERRY_NOTICE_ATTACH_FORBIDDEN,
    FERRY_NOTICE_RANKS_ISOLATED,
    FERRY_NOTICE_OPENIB_ACTIVE,
    FERRY_NOTICE_FOREIGN_FABRIC,
    FERRY_NOTICE_DEVICES_UNMATCHED,
    FERRY_NOTICE_PRIORITY_LOW,
    FERRY_NOTICE_PARAMETER_INVALID,
    FERRY_NOTICE_PARAMETER_REPLACED,
    FERRY_NOTICE_PARAMETER_UNKNOWN,
    FERRY_NOTICE_NO_TRANSPORT,
    FERRY_NOTICE_NO_NETWORK,
    FERRY_NOTICE_UCX_TOO_OLD,
    FERRY_NOTICE_UCX_FAILED,
    FERRY_NOTICE_HOST_MISMATCH,
    FERRY_NOTICE_FAULT_TOLERANCE,
    FERRY_NOTICE_COMPONENT_MISSING,
    FERRY_NOTICE_COMPONENT_UNLOADABLE,
    FERRY_NOTICE_COMPONENT_EXCLUDED,
    FERRY_NOTICE_SELECTION_LOST,
    FERRY_NOTICE_RANKS_DIFFER,
    FERRY_NOTICE_TRANSPORTS_DIFFER,
    FERRY_NOTICE_ADDRESS_SHARED,
    FERRY_NOTICE_PEER_UNREACHABLE,
    FERRY_NOTICE_CODES
} ferry_code_t;

FERRY_INTERNAL const char *ferry_code_name(ferry_code_t code);

/* An empty verdict that declines. `silence` is the value of pml_ferry_silence, or NULL. */
FERRY_INTERNAL ferry_verdict_t *ferry_verdict_new(const char *silence);
/* For strings that should live as long as the verdict. */
FERRY_INTERNAL ferry_arena_t *ferry_verdict_arena(ferry_verdict_t *verdict);
/* Adds a notice, unless its code is silenced. `fix` is copied. */
FERRY_INTERNAL void ferry_notify(ferry_verdict_t *verdict, ferry_code_t code, const char *fix,
                                 const char *message, ...) FERRY_PRINTF(4);
FERRY_INTERNAL void ferry_verdict_retract(ferry_verdict_t *verdict, ferry_code_t code);

#endif
