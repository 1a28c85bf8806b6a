/* UCX opens all that the settings allow, and one resource that cannot work ends the job. This
 * step leaves such resources out beforehand. It needs only devices and limits, so it can run
 * before UCX has been asked anything. */
#include <fnmatch.h>
#include <string.h>

#include "select/trial.h"

/* With default queue lengths, RC and UD together pin about 50 MiB of receive buffers. */
#define MEMLOCK_TO_START ((uint64_t)64 << 20)
/* Large messages are pinned where they lie. */
#define MEMLOCK_FOR_MESSAGES ((uint64_t)1 << 30)
/* The posix transport's queue and its first 512 receive buffers. */
#define SHM_PER_RANK ((uint64_t)5 << 20)
/* Below this, current UCX does not offer the transport at all. */
#define SHM_TO_START ((uint64_t)16 << 20)

/* Each host gives these the same private address, so they never lead to another node. */
static const char *const container_bridges[] = {
    "docker[0-9]*", "docker_gwbridge", "virbr[0-9]*",   "podman[0-9]*",   "cni-podman[0-9]*",
    "lxcbr[0-9]*",  "lxdbr[0-9]*",     "incusbr[0-9]*", "br-????????????"};

static void avoid(ferry_trial_t *trial, ferry_names_t *names, const char **reasons,
                  const char *name, const char *reason)
{
    if (!ferry_names_contain(names, name)) {
        reasons[names->count] = reason;
        ferry_names_add(trial->arena, names, name);
    }
}

static void avoid_transport(ferry_trial_t *trial, const char *name, const char *reason)
{
    avoid(trial, &trial->avoided_transports, trial->transport_reasons, name, reason);
}

static void avoid_device(ferry_trial_t *trial, const char *name, const char *reason)
{
    avoid(trial, &trial->avoided_devices, trial->device_reasons, name, reason);
}

static const char *reason_for(const ferry_names_t *names, const char **reasons, const char *name)
{
    for (size_t i = 0; i < names->count; i++) {
        if (strcmp(names->items[i], name) == 0) {
            return reasons[i];
        }
    }
    return NULL;
}

const char *ferry_avoided_because(const ferry_trial_t *trial, const ferry_resource_t *resource)
{
    const char *reason =
        reason_for(&trial->avoided_transports, trial->transport_reasons, resource->transport);
    return reason != NULL
               ? reason
               : reason_for(&trial->avoided_devices, trial->device_reasons, resource->device);
}

static bool wants(const ferry_trial_t *trial, const char *transport)
{
    return ferry_tls_use(&trial->ucx_tls, transport) != FERRY_USE_NONE;
}

bool ferry_device_is_named(const ferry_trial_t *trial, const ferry_device_t *device)
{
    const ferry_list_t *list = &trial->ucx_devices[FERRY_DEVICE_NETWORK];
    for (size_t i = 0; i < list->words.count && !list->negated; i++) {
        if (ferry_device_covers(device, list->words.items[i]) ||
            ferry_device_word_names(list->words.items[i], device->name, list->ucx_version)) {
            return true;
        }
    }
    return false;
}

static bool wants_device(const ferry_trial_t *trial, const ferry_device_t *device)
{
    return ferry_device_is_named(trial, device) ||
           ferry_devices_include(&trial->ucx_devices[FERRY_DEVICE_NETWORK], device->name);
}

static bool has_neighbours(const ferry_trial_t *trial)
{
    return trial->settings->local_ranks != 1;
}

static void check_memlock(ferry_trial_t *trial)
{
    const ferry_limits_t *limits = &trial->inventory->limits;
    /* Outside a job, an exempt administrator is asking on behalf of users who are not. */
    if (!limits->memlock_known || limits->memlock >= MEMLOCK_FOR_MESSAGES ||
        (limits->memlock_exempt && trial->settings->ranks > 0)) {
        return;
    }
    ferry_names_t cards = {0};
    for (size_t i = 0; i < trial->inventory->device_count; i++) {
        const ferry_device_t *device = &trial->inventory->devices[i];
        if (device->rdma && device->state != FERRY_PORT_DOWN && wants_device(trial, device)) {
            ferry_names_add(trial->arena, &cards, device->name);
        }
    }
    const char *limit = ferry_size_text(trial->arena, limits->memlock);
    bool unusable = limits->memlock < MEMLOCK_TO_START && !limits->memlock_exempt;
    bool wanted = false;
    for (const ferry_transport_t *known = ferry_transports; known->name != NULL; known++) {
        if (cards.count > 0 && known->type == FERRY_DEVICE_NETWORK &&
            known->role != FERRY_ROLE_TCP && wants(trial, known->name)) {
            wanted = true;
            if (unusable) {
                avoid_transport(trial, known->name,
                                ferry_format(trial->arena, "the memlock limit is only %s", limit));
            }
        }
    }
    if (wanted) {
        ferry_notify(trial->verdict, FERRY_NOTICE_MEMLOCK_LOW,
                     "Run ulimit -l unlimited where the ranks start: memlock in "
                     "/etc/security/limits.conf, LimitMEMLOCK=infinity in the scheduler's systemd "
                     "unit, or --ulimit memlock=-1 for a container",
                     "The memlock limit (locked memory, ulimit -l) is %s. RDMA on %s %s.", limit,
                     ferry_names_prose(trial->arena, &cards),
                     unusable ? "needs at least 64 MiB to start, so it is left out; any traffic "
                                "between nodes falls back to TCP"
                     : limits->memlock_exempt
                         ? "will fail for users who, unlike this one, lack CAP_IPC_LOCK"
                         : "will fail once the buffers of large messages pass that");
    }
}

static unsigned local_ranks(const ferry_trial_t *trial)
{
    return trial->settings->local_ranks > 0 ? trial->settings->local_ranks
                                            : trial->inventory->limits.cores;
}

static uint64_t shm_needed(const ferry_trial_t *trial)
{
    uint64_t needed = local_ranks(trial) * SHM_PER_RANK;
    return needed > SHM_TO_START ? needed : SHM_TO_START;
}

bool ferry_shm_is_small(const ferry_trial_t *trial)
{
    const ferry_limits_t *limits = &trial->inventory->limits;
    return limits->shm_folder != NULL && limits->shm_free < shm_needed(trial);
}

static void check_shared_memory(ferry_trial_t *trial)
{
    if (!ferry_shm_is_small(trial) || !wants(trial, "posix")) {
        return;
    }
    const ferry_limits_t *limits = &trial->inventory->limits;
    unsigned ranks = local_ranks(trial);
    const char *folder = ferry_printable(trial->arena, limits->shm_folder);
    avoid_transport(trial, "posix", ferry_format(trial->arena, "%s is too small", folder));
    ferry_notify(trial->verdict, FERRY_NOTICE_SHM_SMALL,
                 "Enlarge it (docker run --shm-size=1g), point UCX_POSIX_DIR at a larger tmpfs, or "
                 "leave posix out of UCX_TLS",
                 "%s has %s available, and the posix transport needs %s for %u %s, so it is "
                 "left out%s.",
                 folder, ferry_size_text(trial->arena, limits->shm_free),
                 ferry_size_text(trial->arena, shm_needed(trial)), ranks,
                 ranks == 1 ? "rank" : "ranks", wants(trial, "sysv") ? " in favour of sysv" : "");
}

static void check_isolation(ferry_trial_t *trial)
{
    const char *isolation = trial->inventory->limits.isolation;
    bool by_link = wants(trial, "posix");
    if (isolation == NULL || trial->settings->local_ranks < 2 ||
        !(by_link || wants(trial, "cma"))) {
        return;
    }
    const char *reason = ferry_format(trial->arena, "this rank %s", isolation);
    avoid_transport(trial, "cma", reason);
    /* Leaving posix out also works when only one of two neighbours knows. */
    if (wants(trial, "sysv")) {
        avoid_transport(trial, "posix", reason);
    } else {
        trial->verdict->fallback.posix_by_name = by_link;
    }
    ferry_notify(trial->verdict, FERRY_NOTICE_RANKS_ISOLATED,
                 "Start the ranks of a node inside one container, from a program that is not "
                 "setuid; or accept this with UCX_TLS=^cma,posix",
                 "This rank %s, so its neighbours may not open its memory. Cross-memory attach "
                 "(cma) is left out%s, and large messages are copied twice.",
                 isolation,
                 wants(trial, "sysv") ? ", shared memory is sysv"
                 : by_link            ? ", posix segments are opened by name"
                                      : "");
}

static void check_attach(ferry_trial_t *trial)
{
    const ferry_inventory_t *inventory = trial->inventory;
    if (inventory->limits.attach_barrier == NULL || !wants(trial, "cma")) {
        return;
    }
    avoid_transport(trial, "cma", inventory->limits.attach_barrier);
    for (size_t i = 0; i < inventory->resource_count; i++) {
        const char *name = inventory->resources[i].transport;
        if ((strcmp(name, "xpmem") == 0 || strcmp(name, "knem") == 0) && wants(trial, name)) {
            return;
        }
    }
    if (has_neighbours(trial)) {
        ferry_notify(trial->verdict, FERRY_NOTICE_ATTACH_FORBIDDEN,
                     "Permit it (sysctl kernel.yama.ptrace_scope=1; --cap-add SYS_PTRACE for a "
                     "container), or accept this with UCX_TLS=^cma",
                     "Cross-memory attach (cma) is not permitted: %s. Large messages within the "
                     "node are copied twice.",
                     inventory->limits.attach_barrier);
    }
}

static bool is_container_bridge(const ferry_device_t *device)
{
    for (size_t i = 0; i < FERRY_COUNT(container_bridges); i++) {
        if (fnmatch(container_bridges[i], device->name, 0) == 0) {
            return true;
        }
    }
    return false;
}

static void check_bridges(ferry_trial_t *trial)
{
    const ferry_inventory_t *inventory = trial->inventory;
    bool has_better = false;
    for (size_t i = 0; i < inventory->device_count; i++) {
        const ferry_device_t *device = &inventory->devices[i];
        has_better |= !device->rdma && ferry_device_may_work(device) &&
                      !is_container_bridge(device) && strcmp(device->name, "lo") != 0;
    }
    for (size_t i = 0; i < inventory->device_count; i++) {
        const ferry_device_t *device = &inventory->devices[i];
        if (has_better && trial->ucx_devices[FERRY_DEVICE_NETWORK].everything &&
            ferry_device_may_work(device) && is_container_bridge(device)) {
            avoid_device(trial, device->name, "a container bridge does not lead to other nodes");
        }
    }
}

static bool device_works_otherwise(const ferry_inventory_t *inventory, const char *device)
{
    for (size_t i = 0; i < inventory->resource_count; i++) {
        if (inventory->resources[i].failure == NULL &&
            strcmp(inventory->resources[i].device, device) == 0) {
            return true;
        }
    }
    return false;
}

/* UCX cannot leave out one pair, only a whole device or a whole transport. */
static void check_failures(ferry_trial_t *trial)
{
    const ferry_inventory_t *inventory = trial->inventory;
    ferry_names_t failed = {0};
    const char *first_failure = NULL;
    bool any_rdma = false;
    for (size_t i = 0; i < inventory->resource_count; i++) {
        const ferry_resource_t *resource = &inventory->resources[i];
        if (resource->failure == NULL || resource->opened != FERRY_USE_NONE ||
            !wants(trial, resource->transport) ||
            !ferry_devices_include(&trial->ucx_devices[resource->type], resource->device) ||
            (inventory->live && ferry_avoided_because(trial, resource) != NULL)) {
            continue;
        }
        ferry_names_add(trial->arena, &failed,
                        ferry_format(trial->arena, "%s/%s", resource->transport, resource->device));
        first_failure = first_failure != NULL ? first_failure : resource->failure;
        any_rdma |= ferry_resource_role(resource) == FERRY_ROLE_RDMA;
    }
    for (size_t i = 0; i < inventory->resource_count && failed.count > 0; i++) {
        const ferry_resource_t *resource = &inventory->resources[i];
        const char *pair =
            ferry_format(trial->arena, "%s/%s", resource->transport, resource->device);
        if (resource->failure == NULL || !ferry_names_contain(&failed, pair)) {
            continue;
        }
        const char *reason = ferry_format(trial->arena, "%s does not open", pair);
        if (resource->type == FERRY_DEVICE_NETWORK &&
            !device_works_otherwise(inventory, resource->device)) {
            avoid_device(trial, resource->device, reason);
        } else {
            avoid_transport(trial, resource->transport, reason);
        }
    }
    if (failed.count > 0) {
        ferry_notify(trial->verdict, FERRY_NOTICE_INTERFACE_FAILED,
                     any_rdma
                         ? "Check ulimit -l (it should be unlimited) and ibv_devinfo, or leave "
                           "it out with UCX_TLS or UCX_NET_DEVICES"
                         : "See what ucx_info -d prints for it, or leave it out with UCX_TLS "
                           "or UCX_NET_DEVICES",
                     "%s cannot be used, and is left out: %s.",
                     ferry_names_prose(trial->arena, &failed), first_failure);
    }
}

static const char *remaining_devices(ferry_trial_t *trial)
{
    const ferry_inventory_t *inventory = trial->inventory;
    ferry_names_t names = {0};
    for (size_t i = 0; i < inventory->device_count + inventory->resource_count; i++) {
        const char *name = NULL;
        if (i < inventory->device_count) {
            name =
                ferry_device_may_work(&inventory->devices[i]) ? inventory->devices[i].name : NULL;
        } else if (inventory->resources[i - inventory->device_count].type == FERRY_DEVICE_NETWORK) {
            name = inventory->resources[i - inventory->device_count].device;
        }
        if (name != NULL && strcmp(name, FERRY_NO_DEVICE) != 0 &&
            !ferry_names_contain(&trial->avoided_devices, name) &&
            ferry_devices_include(&trial->ucx_devices[FERRY_DEVICE_NETWORK], name)) {
            ferry_names_add(trial->arena, &names, name);
        }
    }
    return names.count <= FERRY_MOST_DEVICE_WORDS ? ferry_names_join(trial->arena, &names, ",")
                                                  : NULL;
}

void ferry_plan_fallback(ferry_trial_t *trial)
{
    size_t room = trial->inventory->resource_count + trial->inventory->device_count;
    for (const ferry_transport_t *known = ferry_transports; known->name != NULL; known++) {
        room++;
    }
    trial->transport_reasons = ferry_arena_zeroed(trial->arena, room, sizeof(char *));
    trial->device_reasons = ferry_arena_zeroed(trial->arena, room, sizeof(char *));

    check_memlock(trial);
    check_shared_memory(trial);
    check_isolation(trial);
    check_attach(trial);
    check_bridges(trial);
    check_failures(trial);

    ferry_fallback_t *fallback = &trial->verdict->fallback;
    if (trial->avoided_transports.count > 0) {
        fallback->tls =
            ferry_tls_without(trial->arena, &trial->ucx_tls, &trial->avoided_transports);
    }
    if (trial->avoided_devices.count > 0) {
        fallback->net_devices = remaining_devices(trial);
        if (fallback->net_devices == NULL) { /* more than UCX can be told */
            trial->avoided_devices.count = 0;
        }
    }
}
