/* Cards that this machine does not have, in a made-up sysfs. */
#include "support.h"

#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "select/probe.h"

static char root[] = "sysfs-XXXXXX";

static void put(const char *name, const char *contents)
{
    char *path = ferry_format(&machine->arena, "%s/class/%s", root, name);
    for (char *slash = strchr(path, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    if (strcmp(strrchr(path, '/'), "/driver") == 0) {
        assert_int_equal(symlink(contents, path), 0);
        return;
    }
    FILE *stream = fopen(path, "w");
    assert_non_null(stream);
    fprintf(stream, "%s\n", contents);
    fclose(stream);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

static void ports_drivers_fabrics_and_distances_are_read(void **state)
{
    (void)state;
    make_machine(ON_NODE);
    assert_non_null(mkdtemp(root));
    put("infiniband/mlx5_0/ports/1/state", "4: ACTIVE");
    put("infiniband/mlx5_0/ports/1/link_layer", "InfiniBand");
    put("infiniband/mlx5_0/ports/2/state", "2: INIT");
    put("infiniband/mlx5_0/device/vendor", "0x15b3");
    put("infiniband/mlx5_0/device/driver", "../../../bus/pci/drivers/mlx5_core");
    put("infiniband/rxe0/ports/1/state", "1: DOWN");
    put("cxi/cxi0/device/vendor", "0x17db");
    put("cxi/cxi0/device/device", "0x0501");

    /* Bound to one core: the first card is beside it, and the second only beside others. */
    cpu_set_t cores;
    int core = sched_getcpu();
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    assert_int_equal(sched_setaffinity(0, sizeof(cores), &cores), 0);
    const char *beside = ferry_format(&machine->arena, "%08x", 1u << core % 32);
    const char *elsewhere = ferry_format(&machine->arena, "%08x", ~(1u << core % 32));
    for (int word = 0; word < core / 32; word++) {
        beside = ferry_format(&machine->arena, "%s,00000000", beside);
        elsewhere = ferry_format(&machine->arena, "%s,00000000", elsewhere);
    }
    put("infiniband/mlx5_0/device/local_cpus", beside);
    put("cxi/cxi0/device/local_cpus", elsewhere);

    char absolute[PATH_MAX]; /* hwloc reads no other kind */
    ferry_probe_devices(machine, realpath(root, absolute));
    ferry_probe_distances(machine);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

    const ferry_device_t *port = ferry_device_find(machine, "mlx5_0:1");
    assert_int_equal(port->state, FERRY_PORT_ACTIVE);
    assert_string_equal(port->link_layer, "InfiniBand");
    assert_string_equal(port->driver, "mlx5_core");
    assert_string_equal(port->distance, "local");
    assert_int_equal(ferry_device_find(machine, "mlx5_0:2")->state, FERRY_PORT_UNCONFIGURED);
    assert_null(ferry_device_find(machine, "mlx5_0:3"));
    assert_int_equal(ferry_device_find(machine, "rxe0:1")->state, FERRY_PORT_DOWN);
    assert_null(ferry_device_find(machine, "rxe0:1")->distance);
    assert_contains(ferry_device_find(machine, "cxi0")->distance, "package");
    assert_verdict(FERRY_YIELDS, 10, "foreign-fabric");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ports_drivers_fabrics_and_distances_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, forget_machine);
}
