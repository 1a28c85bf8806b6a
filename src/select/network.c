/* Notices about network hardware that is there and does not serve. */
#include <string.h>

#include "select/eval.h"

static bool has_resource(const ferry_inventory_t *inventory, const ferry_device_t *device)
{
    ferry_for_each_resource (resource, inventory) {
        if (ferry_device_covers(device, resource->device)) {
            return true;
        }
    }
    return false;
}

static bool wants_rdma(const ferry_eval_t *eval)
{
    for (const ferry_transport_t *known = ferry_transports; known->name != NULL; known++) {
        if (known->role == FERRY_ROLE_RDMA &&
            ferry_tls_use(&eval->ucx_tls, known->name) == FERRY_USE_TRAFFIC) {
            return true;
        }
    }
    return false;
}

static const char *consequence(const ferry_eval_t *eval)
{
    return (eval->open_roles & FERRY_NETWORK_ROLES) == FERRY_ROLE_BIT(TCP)
               ? " Traffic between nodes goes over TCP."
               : "";
}

static void report_idle(ferry_eval_t *eval, ferry_port_state_t state, const ferry_names_t *names)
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
    const char *module_error = eval->inventory->verbs_module_error;
    if (names->count > 0 && module_error != NULL &&
        reports[state].code == FERRY_NOTICE_RDMA_UNUSABLE) {
        ferry_notify(eval->verdict, FERRY_NOTICE_RDMA_UNUSABLE,
                     "Install the library that it lacks or, if another version of that was loaded "
                     "first, put the folder of UCX's own first in LD_LIBRARY_PATH",
                     "%s: UCX's verbs module does not load (%s).%s",
                     ferry_names_prose(eval->arena, names), module_error, consequence(eval));
    } else if (names->count > 0) {
        ferry_notify(eval->verdict, reports[state].code,
                     ferry_format(eval->arena,
                                  "%s; or name only working devices in UCX_NET_DEVICES",
                                  reports[state].fix),
                     "%s: %s.%s", ferry_names_prose(eval->arena, names), reports[state].problem,
                     consequence(eval));
    }
}

/* A spare port beside a working one is normal, so only a port that is missed is reported. */
static void check_idle_devices(ferry_eval_t *eval)
{
    const ferry_inventory_t *inventory = eval->inventory;
    bool any_works = false;
    ferry_for_each_device (device, inventory) {
        any_works |= device->rdma && ferry_device_may_work(device) &&
                     (has_resource(inventory, device) || ferry_fabric_of(device) != NULL);
    }
    bool rdma_is_missed = !any_works && wants_rdma(eval);
    ferry_names_t idle[FERRY_PORT_UNOFFERED + 1] = {{0}};
    ferry_for_each_device (device, inventory) {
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
        if (ferry_device_is_named(eval, device) ||
            (device->rdma && rdma_is_missed && ferry_net_devices_include(eval, device->name))) {
            ferry_names_add(eval->arena, &idle[state], device->name);
        }
    }
    for (ferry_port_state_t state = FERRY_PORT_DOWN; state <= FERRY_PORT_UNOFFERED; state++) {
        report_idle(eval, state, &idle[state]);
    }
}

/* UCX 1.13 takes a bridge like any interface. Current releases pass over it. */
static void check_bridges(ferry_eval_t *eval)
{
    const ferry_inventory_t *inventory = eval->inventory;
    bool lacks_network = eval->settings->ranks > eval->settings->local_ranks && !eval->has_network;
    ferry_names_t missed = {0};
    ferry_for_each_device (device, inventory) {
        if (device->bridge && ferry_device_may_work(device) && !has_resource(inventory, device) &&
            (lacks_network || ferry_device_is_named(eval, device)) &&
            ferry_net_devices_include(eval, device->name)) {
            ferry_names_add(eval->arena, &missed, device->name);
        }
    }
    if (missed.count > 0 && ferry_tls_use(&eval->ucx_tls, "tcp") == FERRY_USE_TRAFFIC) {
        ferry_notify(eval->verdict, FERRY_NOTICE_DEVICE_ABSENT,
                     "Set UCX_TCP_BRIDGE_ENABLE=y, or name another interface in UCX_NET_DEVICES",
                     "%s: this UCX leaves out an interface that is a bridge.",
                     ferry_names_prose(eval->arena, &missed));
    }
}

/* The value of UCX_TLS with its valid words, plus `addition`; or all, if it is a negation. */
static const char *tls_with(ferry_eval_t *eval, const ferry_list_t *list, const char *addition)
{
    ferry_names_t words = {0};
    for (size_t i = 0; i < list->words.count; i++) {
        const char *word = list->words.items[i];
        if (ferry_transport_find(word) != NULL || ferry_alias_find(word) != NULL) {
            ferry_names_add(eval->arena, &words, word);
        }
    }
    ferry_names_add(eval->arena, &words, addition);
    return list->negated ? "all" : ferry_names_join(eval->arena, &words, ",");
}

/* The working RDMA devices that have a resource which both lists admit. */
static ferry_names_t rdma_devices(ferry_eval_t *eval, const ferry_list_t *tls,
                                  const ferry_list_t *devices)
{
    ferry_names_t names = {0};
    ferry_for_each_resource (resource, eval->inventory) {
        const ferry_device_t *device = ferry_device_find(eval->inventory, resource->device);
        if (ferry_resource_role(resource) == FERRY_ROLE_RDMA && resource->failure == NULL &&
            strcmp(resource->device, FERRY_NO_DEVICE) != 0 &&
            (device == NULL ||
             (ferry_device_may_work(device) && ferry_fabric_of(device) == NULL)) &&
            ferry_tls_use(tls, resource->transport) == FERRY_USE_TRAFFIC &&
            ferry_devices_include(devices, resource->device)) {
            ferry_names_add(eval->arena, &names, resource->device);
        }
    }
    return names;
}

/* If correcting a mistyped list is enough, other advice would only contradict that. */
static void check_unused_cards(ferry_eval_t *eval)
{
    static const ferry_list_t all = {.everything = true};
    ferry_arena_t *arena = eval->arena;
    unsigned version = eval->inventory->ucx_version;
    ferry_names_t cards = rdma_devices(eval, &all, &all);
    ferry_names_t causes = {0};
    ferry_names_t fixes = {0};
    if (cards.count > 0 && rdma_devices(eval, &eval->ucx_tls, &all).count == 0) {
        const ferry_setting_t *setting = &eval->settings->ucx_tls;
        const char *value = eval->meant_tls;
        ferry_list_t list = value != NULL ? ferry_tls_parse(arena, value, version) : eval->ucx_tls;
        if (rdma_devices(eval, &list, &all).count == 0) {
            value = tls_with(eval, &list, "ib");
        }
        ferry_names_add(arena, &causes, ferry_setting_text(arena, setting));
        ferry_names_add(arena, &fixes, ferry_setting_advice(arena, setting, value));
    }
    const ferry_list_t *devices = &eval->ucx_devices[FERRY_DEVICE_NETWORK];
    if (cards.count > 0 && rdma_devices(eval, &all, devices).count == 0) {
        const ferry_setting_t *setting = &eval->settings->ucx_devices[FERRY_DEVICE_NETWORK];
        const char *value = eval->meant_net_devices;
        ferry_list_t list = ferry_devices_parse(arena, value, version);
        if (value == NULL || rdma_devices(eval, &all, &list).count == 0) {
            value = devices->negated ? "all" : ferry_names_join(arena, &cards, ",");
        }
        ferry_names_add(arena, &causes, ferry_setting_text(arena, setting));
        ferry_names_add(arena, &fixes, ferry_setting_advice(arena, setting, value));
    }
    if (causes.count > 0) {
        ferry_notify(
            eval->verdict, FERRY_NOTICE_RDMA_UNUSED,
            ferry_format(arena, "Set %s; or, if that is meant, pml_ferry_silence=rdma-unused",
                         ferry_names_join(arena, &fixes, " and ")),
            "The RDMA device %s works, but is left unused by %s.%s",
            ferry_names_prose(arena, &cards), ferry_names_join(arena, &causes, " and "),
            *consequence(eval) != '\0' ? consequence(eval) : " Nothing reaches other nodes.");
    }
}

/* RC cannot make its own first contact. UD does it; after UCX 1.13, TCP can too. */
static void check_wireup(ferry_eval_t *eval)
{
    const char *dependent = NULL;
    bool ud_excluded = false;
    ferry_for_each_decision (decision, eval->verdict) {
        const ferry_transport_t *known = ferry_transport_find(decision->transport);
        if (known == NULL) {
            continue;
        }
        bool needs_wireup = known->traits & FERRY_TRAIT_NEEDS_WIREUP;
        bool helps =
            (known->role == FERRY_ROLE_RDMA && !needs_wireup) ||
            (known->role == FERRY_ROLE_TCP && eval->inventory->ucx_version > FERRY_UCX(1, 13));
        if (helps && decision->use != FERRY_USE_NONE) {
            return;
        }
        ud_excluded |= helps && known->role == FERRY_ROLE_RDMA &&
                       ferry_tls_use(&eval->ucx_tls, known->name) == FERRY_USE_NONE;
        dependent = needs_wireup && decision->use == FERRY_USE_TRAFFIC ? known->name : dependent;
    }
    if (dependent != NULL && ud_excluded) {
        const ferry_setting_t *tls = &eval->settings->ucx_tls;
        ferry_notify(eval->verdict, FERRY_NOTICE_WIREUP_MISSING,
                     ferry_setting_fix(eval->arena, tls, tls_with(eval, &eval->ucx_tls, "rc")),
                     "%s opens %s without a UD transport, which it needs to set up connections.",
                     ferry_setting_text(eval->arena, tls), dependent);
    }
}

static void check_openib(ferry_eval_t *eval)
{
    ferry_for_each_device (device, eval->inventory) {
        if (device->rdma && ferry_device_may_work(device)) {
            ferry_notify(eval->verdict, FERRY_NOTICE_OPENIB_ACTIVE,
                         "Set btl=^openib (--mca btl ^openib, or in openmpi-mca-params.conf)",
                         "Open MPI also starts btl/openib on %s. It carries nothing beside ferry, "
                         "and has crashed jobs at start and exit.",
                         device->name);
            return;
        }
    }
}

void ferry_check_network(ferry_eval_t *eval)
{
    check_idle_devices(eval);
    check_bridges(eval);
    check_wireup(eval);
    /* A job that names only on-node transports and stays on its node has no use for a card. */
    bool stays_off_network = !(eval->open_roles & FERRY_NETWORK_ROLES) && !wants_rdma(eval) &&
                             ferry_tls_use(&eval->ucx_tls, "tcp") == FERRY_USE_NONE &&
                             eval->settings->ranks == eval->settings->local_ranks;
    if (!(eval->open_roles & FERRY_ROLE_BIT(RDMA)) && !stays_off_network) {
        check_unused_cards(eval);
    }
    if (eval->settings->openib) {
        check_openib(eval);
    }
}
