/* Notices about network hardware that is there and does not serve. */
#include <string.h>

#include "select/trial.h"

static bool has_resource(const ferry_inventory_t *inventory, const ferry_device_t *device)
{
    for (size_t i = 0; i < inventory->resource_count; i++) {
        if (ferry_device_covers(device, inventory->resources[i].device)) {
            return true;
        }
    }
    return false;
}

static bool wants_rdma(const ferry_trial_t *trial)
{
    for (const ferry_transport_t *known = ferry_transports; known->name != NULL; known++) {
        if (known->role == FERRY_ROLE_RDMA &&
            ferry_tls_use(&trial->ucx_tls, known->name) == FERRY_USE_TRAFFIC) {
            return true;
        }
    }
    return false;
}

static const char *consequence(const ferry_trial_t *trial)
{
    return (trial->open_roles & FERRY_NETWORK_ROLES) == FERRY_ROLE_BIT(TCP)
               ? " Traffic between nodes goes over TCP."
               : "";
}

static void report_idle(ferry_trial_t *trial, ferry_port_state_t state, const ferry_names_t *names)
{
    static const struct {
        ferry_code_t code;
        const char *problem;
        const char *fix;
    } reports[] = {
        [FERRY_PORT_DOWN] = {FERRY_NOTICE_PORT_DOWN, "the port is down",
                             "Check the cable and the link (ibv_devinfo, ip link)"},
        [FERRY_PORT_UNCONFIGURED] = {FERRY_NOTICE_PORT_DOWN,
                                     "the port has a link but is not active",
                                     "Start a subnet manager (opensm) for InfiniBand, or give an "
                                     "Ethernet interface an address"},
        [FERRY_PORT_INACCESSIBLE] = {FERRY_NOTICE_RDMA_UNUSABLE, "the RDMA card cannot be opened",
                                     "Install its libibverbs provider (ibverbs-providers), make "
                                     "/dev/infiniband accessible, and check ulimit -l"},
        [FERRY_PORT_UNOFFERED] = {FERRY_NOTICE_RDMA_UNUSABLE,
                                  "UCX offers no transport on this RDMA card, as happens when its "
                                  "port is down, it is iWARP, or UCX lacks its verbs module",
                                  "Check the port with ibv_devinfo, and that UCX has libuct_ib"}};
    const char *module_error = trial->inventory->verbs_module_error;
    if (names->count > 0 && module_error != NULL &&
        reports[state].code == FERRY_NOTICE_RDMA_UNUSABLE) {
        ferry_notify(trial->verdict, FERRY_NOTICE_RDMA_UNUSABLE,
                     "Install the library that it lacks or, if another version of that was loaded "
                     "first, put the folder of UCX's own first in LD_LIBRARY_PATH",
                     "%s: UCX's verbs module does not load (%s).%s",
                     ferry_names_prose(trial->arena, names), module_error, consequence(trial));
    } else if (names->count > 0) {
        ferry_notify(trial->verdict, reports[state].code,
                     ferry_format(trial->arena,
                                  "%s; or name only working devices in UCX_NET_DEVICES",
                                  reports[state].fix),
                     "%s: %s.%s", ferry_names_prose(trial->arena, names), reports[state].problem,
                     consequence(trial));
    }
}

/* A spare port beside a working one is normal, so only a port that is missed is reported. */
static void examine_idle_devices(ferry_trial_t *trial)
{
    const ferry_inventory_t *inventory = trial->inventory;
    bool any_works = false;
    for (size_t i = 0; i < inventory->device_count; i++) {
        const ferry_device_t *device = &inventory->devices[i];
        any_works |= device->rdma && ferry_device_may_work(device) &&
                     (has_resource(inventory, device) || ferry_fabric_of(device) != NULL);
    }
    bool rdma_is_missed = !any_works && wants_rdma(trial);
    ferry_names_t idle[FERRY_PORT_UNOFFERED + 1] = {{0}};
    for (size_t i = 0; i < inventory->device_count; i++) {
        const ferry_device_t *device = &inventory->devices[i];
        ferry_port_state_t state = device->state;
        if (ferry_device_may_work(device)) {
            if (!device->rdma || has_resource(inventory, device)) {
                continue;
            }
            state = FERRY_PORT_UNOFFERED;
        }
        if (state == FERRY_PORT_UNOFFERED && ferry_fabric_of(device) != NULL) {
            continue; /* UCX is not expected to drive it */
        }
        if (ferry_device_is_named(trial, device) ||
            (device->rdma && rdma_is_missed &&
             ferry_devices_include(&trial->ucx_devices[FERRY_DEVICE_NETWORK], device->name))) {
            ferry_names_add(trial->arena, &idle[state], device->name);
        }
    }
    for (ferry_port_state_t state = FERRY_PORT_DOWN; state <= FERRY_PORT_UNOFFERED; state++) {
        report_idle(trial, state, &idle[state]);
    }
}

static bool reaches_beyond_loopback(const ferry_trial_t *trial)
{
    for (size_t i = 0; i < trial->verdict->ruling_count; i++) {
        const ferry_resource_t *resource = &trial->inventory->resources[i];
        if (trial->verdict->rulings[i].use == FERRY_USE_TRAFFIC &&
            (FERRY_NETWORK_ROLES & (1u << ferry_resource_role(resource))) &&
            strcmp(resource->device, "lo") != 0) {
            return true;
        }
    }
    return false;
}

/* UCX 1.13 takes a bridge like any interface. Current releases pass over it. */
static void examine_bridges(ferry_trial_t *trial)
{
    const ferry_inventory_t *inventory = trial->inventory;
    bool stranded =
        trial->settings->ranks > trial->settings->local_ranks && !reaches_beyond_loopback(trial);
    ferry_names_t missed = {0};
    for (size_t i = 0; i < inventory->device_count; i++) {
        const ferry_device_t *device = &inventory->devices[i];
        if (device->bridge && ferry_device_may_work(device) && !has_resource(inventory, device) &&
            (stranded || ferry_device_is_named(trial, device)) &&
            ferry_devices_include(&trial->ucx_devices[FERRY_DEVICE_NETWORK], device->name)) {
            ferry_names_add(trial->arena, &missed, device->name);
        }
    }
    if (missed.count > 0 && ferry_tls_use(&trial->ucx_tls, "tcp") == FERRY_USE_TRAFFIC) {
        ferry_notify(trial->verdict, FERRY_NOTICE_DEVICE_ABSENT,
                     "Set UCX_TCP_BRIDGE_ENABLE=y, or name another interface in UCX_NET_DEVICES",
                     "%s: this UCX leaves out an interface that is a bridge.",
                     ferry_names_prose(trial->arena, &missed));
    }
}

/* The list with its valid words, plus `addition`; or everything, if it is a negation. */
static const char *extended(ferry_trial_t *trial, const ferry_setting_t *setting,
                            const ferry_list_t *list, bool of_transports, const char *addition)
{
    ferry_names_t words = {0};
    for (size_t i = 0; i < list->words.count; i++) {
        const char *word = list->words.items[i];
        if (of_transports &&
            (ferry_transport_find(word) != NULL || ferry_alias_find(word) != NULL)) {
            ferry_names_add(trial->arena, &words, word);
        }
    }
    ferry_names_add(trial->arena, &words, addition);
    return ferry_setting_advice(
        trial->arena, setting, list->negated ? "all" : ferry_names_join(trial->arena, &words, ","));
}

static void examine_unused_cards(ferry_trial_t *trial)
{
    const ferry_inventory_t *inventory = trial->inventory;
    const ferry_setting_t *tls = &trial->settings->ucx_tls;
    const ferry_setting_t *devices = &trial->settings->ucx_devices[FERRY_DEVICE_NETWORK];
    const ferry_list_t *device_list = &trial->ucx_devices[FERRY_DEVICE_NETWORK];
    ferry_arena_t *arena = trial->arena;
    ferry_names_t cards = {0};
    bool transport_passes = false;
    bool device_passes = false;
    /* If correcting a mistake is cure enough, other advice would only contradict that. */
    ferry_list_t meant_tls = ferry_tls_parse(arena, trial->meant_tls, inventory->ucx_version);
    ferry_list_t meant_devices =
        ferry_devices_parse(arena, trial->meant_net_devices, inventory->ucx_version);
    bool meant_transport_passes = false;
    bool meant_device_passes = false;
    for (size_t i = 0; i < inventory->resource_count; i++) {
        const ferry_resource_t *resource = &inventory->resources[i];
        const ferry_device_t *device = ferry_device_find(inventory, resource->device);
        if (ferry_resource_role(resource) == FERRY_ROLE_RDMA && resource->failure == NULL &&
            strcmp(resource->device, FERRY_NO_DEVICE) != 0 &&
            (device == NULL ||
             (ferry_device_may_work(device) && ferry_fabric_of(device) == NULL))) {
            ferry_names_add(arena, &cards, resource->device);
            transport_passes |=
                ferry_tls_use(&trial->ucx_tls, resource->transport) == FERRY_USE_TRAFFIC;
            device_passes |= ferry_devices_include(device_list, resource->device);
            meant_transport_passes |=
                trial->meant_tls != NULL &&
                ferry_tls_use(&meant_tls, resource->transport) == FERRY_USE_TRAFFIC;
            meant_device_passes |= trial->meant_net_devices != NULL &&
                                   ferry_devices_include(&meant_devices, resource->device);
        }
    }
    ferry_names_t causes = {0};
    ferry_names_t cures = {0};
    if (cards.count > 0 && !transport_passes) {
        ferry_names_add(arena, &causes, ferry_setting_text(arena, tls));
        ferry_names_add(arena, &cures,
                        meant_transport_passes
                            ? ferry_setting_advice(arena, tls, trial->meant_tls)
                            : extended(trial, tls,
                                       trial->meant_tls != NULL ? &meant_tls : &trial->ucx_tls,
                                       true, "ib"));
    }
    if (cards.count > 0 && !device_passes) {
        ferry_names_add(arena, &causes, ferry_setting_text(arena, devices));
        ferry_names_add(arena, &cures,
                        meant_device_passes
                            ? ferry_setting_advice(arena, devices, trial->meant_net_devices)
                            : extended(trial, devices, device_list, false,
                                       ferry_names_join(arena, &cards, ",")));
    }
    if (causes.count > 0) {
        ferry_notify(
            trial->verdict, FERRY_NOTICE_RDMA_UNUSED,
            ferry_format(arena, "Set %s; or, if that is meant, pml_ferry_silence=rdma-unused",
                         ferry_names_join(arena, &cures, " and ")),
            "The RDMA device %s works, but is left unused by %s.%s",
            ferry_names_prose(arena, &cards), ferry_names_join(arena, &causes, " and "),
            *consequence(trial) != '\0' ? consequence(trial) : " Nothing reaches other nodes.");
    }
}

/* RC cannot make its own first contact. UD does it; after UCX 1.13, TCP can too. */
static void examine_wireup(ferry_trial_t *trial)
{
    const char *needy = NULL;
    bool ud_excluded = false;
    for (size_t i = 0; i < trial->verdict->ruling_count; i++) {
        const ferry_ruling_t *ruling = &trial->verdict->rulings[i];
        const ferry_transport_t *known = ferry_transport_find(ruling->transport);
        if (known == NULL) {
            continue;
        }
        bool needs_wireup = known->traits & FERRY_TRAIT_NEEDS_WIREUP;
        bool helps =
            (known->role == FERRY_ROLE_RDMA && !needs_wireup) ||
            (known->role == FERRY_ROLE_TCP && trial->inventory->ucx_version > FERRY_UCX(1, 13));
        if (helps && ruling->use != FERRY_USE_NONE) {
            return;
        }
        ud_excluded |= helps && known->role == FERRY_ROLE_RDMA &&
                       ferry_tls_use(&trial->ucx_tls, known->name) == FERRY_USE_NONE;
        needy = needs_wireup && ruling->use == FERRY_USE_TRAFFIC ? known->name : needy;
    }
    if (needy != NULL && ud_excluded) {
        const ferry_setting_t *tls = &trial->settings->ucx_tls;
        ferry_notify(
            trial->verdict, FERRY_NOTICE_WIREUP_MISSING,
            ferry_format(trial->arena, "Set %s", extended(trial, tls, &trial->ucx_tls, true, "rc")),
            "%s opens %s without a UD transport, which it needs to set up connections.",
            ferry_setting_text(trial->arena, tls), needy);
    }
}

static void examine_openib(ferry_trial_t *trial)
{
    for (size_t i = 0; i < trial->inventory->device_count; i++) {
        const ferry_device_t *device = &trial->inventory->devices[i];
        if (device->rdma && ferry_device_may_work(device)) {
            ferry_notify(trial->verdict, FERRY_NOTICE_OPENIB_ACTIVE,
                         "Set btl=^openib (--mca btl ^openib, or in openmpi-mca-params.conf)",
                         "Open MPI also starts btl/openib on %s. It carries nothing beside ferry, "
                         "and has crashed jobs at start and exit.",
                         device->name);
            return;
        }
    }
}

void ferry_examine_network(ferry_trial_t *trial)
{
    examine_idle_devices(trial);
    examine_bridges(trial);
    examine_wireup(trial);
    /* A job that names only on-node transports and stays on its node has no use for a card. */
    bool stays_off_network = !(trial->open_roles & FERRY_NETWORK_ROLES) && !wants_rdma(trial) &&
                             ferry_tls_use(&trial->ucx_tls, "tcp") == FERRY_USE_NONE &&
                             trial->settings->ranks == trial->settings->local_ranks;
    if (!(trial->open_roles & FERRY_ROLE_BIT(RDMA)) && !stays_off_network) {
        examine_unused_cards(trial);
    }
    if (trial->settings->openib) {
        examine_openib(trial);
    }
}
