/* UCX opens all that the settings allow, and one resource that cannot work ends the job. This
 * step leaves such resources out beforehand. It needs only devices and limits, so it can run
 * before UCX has been asked anything. */
#include <fnmatch.h>
#include <string.h>

#include "select/eval.h"

/* The posix transport's queue and its first 512 receive buffers. */
#define SHM_PER_RANK ((uint64_t)5 << 20)
/* Below this, current UCX does not offer the transport at all. */
#define SHM_TO_START ((uint64_t)16 << 20)

/* Each host gives these the same private address, so they never lead to another node. */
#define CONTAINER_BRIDGES                                                                          \
    "@(@(docker|virbr|podman|cni-podman|lxcbr|lxdbr|incusbr)[0-9]*|br-????????????|docker_"        \
    "gwbridge)"

static void avoid(ferry_eval_t *eval, ferry_exclusions_t *set, const char *name, const char *reason)
{
    if (!ferry_names_contain(&set->names, name)) {
        set->reasons =
            ferry_arena_grow(eval->arena, set->reasons, set->names.count, sizeof(reason));
        set->reasons[set->names.count] = reason;
        ferry_names_add(eval->arena, &set->names, name);
    }
}

static const char *reason_for(const ferry_exclusions_t *set, const char *name)
{
    for (size_t i = 0; i < set->names.count; i++) {
        if (strcmp(set->names.items[i], name) == 0) {
            return set->reasons[i];
        }
    }
    return NULL;
}

const char *ferry_avoided_because(const ferry_eval_t *eval, const ferry_resource_t *resource)
{
    const char *reason = reason_for(&eval->avoided_transports, resource->transport);
    return reason != NULL ? reason : reason_for(&eval->avoided_devices, resource->device);
}

static bool wants(const ferry_eval_t *eval, const char *transport)
{
    return ferry_tls_use(&eval->ucx_tls, transport) != FERRY_USE_NONE;
}

bool ferry_device_is_named(const ferry_eval_t *eval, const ferry_device_t *device)
{
    const ferry_list_t *list = &eval->ucx_devices[FERRY_DEVICE_NETWORK];
    for (size_t i = 0; i < list->words.count && !list->negated; i++) {
        if (ferry_device_covers(device, list->words.items[i]) ||
            ferry_device_word_names(list->words.items[i], device->name, list->ucx_version)) {
            return true;
        }
    }
    return false;
}

static void check_memlock(ferry_eval_t *eval)
{
    const ferry_limits_t *limits = &eval->inventory->limits;
    /* Outside a job, an exempt administrator is asking on behalf of users who are not. */
    if (!limits->memlock_known || limits->memlock >= FERRY_MEMLOCK_FOR_MESSAGES ||
        (limits->memlock_exempt && eval->settings->ranks > 0)) {
        return;
    }
    ferry_names_t cards = {0};
    ferry_for_each_device (device, eval->inventory) {
        if (device->rdma && device->state != FERRY_PORT_DOWN &&
            (ferry_device_is_named(eval, device) ||
             ferry_net_devices_include(eval, device->name))) {
            ferry_names_add(eval->arena, &cards, device->name);
        }
    }
    const char *limit = ferry_size_text(eval->arena, limits->memlock);
    bool unusable = ferry_memlock_forbids_rdma(limits);
    bool wanted = false;
    for (const ferry_transport_t *known = ferry_transports; known->name != NULL; known++) {
        if (cards.count > 0 && known->type == FERRY_DEVICE_NETWORK &&
            known->role != FERRY_ROLE_TCP && wants(eval, known->name)) {
            wanted = true;
            if (unusable) {
                avoid(eval, &eval->avoided_transports, known->name,
                      ferry_format(eval->arena, "the memlock limit is only %s", limit));
            }
        }
    }
    if (wanted) {
        ferry_notify(eval->verdict, FERRY_NOTICE_MEMLOCK_LOW, FERRY_MEMLOCK_FIX,
                     "The memlock limit (locked memory, ulimit -l) is %s. RDMA on %s %s.", limit,
                     ferry_names_prose(eval->arena, &cards),
                     unusable ? "needs at least 64 MiB to start, so it is left out; any traffic "
                                "between nodes falls back to TCP"
                     : limits->memlock_exempt
                         ? "will fail for users who, unlike this one, lack CAP_IPC_LOCK"
                         : "will fail once the buffers of large messages pass that");
    }
}

static unsigned local_ranks(const ferry_eval_t *eval)
{
    return eval->settings->local_ranks > 0 ? eval->settings->local_ranks
                                           : eval->inventory->limits.cores;
}

static uint64_t shm_needed(const ferry_eval_t *eval)
{
    uint64_t needed = local_ranks(eval) * SHM_PER_RANK;
    return needed > SHM_TO_START ? needed : SHM_TO_START;
}

bool ferry_shm_is_small(const ferry_eval_t *eval)
{
    const ferry_limits_t *limits = &eval->inventory->limits;
    return limits->shm_folder != NULL && limits->shm_free < shm_needed(eval);
}

static void check_shared_memory(ferry_eval_t *eval)
{
    if (!ferry_shm_is_small(eval) || !wants(eval, "posix")) {
        return;
    }
    const ferry_limits_t *limits = &eval->inventory->limits;
    unsigned ranks = local_ranks(eval);
    const char *folder = ferry_printable(eval->arena, limits->shm_folder);
    avoid(eval, &eval->avoided_transports, "posix",
          ferry_format(eval->arena, "%s is too small", folder));
    ferry_notify(eval->verdict, FERRY_NOTICE_SHM_SMALL,
                 "Enlarge it (docker run --shm-size=1g), point UCX_POSIX_DIR at a larger tmpfs, or "
                 "leave posix out of UCX_TLS",
                 "%s has %s available, and the posix transport needs %s for %u %s, so it is "
                 "left out%s.",
                 folder, ferry_size_text(eval->arena, limits->shm_free),
                 ferry_size_text(eval->arena, shm_needed(eval)), ranks,
                 ranks == 1 ? "rank" : "ranks", wants(eval, "sysv") ? " in favour of sysv" : "");
}

static void check_isolation(ferry_eval_t *eval)
{
    const char *isolation = eval->inventory->limits.isolation;
    bool by_link = wants(eval, "posix");
    if (isolation == NULL || eval->settings->local_ranks < 2 || !(by_link || wants(eval, "cma"))) {
        return;
    }
    const char *reason = ferry_format(eval->arena, "this rank %s", isolation);
    avoid(eval, &eval->avoided_transports, "cma", reason);
    /* Leaving posix out also works when only one of two local peers knows. */
    if (wants(eval, "sysv")) {
        avoid(eval, &eval->avoided_transports, "posix", reason);
    } else {
        eval->verdict->fallback.posix_by_name = by_link;
    }
    ferry_notify(eval->verdict, FERRY_NOTICE_RANKS_ISOLATED,
                 "Start the ranks of a node inside one container, from a program that is not "
                 "setuid; or accept this with UCX_TLS=^cma,posix",
                 "This rank %s, so other ranks on the node may not open its memory. Cross-memory "
                 "attach (cma) is left out%s, and large messages are copied twice.",
                 isolation,
                 wants(eval, "sysv") ? ", shared memory is sysv"
                 : by_link           ? ", posix segments are opened by name"
                                     : "");
}

static void check_cma(ferry_eval_t *eval)
{
    const ferry_inventory_t *inventory = eval->inventory;
    if (inventory->limits.cma_forbidden == NULL || !wants(eval, "cma")) {
        return;
    }
    avoid(eval, &eval->avoided_transports, "cma", inventory->limits.cma_forbidden);
    ferry_for_each_resource (resource, inventory) {
        const ferry_transport_t *known = ferry_transport_find(resource->transport);
        if (known != NULL && (known->traits & FERRY_TRAIT_MAPS) && wants(eval, known->name)) {
            return;
        }
    }
    if (eval->settings->local_ranks != 1) {
        ferry_notify(eval->verdict, FERRY_NOTICE_ATTACH_FORBIDDEN,
                     "Permit it (sysctl kernel.yama.ptrace_scope=1; --cap-add SYS_PTRACE for a "
                     "container), or accept this with UCX_TLS=^cma",
                     "Cross-memory attach (cma) is not permitted: %s. Large messages within the "
                     "node are copied twice.",
                     inventory->limits.cma_forbidden);
    }
}

static bool is_container_bridge(const ferry_device_t *device)
{
    return fnmatch(CONTAINER_BRIDGES, device->name, FNM_EXTMATCH) == 0;
}

static void check_bridges(ferry_eval_t *eval)
{
    const ferry_inventory_t *inventory = eval->inventory;
    bool has_better = false;
    ferry_for_each_device (device, inventory) {
        has_better |= !device->rdma && ferry_device_may_work(device) &&
                      !is_container_bridge(device) && strcmp(device->name, "lo") != 0;
    }
    ferry_for_each_device (device, inventory) {
        if (has_better && eval->ucx_devices[FERRY_DEVICE_NETWORK].everything &&
            ferry_device_may_work(device) && is_container_bridge(device)) {
            avoid(eval, &eval->avoided_devices, device->name,
                  "a container bridge does not lead to other nodes");
        }
    }
}

static bool device_works_otherwise(const ferry_inventory_t *inventory, const char *device)
{
    ferry_for_each_resource (resource, inventory) {
        if (resource->failure == NULL && strcmp(resource->device, device) == 0) {
            return true;
        }
    }
    return false;
}

/* UCX cannot leave out one pair, only a whole device or a whole transport. */
static void check_failures(ferry_eval_t *eval)
{
    const ferry_inventory_t *inventory = eval->inventory;
    ferry_names_t failed = {0};
    const char *first_failure = NULL;
    bool any_rdma = false;
    /* Not what this step itself leaves out, so that every broken resource is named. */
    const ferry_eval_t before = *eval;
    ferry_for_each_resource (resource, inventory) {
        if (resource->failure == NULL || resource->opened != FERRY_USE_NONE ||
            !wants(eval, resource->transport) ||
            !ferry_devices_include(&eval->ucx_devices[resource->type], resource->device) ||
            (inventory->live && ferry_avoided_because(&before, resource) != NULL)) {
            continue;
        }
        const char *pair =
            ferry_format(eval->arena, "%s/%s", resource->transport, resource->device);
        const char *reason = ferry_format(eval->arena, "%s does not open", pair);
        if (resource->type == FERRY_DEVICE_NETWORK &&
            !device_works_otherwise(inventory, resource->device)) {
            avoid(eval, &eval->avoided_devices, resource->device, reason);
        } else {
            avoid(eval, &eval->avoided_transports, resource->transport, reason);
        }
        ferry_names_add(eval->arena, &failed, pair);
        first_failure = first_failure != NULL ? first_failure : resource->failure;
        any_rdma |= ferry_resource_role(resource) == FERRY_ROLE_RDMA;
    }
    if (failed.count > 0) {
        ferry_notify(eval->verdict, FERRY_NOTICE_INTERFACE_FAILED,
                     any_rdma
                         ? "Check ulimit -l (it should be unlimited) and ibv_devinfo, or leave "
                           "it out with UCX_TLS or UCX_NET_DEVICES"
                         : "See what ucx_info -d prints for it, or leave it out with UCX_TLS "
                           "or UCX_NET_DEVICES",
                     "%s cannot be used, and is left out: %s.",
                     ferry_names_prose(eval->arena, &failed), first_failure);
    }
}

static void keep_device(ferry_eval_t *eval, ferry_names_t *names, const char *name)
{
    if (strcmp(name, FERRY_NO_DEVICE) != 0 && ferry_net_devices_include(eval, name) &&
        !ferry_names_contain(&eval->avoided_devices.names, name)) {
        ferry_names_add(eval->arena, names, name);
    }
}

static const char *remaining_devices(ferry_eval_t *eval)
{
    ferry_names_t names = {0};
    ferry_for_each_device (device, eval->inventory) {
        if (ferry_device_may_work(device)) {
            keep_device(eval, &names, device->name);
        }
    }
    ferry_for_each_resource (resource, eval->inventory) {
        if (resource->type == FERRY_DEVICE_NETWORK) {
            keep_device(eval, &names, resource->device);
        }
    }
    return names.count <= FERRY_MAX_DEVICE_WORDS ? ferry_names_join(eval->arena, &names, ",")
                                                 : NULL;
}

void ferry_plan_fallback(ferry_eval_t *eval)
{
    check_memlock(eval);
    check_shared_memory(eval);
    check_isolation(eval);
    check_cma(eval);
    check_bridges(eval);
    check_failures(eval);

    ferry_fallback_t *fallback = &eval->verdict->fallback;
    if (eval->avoided_transports.names.count > 0) {
        fallback->tls =
            ferry_tls_without(eval->arena, &eval->ucx_tls, &eval->avoided_transports.names);
    }
    if (eval->avoided_devices.names.count > 0) {
        fallback->net_devices = remaining_devices(eval);
        if (fallback->net_devices == NULL) { /* more than UCX can be told */
            eval->avoided_devices.names.count = 0;
        }
    }
}
