#include "select/probe.h"

#include <hwloc.h>
#include <hwloc/linux.h>

static const char *distance_between(hwloc_topology_t topology, hwloc_const_cpuset_t ours,
                                    hwloc_cpuset_t nearby)
{
    if (hwloc_bitmap_isincluded(ours, nearby)) {
        return "local";
    }
    if (hwloc_bitmap_intersects(ours, nearby)) {
        return "partly local";
    }
    hwloc_bitmap_or(nearby, nearby, ours);
    hwloc_bitmap_and(nearby, nearby, hwloc_topology_get_topology_cpuset(topology));
    hwloc_obj_t common = hwloc_get_obj_covering_cpuset(topology, nearby);
    bool one_package =
        common != NULL &&
        (common->type == HWLOC_OBJ_PACKAGE ||
         hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_PACKAGE, common) != NULL);
    return one_package ? "same package" : "other package";
}

static void measure(ferry_inventory_t *inventory, hwloc_topology_t topology)
{
    hwloc_bitmap_t ours = ferry_must(hwloc_bitmap_alloc());
    hwloc_bitmap_t nearby = ferry_must(hwloc_bitmap_alloc());
    bool has_binding = hwloc_get_cpubind(topology, ours, HWLOC_CPUBIND_PROCESS) == 0;
    for (size_t i = 0; i < inventory->device_count && has_binding; i++) {
        ferry_device_t *device = &inventory->devices[i];
        /* A virtio device sits one level below its PCI function. */
        static const char *const masks[] = {"local_cpus", "../local_cpus"};
        for (size_t j = 0; j < FERRY_COUNT(masks) && device->sysfs != NULL; j++) {
            const char *path = ferry_format(&inventory->arena, "%s/%s", device->sysfs, masks[j]);
            if (hwloc_linux_read_path_as_cpumask(path, nearby) == 0 &&
                !hwloc_bitmap_iszero(nearby)) {
                device->distance = distance_between(topology, ours, nearby);
                break;
            }
        }
    }
    hwloc_bitmap_free(nearby);
    hwloc_bitmap_free(ours);
}

void ferry_probe_distances(ferry_inventory_t *inventory)
{
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0) {
        return;
    }
    /* A device's cores may lie outside this job's share of the node. */
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_WHOLE_SYSTEM);
    if (hwloc_topology_load(topology) == 0) {
        measure(inventory, topology);
    }
    hwloc_topology_destroy(topology);
}
