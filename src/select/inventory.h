/* What a machine has. Zero means "unknown" in every field, since a listing tells little. */
#ifndef FERRY_SELECT_INVENTORY_H
#define FERRY_SELECT_INVENTORY_H

#include <ferry/select.h>

#include "select/text.h"
#include "select/transports.h"

#define FERRY_UNLIMITED UINT64_MAX
/* Stands in where a listing has a transport and no device. */
#define FERRY_NO_DEVICE "<none>"

enum {
    FERRY_CAP_KNOWN = 1 << 0, /* the other bits mean something */
    FERRY_CAP_SEND_MESSAGES = 1 << 1,
    FERRY_CAP_READ_REMOTE = 1 << 2,
    FERRY_CAP_WRITE_REMOTE = 1 << 3,
    FERRY_CAP_DO_ATOMICS = 1 << 4
};

typedef struct ferry_resource {
    const char *transport;
    const char *device;
    ferry_device_type_t type;
    unsigned capabilities;
    double megabytes_per_second;
    size_t max_bcopy;    /* what one active message holds; only a probe tells */
    const char *failure; /* why its interface does not open */
    ferry_use_t opened;  /* what UCX made of it, if the inventory has `ucx_started` */
} ferry_resource_t;

typedef enum ferry_port_state {
    FERRY_PORT_UNKNOWN,
    FERRY_PORT_ACTIVE,
    FERRY_PORT_DOWN,
    FERRY_PORT_UNCONFIGURED, /* has a link, but no subnet manager or no address */
    FERRY_PORT_INACCESSIBLE, /* the card cannot be opened */
    FERRY_PORT_UNOFFERED     /* UCX opened the card and found no port to use */
} ferry_port_state_t;

/* A network interface, a port of an RDMA card, or a whole card whose ports are unknown. */
typedef struct ferry_device {
    const char *name; /* eth0, mlx5_0:1 or mlx5_0 */
    bool rdma;
    bool bridge;
    bool opens_rc; /* a listing shows an RC or DC interface at work on it */
    ferry_port_state_t state;
    const char *link_layer;
    const char *driver;
    unsigned pci_vendor;
    unsigned pci_device;
    const char *sysfs;    /* the folder of its PCI function */
    const char *distance; /* from this process's cores */
    const char *address;  /* of a network interface */
} ferry_device_t;

/* Large messages are pinned where they lie. */
#define FERRY_MEMLOCK_FOR_MESSAGES ((uint64_t)1 << 30)
#define FERRY_MEMLOCK_FIX                                                                          \
    "Run ulimit -l unlimited where the ranks start: memlock in "                                   \
    "/etc/security/limits.conf, LimitMEMLOCK=infinity in the scheduler's systemd "                 \
    "unit, or --ulimit memlock=-1 for a container"

typedef struct ferry_limits {
    bool memlock_known;
    uint64_t memlock;
    bool memlock_exempt; /* CAP_IPC_LOCK */
    const char *shm_folder;
    uint64_t shm_free;
    unsigned cores;
    const char *cma_forbidden; /* what forbids cross-memory attach on the whole node */
    const char *isolation;     /* what keeps local peers out of this process only */
} ferry_limits_t;

/* With default queue lengths, RC and UD together pin about 50 MiB of receive buffers. */
static inline bool ferry_memlock_forbids_rdma(const ferry_limits_t *limits)
{
    return limits->memlock_known && limits->memlock < (uint64_t)64 << 20 && !limits->memlock_exempt;
}

struct ferry_inventory {
    bool live;
    unsigned ucx_version;
    const char *ucx_library; /* the libucp that is loaded */
    unsigned built_for_ucx;
    const char *verbs_module_error; /* why UCX's libuct_ib does not load */
    bool ucx_started;
    const char *ucx_error; /* why it did not start */
    ferry_resource_t *resources;
    size_t resource_count;
    ferry_device_t *devices;
    size_t device_count;
    ferry_limits_t limits;
    ferry_arena_t arena;
};

#define ferry_for_each_resource(resource, inventory)                                               \
    ferry_for_each (resource, (inventory)->resources, (inventory)->resource_count)
#define ferry_for_each_device(device, inventory)                                                   \
    ferry_for_each (device, (inventory)->devices, (inventory)->device_count)

/* Of the library that is loaded. */
FERRY_INTERNAL unsigned ferry_ucx_version(void);

FERRY_INTERNAL ferry_inventory_t *ferry_inventory_new(void);
/* Both find the entry or add it. The pointer lasts until the next addition. */
FERRY_INTERNAL ferry_resource_t *
ferry_inventory_resource(ferry_inventory_t *inventory, const char *transport, const char *device);
FERRY_INTERNAL ferry_device_t *ferry_inventory_device(ferry_inventory_t *inventory,
                                                      const char *name);

/* Whether `name` is the device, or a port of it. */
bool ferry_device_covers(const ferry_device_t *device, const char *name);
FERRY_INTERNAL const ferry_device_t *ferry_device_find(const ferry_inventory_t *inventory,
                                                       const char *name);
/* "15b3:1017", or NULL. */
FERRY_INTERNAL const char *ferry_device_pci_id(ferry_arena_t *arena, const ferry_device_t *device);
bool ferry_device_may_work(const ferry_device_t *device);
FERRY_INTERNAL const char *ferry_port_state_name(ferry_port_state_t state);
FERRY_INTERNAL const char *ferry_device_type_name(ferry_device_type_t type);

/* A network that Open MPI has another component for. */
typedef struct ferry_fabric {
    const char *name;
    const char *component;
} ferry_fabric_t;

/* NULL for any other device. */
const ferry_fabric_t *ferry_fabric_of(const ferry_device_t *device);
bool ferry_device_is_infiniband(const ferry_device_t *device);

/* By the allow-list, or else as the names suggest. */
ferry_device_type_t ferry_resource_type(const char *transport, const char *device);
/* By the allow-list, or else by its capabilities. */
FERRY_INTERNAL ferry_role_t ferry_resource_role(const ferry_resource_t *resource);

#endif
