/* One evaluation by ferry_judge(). Each step is pure, and reads what earlier ones wrote. */
#ifndef FERRY_SELECT_EVAL_H
#define FERRY_SELECT_EVAL_H

#include "select/inventory.h"
#include "select/notice.h"
#include "select/settings.h"
#include "select/ucx_lists.h"

/* What the fallback leaves out. Each name has its reason at the same index. */
typedef struct ferry_exclusions {
    ferry_names_t names;
    const char **reasons;
} ferry_exclusions_t;

typedef struct ferry_eval {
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

    ferry_exclusions_t avoided_transports;
    ferry_exclusions_t avoided_devices;

    /* Sets of roles (1 << role). Each is a subset of the one before. */
    unsigned open_roles;    /* what UCX opens for traffic */
    unsigned usable_roles;  /* what pml_ferry_tls admits */
    unsigned allowed_roles; /* what counts in ferry's favour */
    bool has_network;       /* something other than loopback is open for traffic between nodes */
} ferry_eval_t;

#define FERRY_ROLE_BIT(role) (1u << FERRY_ROLE_##role)
#define FERRY_NETWORK_ROLES (FERRY_ROLE_BIT(TCP) | FERRY_ROLE_BIT(RDMA) | FERRY_ROLE_BIT(NETWORK))
#define FERRY_CARRIER_ROLES (FERRY_NETWORK_ROLES | FERRY_ROLE_BIT(SHARED_MEMORY))

/* The steps, in order. */
void ferry_validate_settings(ferry_eval_t *eval);
void ferry_plan_fallback(ferry_eval_t *eval);
void ferry_decide_on_resources(ferry_eval_t *eval);
void ferry_check_network(ferry_eval_t *eval);

/* Whether UCX_NET_DEVICES lets UCX open it. */
static inline bool ferry_net_devices_include(const ferry_eval_t *eval, const char *device)
{
    return ferry_devices_include(&eval->ucx_devices[FERRY_DEVICE_NETWORK], device);
}

/* Whether UCX_NET_DEVICES asks for it by name. */
bool ferry_device_is_named(const ferry_eval_t *eval, const ferry_device_t *device);
/* Whether the posix transport lacks room. */
bool ferry_shm_is_small(const ferry_eval_t *eval);
/* Why the fallback leaves a resource out, or NULL. */
const char *ferry_avoided_because(const ferry_eval_t *eval, const ferry_resource_t *resource);
/* Whether pml_ferry_devices names the device or its driver, with or without a leading ^. */
bool ferry_own_devices_match(const ferry_eval_t *eval, const char *device);
/* The first device that is not down and whose fabric is left to its own component, or NULL. */
const ferry_device_t *ferry_foreign_device(const ferry_eval_t *eval);

#endif
