#include "select/notice.h"

#include <stdlib.h>
#include <string.h>

enum {
    LOCAL = 1 << 0,
    FATAL = 1 << 1 /* says why a job cannot run, so it cannot be silenced */
};

static const struct {
    const char *name;
    unsigned flags;
} codes[FERRY_NOTICE_CODES] = {
    [FERRY_NOTICE_TRANSPORT_MISTYPED] = {"transport-mistyped", 0},
    [FERRY_NOTICE_TRANSPORT_ABSENT] = {"transport-absent", LOCAL},
    [FERRY_NOTICE_TRANSPORT_UNKNOWN] = {"transport-unknown", 0},
    [FERRY_NOTICE_WIREUP_MISSING] = {"wireup-missing", 0},
    [FERRY_NOTICE_DEVICE_MISTYPED] = {"device-mistyped", 0},
    [FERRY_NOTICE_DEVICE_ABSENT] = {"device-absent", LOCAL},
    [FERRY_NOTICE_VARIABLE_UNREAD] = {"variable-unread", 0},
    [FERRY_NOTICE_PORT_DOWN] = {"port-down", LOCAL},
    [FERRY_NOTICE_RDMA_UNUSABLE] = {"rdma-unusable", LOCAL},
    [FERRY_NOTICE_RDMA_UNUSED] = {"rdma-unused", 0},
    [FERRY_NOTICE_INTERFACE_FAILED] = {"interface-failed", LOCAL},
    [FERRY_NOTICE_MEMLOCK_LOW] = {"memlock-low", LOCAL},
    [FERRY_NOTICE_SHM_SMALL] = {"shm-small", LOCAL},
    [FERRY_NOTICE_ATTACH_FORBIDDEN] = {"attach-forbidden", LOCAL},
    [FERRY_NOTICE_RANKS_ISOLATED] = {"ranks-isolated", 0},
    [FERRY_NOTICE_OPENIB_ACTIVE] = {"openib-active", 0},
    [FERRY_NOTICE_FOREIGN_FABRIC] = {"foreign-fabric", 0},
    [FERRY_NOTICE_DEVICES_UNMATCHED] = {"devices-unmatched", 0},
    [FERRY_NOTICE_PRIORITY_LOW] = {"priority-low", 0},
    [FERRY_NOTICE_PARAMETER_INVALID] = {"parameter-invalid", FATAL},
    [FERRY_NOTICE_PARAMETER_REPLACED] = {"parameter-replaced", 0},
    [FERRY_NOTICE_PARAMETER_UNKNOWN] = {"parameter-unknown", 0},
    [FERRY_NOTICE_NO_TRANSPORT] = {"no-transport", FATAL},
    [FERRY_NOTICE_NO_NETWORK] = {"no-network", FATAL},
    [FERRY_NOTICE_UCX_TOO_OLD] = {"ucx-too-old", FATAL},
    [FERRY_NOTICE_UCX_FAILED] = {"ucx-failed", FATAL},
    [FERRY_NOTICE_HOST_MISMATCH] = {"host-mismatch", FATAL},
    [FERRY_NOTICE_FAULT_TOLERANCE] = {"fault-tolerance", FATAL},
    [FERRY_NOTICE_COMPONENT_MISSING] = {"component-missing", 0},
    [FERRY_NOTICE_COMPONENT_UNLOADABLE] = {"component-unloadable", 0},
    [FERRY_NOTICE_COMPONENT_EXCLUDED] = {"component-excluded", 0},
    [FERRY_NOTICE_SELECTION_LOST] = {"selection-lost", 0},
    [FERRY_NOTICE_RANKS_DIFFER] = {"ranks-differ", FATAL},
    [FERRY_NOTICE_TRANSPORTS_DIFFER] = {"transports-differ", 0},
    [FERRY_NOTICE_ADDRESS_SHARED] = {"address-shared", 0},
    [FERRY_NOTICE_PEER_UNREACHABLE] = {"peer-unreachable", FATAL},
};

typedef struct owned_verdict {
    ferry_verdict_t verdict;
    ferry_arena_t arena;
    ferry_names_t silenced;
} owned_verdict_t;

const char *ferry_code_name(ferry_code_t code)
{
    return codes[code].name;
}

ferry_verdict_t *ferry_verdict_new(const char *silence)
{
    owned_verdict_t *owned = ferry_must(calloc(1, sizeof(*owned)));
    owned->verdict.priority = FERRY_PRIORITY_DECLINED;
    owned->silenced = ferry_names_split(&owned->arena, silence != NULL ? silence : "");
    return &owned->verdict;
}

ferry_arena_t *ferry_verdict_arena(ferry_verdict_t *verdict)
{
    return &((owned_verdict_t *)verdict)->arena;
}

void ferry_verdict_free(ferry_verdict_t *verdict)
{
    if (verdict != NULL) {
        ferry_arena_free(ferry_verdict_arena(verdict));
        free(verdict->notices);
        free(verdict);
    }
}

void ferry_notify(ferry_verdict_t *verdict, ferry_code_t code, const char *fix, const char *message,
                  ...)
{
    owned_verdict_t *owned = (owned_verdict_t *)verdict;
    if (!(codes[code].flags & FATAL) && ferry_names_contain(&owned->silenced, codes[code].name)) {
        return;
    }
    verdict->notices = ferry_grow(verdict->notices, verdict->notice_count, sizeof(ferry_notice_t));
    va_list arguments;
    va_start(arguments, message);
    verdict->notices[verdict->notice_count++] =
        (ferry_notice_t){.code = codes[code].name,
                         .message = ferry_vformat(&owned->arena, message, arguments),
                         .fix = ferry_format(&owned->arena, "%s", fix),
                         .local = codes[code].flags & LOCAL};
    va_end(arguments);
}

void ferry_verdict_retract(ferry_verdict_t *verdict, ferry_code_t code)
{
    size_t kept = 0;
    for (size_t i = 0; i < verdict->notice_count; i++) {
        if (verdict->notices[i].code != codes[code].name) {
            verdict->notices[kept++] = verdict->notices[i];
        }
    }
    verdict->notice_count = kept;
}
