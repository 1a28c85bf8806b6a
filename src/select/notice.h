/* Notice codes. Scripts match on them, so none is ever renamed or reused. */
#ifndef FERRY_SELECT_NOTICE_H
#define FERRY_SELECT_NOTICE_H

#include <ferry/select.h>

#include "select/text.h"

/* A NODE notice is about one node. A FATAL one says why a job cannot run, and is never silenced. */
#define FERRY_FOR_EACH_NOTICE_CODE(X)                                                              \
    X(TRANSPORT_MISTYPED, "transport-mistyped", JOB)                                               \
    X(TRANSPORT_ABSENT, "transport-absent", NODE)                                                  \
    X(TRANSPORT_UNKNOWN, "transport-unknown", JOB)                                                 \
    X(WIREUP_MISSING, "wireup-missing", JOB)                                                       \
    X(DEVICE_MISTYPED, "device-mistyped", JOB)                                                     \
    X(DEVICE_ABSENT, "device-absent", NODE)                                                        \
    X(VARIABLE_UNREAD, "variable-unread", JOB)                                                     \
    X(PORT_DOWN, "port-down", NODE)                                                                \
    X(RDMA_UNUSABLE, "rdma-unusable", NODE)                                                        \
    X(RDMA_UNUSED, "rdma-unused", JOB)                                                             \
    X(INTERFACE_FAILED, "interface-failed", NODE)                                                  \
    X(MEMLOCK_LOW, "memlock-low", NODE)                                                            \
    X(SHM_SMALL, "shm-small", NODE)                                                                \
    X(ATTACH_FORBIDDEN, "attach-forbidden", NODE)                                                  \
    X(RANKS_ISOLATED, "ranks-isolated", JOB)                                                       \
    X(OPENIB_ACTIVE, "openib-active", JOB)                                                         \
    X(FOREIGN_FABRIC, "foreign-fabric", JOB)                                                       \
    X(DEVICES_UNMATCHED, "devices-unmatched", JOB)                                                 \
    X(PRIORITY_LOW, "priority-low", JOB)                                                           \
    X(PARAMETER_INVALID, "parameter-invalid", FATAL)                                               \
    X(PARAMETER_REPLACED, "parameter-replaced", JOB)                                               \
    X(PARAMETER_UNKNOWN, "parameter-unknown", JOB)                                                 \
    X(NO_TRANSPORT, "no-transport", FATAL)                                                         \
    X(NO_NETWORK, "no-network", FATAL)                                                             \
    X(UCX_TOO_OLD, "ucx-too-old", FATAL)                                                           \
    X(UCX_FAILED, "ucx-failed", FATAL)                                                             \
    X(HOST_MISMATCH, "host-mismatch", FATAL)                                                       \
    X(LIBRARY_CONFLICT, "library-conflict", FATAL)                                                 \
    X(FAULT_TOLERANCE, "fault-tolerance", FATAL)                                                   \
    X(MPIRUN_UNUSABLE, "mpirun-unusable", JOB)                                                     \
    X(COMPONENT_MISSING, "component-missing", JOB)                                                 \
    X(COMPONENT_UNLOADABLE, "component-unloadable", JOB)                                           \
    X(COMPONENT_EXCLUDED, "component-excluded", JOB)                                               \
    X(SELECTION_LOST, "selection-lost", JOB)                                                       \
    X(RANKS_DIFFER, "ranks-differ", FATAL)                                                         \
    X(TRANSPORTS_DIFFER, "transports-differ", JOB)                                                 \
    X(ADDRESS_SHARED, "address-shared", JOB)                                                       \
    X(PEER_UNREACHABLE, "peer-unreachable", FATAL)                                                 \
    X(FERRY_UNUSED, "ferry-unused", JOB)                                                           \
    X(DATA_WRONG, "data-wrong", FATAL)                                                             \
    X(LINK_FAILED, "link-failed", FATAL)                                                           \
    X(LINK_SLOW, "link-slow", JOB)                                                                 \
    X(TCP_FALLBACK, "tcp-fallback", JOB)                                                           \
    X(VERSION_DIFFERS, "version-differs", JOB)                                                     \
    X(SETTING_DIFFERS, "setting-differs", JOB)

#define FERRY_NOTICE_ENUMERATOR(code, name, kind) FERRY_NOTICE_##code,
typedef enum ferry_code {
    FERRY_FOR_EACH_NOTICE_CODE(FERRY_NOTICE_ENUMERATOR) FERRY_NOTICE_CODES
} ferry_code_t;

#define ferry_for_each_decision(decision, verdict)                                                 \
    ferry_for_each (decision, (verdict)->decisions, (verdict)->decision_count)
#define ferry_for_each_notice(notice, verdict)                                                     \
    ferry_for_each (notice, (verdict)->notices, (verdict)->notice_count)

FERRY_INTERNAL const char *ferry_code_name(ferry_code_t code);

/* An empty verdict that declines. `silence` is the value of pml_ferry_silence, or NULL. */
FERRY_INTERNAL ferry_verdict_t *ferry_verdict_new(const char *silence);
/* For strings that should live as long as the verdict. */
FERRY_INTERNAL ferry_arena_t *ferry_verdict_arena(ferry_verdict_t *verdict);
/* `summary` must outlive the verdict. */
FERRY_INTERNAL void ferry_verdict_decline(ferry_verdict_t *verdict, const char *summary);
/* Adds a notice, unless its code is silenced. `fix` is copied. */
FERRY_INTERNAL void ferry_notify(ferry_verdict_t *verdict, ferry_code_t code, const char *fix,
                                 const char *message, ...) FERRY_PRINTF(4);
FERRY_INTERNAL void ferry_verdict_retract(ferry_verdict_t *verdict, ferry_code_t code);

#endif
