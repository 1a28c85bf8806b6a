/* What the steps of ferry_judge() share. Each step is pure, and reads what earlier ones wrote. */
#ifndef FERRY_SELECT_TRIAL_H
#define FERRY_SELECT_TRIAL_H

#include "select/fabrics.h"
#include "select/inventory.h"
#include "select/notice.h"
#include "select/settings.h"
#include "select/ucx_lists.h"

typedef struct ferry_trial {
    const ferry_inventory_t *inventory;
    const ferry_settings_t *settings;
    ferry_verdict_t *verdict;
    ferry_arena_t *arena;

    ferry_list_t ucx_tls;
    ferry_list_t ucx_devices[FERRY_DEVICE_TYPES];
    ferry_list_t own_tls;     /* pml_ferry_tls; no words if it is not set */
    ferry_list_t own_devices; /* pml_ferry_devices, likewise */

    /* The corrected values of UCX_TLS and UCX_NET_DEVICES; NULL unless they are mistyped. */
    const char *meant_tls;
    const char *meant_net_devices;

    /* What the fallback leaves out; each name has its reason at the same index. */
    ferry_names_t avoided_transports;
    const char **transport_reasons;
    ferry_names_t avoided_devices;
    const char **device_reasons;

    /* Sets of roles (1 << role): what UCX opens for traffic, and what of that is allowed. */
    unsigned open_roles;
    unsigned allowed_roles;
} ferry_trial_t;

#define FERRY_ROLE_BIT(role) (1u << FERRY_ROLE_##role)
#define FERRY_NETWORK_ROLES (FERRY_ROLE_BIT(TCP) | FERRY_ROLE_BIT(RDMA) | FERRY_ROLE_BIT(NETWORK))
#define FERRY_CARRIER_ROLES (FERRY_NETWORK_ROLES | FERRY_ROLE_BIT(SHARED_MEMORY))

/* The steps, in order. */
void ferry_find_mistakes(ferry_trial_t *trial);
void ferry_plan_fallback(ferry_trial_t *trial);
void ferry_rule_on_resources(ferry_trial_t *trial);
void ferry_examine_network(ferry_trial_t *trial);

/* Whether UCX_NET_DEVICES asks for it by name. */
bool ferry_device_is_named(const ferry_trial_t *trial, const ferry_device_t *device);
/* Whether the posix transport lacks room. */
bool ferry_shm_is_small(const ferry_trial_t *trial);
/* Why the fallback leaves a resource out, or NULL. */
const char *ferry_avoided_because(const ferry_trial_t *trial, const ferry_resource_t *resource);
/* Whether pml_ferry_devices names the device or its driver, with or without a leading ^. */
bool ferry_own_devices_match(const ferry_trial_t *trial, const char *device);
/* The device's fabric, if ferry should leave that to its own component. */
const ferry_fabric_t *ferry_fabric_to_leave(const ferry_trial_t *trial,
                                            const ferry_device_t *device);
/* The first device of such a fabric that is not down, or NULL. */
const ferry_device_t *ferry_foreign_device(const ferry_trial_t *trial);

#endif
