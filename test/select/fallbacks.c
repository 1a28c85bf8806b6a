/* Hosts on which something is too small or not permitted. */
#include "support.h"

static void a_low_memlock_limit_falls_back_to_tcp(void **state)
{
    (void)state;
    make_machine(CONNECTX_NODE);
    machine->limits = (ferry_limits_t){.memlock_known = true, .memlock = 64 << 10};
    assert_verdict(FERRY_RUNS, 21, "memlock-low");
    assert_string_equal(allowed(), PLAIN_NODE);
    assert_contains(notice("memlock-low")->message, "64 KiB");
    assert_contains(notice("memlock-low")->message, "TCP");
    assert_contains(notice("memlock-low")->fix, "ulimit -l unlimited");
    assert_contains(verdict->fallback.tls, "rc_mlx5,rc_mlx5:aux");
    set_tls("self,rc");
    assert_verdict(FERRY_DECLINES, -1, "memlock-low no-transport");
}

static void a_memlock_limit_matters_only_where_it_binds(void **state)
{
    (void)state;
    make_machine(CONNECTX_NODE);
    machine->limits = (ferry_limits_t){.memlock_known = true, .memlock = 128 << 20};
    assert_verdict(FERRY_RUNS, 60, "memlock-low");
    machine->limits.memlock = FERRY_UNLIMITED;
    assert_verdict(FERRY_RUNS, 60, "");
    machine->limits.memlock = 64 << 10;
    machine->limits.memlock_exempt = true;
    assert_verdict(FERRY_RUNS, 60, "memlock-low");
    settings.ranks = settings.local_ranks = 2;
    assert_verdict(FERRY_RUNS, 60, "");
    make_machine(PLAIN_NODE);
    machine->limits = (ferry_limits_t){.memlock_known = true, .memlock = 64 << 10};
    assert_verdict(FERRY_RUNS, 21, "");
}

static void a_small_shm_folder_gives_way_to_sysv(void **state)
{
    (void)state;
    make_machine(PLAIN_NODE);
    machine->limits = (ferry_limits_t){.shm_folder = "/dev/shm", .shm_free = 64 << 20};
    settings.ranks = settings.local_ranks = 4;
    assert_verdict(FERRY_RUNS, 21, "");
    settings.ranks = settings.local_ranks = 32;
    set_tls("self,sm");
    assert_verdict(FERRY_RUNS, 21, "shm-small");
    assert_string_equal(allowed(), "self/memory0 sysv/memory cma/memory ");
    assert_contains(notice("shm-small")->message, "has 64 MiB available");
    assert_contains(notice("shm-small")->message, "needs 160 MiB for 32 ranks");
    set_tls("posix");
    assert_verdict(FERRY_DECLINES, -1, "shm-small no-transport");

    /* Current UCX does not even list posix then. */
    parse_machine("# Transport: self\n# Device: memory\n# Transport: sysv\n# Device: memory\n");
    machine->limits = (ferry_limits_t){.shm_folder = "/dev/shm", .shm_free = 12 << 20};
    settings.ranks = settings.local_ranks = 2;
    set_tls("self,posix,sysv");
    assert_verdict(FERRY_RUNS, 21, "shm-small");
    assert_contains(notice("shm-small")->message, "needs 16 MiB for 2 ranks");
}

static void forbidden_attach_is_announced_where_it_costs(void **state)
{
    (void)state;
    make_machine(PLAIN_NODE);
    machine->limits.cma_forbidden = "kernel.yama.ptrace_scope is 3";
    assert_verdict(FERRY_RUNS, 21, "attach-forbidden");
    assert_false(decision_on("cma/memory")->allowed);
    set_tls("^cma");
    assert_verdict(FERRY_RUNS, 21, "");
    set_tls(NULL);
    settings.ranks = 8;
    settings.local_ranks = 1;
    assert_verdict(FERRY_RUNS, 21, "");
    make_machine(PLAIN_NODE "xpmem/memory");
    machine->limits.cma_forbidden = "kernel.yama.ptrace_scope is 3";
    assert_verdict(FERRY_RUNS, 21, "");
}

static void an_isolated_rank_keeps_what_is_permitted(void **state)
{
    (void)state;
    make_machine(PLAIN_NODE);
    machine->limits.isolation = "has a user namespace of its own";
    settings.ranks = settings.local_ranks = 2;
    assert_verdict(FERRY_RUNS, 21, "ranks-isolated");
    assert_string_equal(allowed(), "self/memory0 sysv/memory tcp/lo tcp/eth0 ");
    set_tls("posix,cma");
    assert_verdict(FERRY_RUNS, 21, "ranks-isolated");
    assert_string_equal(allowed(), "posix/memory ");
    assert_true(verdict->fallback.posix_by_name);
    set_tls("^cma,posix");
    assert_verdict(FERRY_RUNS, 21, "");
}

static void a_container_bridge_is_left_out_unless_named_or_alone(void **state)
{
    (void)state;
    make_machine(CONNECTX_NODE "tcp/docker0 tcp/br-0123456789ab tcp/br0");
    assert_verdict(FERRY_RUNS, 60, "");
    assert_string_equal(verdict->fallback.net_devices, "lo,eth0,mlx5_0:1,br0");
    set_net_devices("docker0,mlx5_0:1");
    assert_verdict(FERRY_RUNS, 60, "");
    assert_true(decision_on("tcp/docker0")->allowed);
    make_machine(ON_NODE "tcp/lo tcp/docker0");
    assert_verdict(FERRY_RUNS, 21, "");
    assert_null(verdict->fallback.net_devices);
}

static void a_bridge_that_ucx_leaves_out_is_named_if_missed(void **state)
{
    (void)state;
    static const char *const nodes[] = {PLAIN_NODE, ON_NODE "tcp/lo"};
    for (size_t alone = 0; alone < FERRY_COUNT(nodes); alone++) {
        make_machine(nodes[alone]);
        *ferry_inventory_device(machine, "br0") =
            (ferry_device_t){.name = "br0", .bridge = true, .state = FERRY_PORT_ACTIVE};
        settings.ranks = settings.local_ranks = 2;
        assert_verdict(FERRY_RUNS, 21, "");
        settings.ranks = 4;
        assert_verdict(FERRY_RUNS, 21, alone ? "device-absent" : "");
        set_net_devices("lo,br0");
        assert_verdict(FERRY_RUNS, 21, "device-absent");
        assert_contains(notice("device-absent")->fix, "UCX_TCP_BRIDGE_ENABLE=y");
    }
}

static void a_broken_interface_takes_as_little_with_it_as_it_can(void **state)
{
    (void)state;
    make_machine(CONNECTX_NODE);
    ferry_inventory_resource(machine, "dc_mlx5", "mlx5_0:1")->failure = "it is broken";
    assert_verdict(FERRY_RUNS, 60, "interface-failed");
    assert_string_equal(verdict->fallback.tls, "^dc_mlx5,dc_mlx5:aux");
    set_tls("sm,rc");
    assert_verdict(FERRY_RUNS, 60, "");

    make_machine(PLAIN_NODE "ud_verbs/mlx5_0:1 ud_verbs/mlx5_1:1");
    ferry_inventory_resource(machine, "ud_verbs", "mlx5_0:1")->failure = "it is broken";
    assert_verdict(FERRY_RUNS, 60, "interface-failed");
    assert_string_equal(allowed(), PLAIN_NODE "ud_verbs/mlx5_1:1 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_low_memlock_limit_falls_back_to_tcp),
        cmocka_unit_test(a_memlock_limit_matters_only_where_it_binds),
        cmocka_unit_test(a_small_shm_folder_gives_way_to_sysv),
        cmocka_unit_test(forbidden_attach_is_announced_where_it_costs),
        cmocka_unit_test(an_isolated_rank_keeps_what_is_permitted),
        cmocka_unit_test(a_container_bridge_is_left_out_unless_named_or_alone),
        cmocka_unit_test(a_bridge_that_ucx_leaves_out_is_named_if_missed),
        cmocka_unit_test(a_broken_interface_takes_as_little_with_it_as_it_can),
    };
    return cmocka_run_group_tests(tests, NULL, forget_machine);
}
