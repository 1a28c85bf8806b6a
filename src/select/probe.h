/* The inventory of the live machine. */
#ifndef FERRY_SELECT_PROBE_H
#define FERRY_SELECT_PROBE_H

#include <ucp/api/ucp.h>

#include "select/inventory.h"

/* Creates a context and its worker, or leaves nothing behind. */
typedef ucs_status_t (*ferry_ucp_start_t)(ucp_config_t *config, ucp_context_h *context,
                                          void *argument);

/* With `full`, every resource and its capabilities are listed even on a healthy machine. UCP is
 * left running if the inventory has `ucx_started`, whatever the verdict. */
FERRY_INTERNAL ferry_inventory_t *ferry_probe_and_start(const ferry_settings_t *settings, bool full,
                                                        ferry_ucp_start_t start, void *argument);

/* Each of these adds one part to an inventory. */

/* Interfaces and RDMA ports as sysfs, mounted at `sysfs`, shows them. Opens no device. */
FERRY_INTERNAL void ferry_probe_devices(ferry_inventory_t *inventory, const char *sysfs);
/* What libibverbs says of the ports. Opens each card. */
void ferry_probe_verbs(ferry_inventory_t *inventory);
void ferry_probe_limits(ferry_inventory_t *inventory);
/* Every resource that libuct has, whatever the settings. Only opening its interface, which takes
 * time and memory, gives a resource's capabilities or shows that it is broken. */
void ferry_probe_uct(ferry_inventory_t *inventory, bool open_interfaces);
/* For one resource alone, by opening its interface; 0 if that fails. */
size_t ferry_probe_max_bcopy(const char *transport, const char *device);
/* Which UCX is loaded. That depends on who in the process asked for one first. */
void ferry_probe_library(ferry_inventory_t *inventory);
/* What a running context opened. */
FERRY_INTERNAL void ferry_probe_context(ferry_inventory_t *inventory, ucp_context_h context);
FERRY_INTERNAL void ferry_probe_distances(ferry_inventory_t *inventory);

/* For a path such as /proc/self/ns/user; 0 if it cannot be read. */
FERRY_INTERNAL uint64_t ferry_namespace_id(const char *path);
/* The first line of a small file, or NULL. */
FERRY_INTERNAL const char *ferry_read_line(ferry_arena_t *arena, const char *folder,
                                           const char *name);

/* Between these two calls, UCX's errors on this thread are kept, not printed by every rank. The
 * second returns the first error, or NULL. Its warning of unused options is dropped. */
FERRY_INTERNAL void ferry_ucx_errors_hold(void);
FERRY_INTERNAL const char *ferry_ucx_errors_release(ferry_arena_t *arena);
/* The error to return if UCX logs none. */
FERRY_INTERNAL void ferry_ucx_errors_suggest(const char *step, ucs_status_t status);

#endif
