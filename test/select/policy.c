/* Whether ferry runs, and at what priority. */
#include "support.h"

#include <stdio.h>

#include "core/worker.h"
#include "transport/ucp/resources.h"

static void shared_memory_and_tcp_run_just_above_ob1(void **state)
{
    (void)state;
    make_machine(PLAIN_NODE);
    assert_verdict(FERRY_RUNS, 21, "");
    assert_string_equal(allowed(), PLAIN_NODE);
}

static void every_rdma_transport_beats_the_stock_component(void **state)
{
    (void)state;
    static const char *const transports[] = {"rc_verbs", "ud_verbs", "rc_mlx5",   "ud_mlx5",
                                             "dc_mlx5",  "srd",      "ugni_smsg", "ugni_udt"};
    for (size_t i = 0; i < FERRY_COUNT(transports); i++) {
        char resources[256];
        snprintf(resources, sizeof(resources), PLAIN_NODE "%s/nic0:1 ", transports[i]);
        make_machine(resources);
        ferry_inventory_device(machine, "nic0:1")->driver = "a_driver_that_nobody_knows";
        assert_verdict(FERRY_RUNS, 60, "");
        assert_string_equal(allowed(), resources);
    }
}

static void gpu_and_on_node_transports_never_raise_the_priority(void **state)
{
    (void)state;
    static const char resources[] = PLAIN_NODE
        "xpmem/memory knem/memory cuda_copy/cuda cuda_ipc/cuda gdr_copy/cuda rocm_copy/rocm "
        "rocm_ipc/rocm rocm_gdr/rocm ze_copy/ze ze_ipc/ze ze_gdr/ze gaudi_gdr/gaudi "
        "rc_gda/cuda0-mlx5_0:1 gga_mlx5/mlx5_0:1 ";
    make_machine(resources);
    assert_verdict(FERRY_RUNS, 21, "");
    assert_string_equal(allowed(), resources);
}

static void ud_mlx5_alone_is_enough(void **state)
{
    (void)state;
    make_machine(CONNECTX_NODE);
    set_tls("self,sm,ud_mlx5");
    assert_verdict(FERRY_RUNS, 60, "");
    assert_string_equal(allowed(), ON_NODE "ud_mlx5/mlx5_0:1 ");
    assert_string_equal(decision_on("tcp/lo")->reason, "excluded by UCX_TLS=self,sm,ud_mlx5");
}

static void a_wireup_transport_does_not_count(void **state)
{
    (void)state;
    make_machine(CONNECTX_NODE);
    set_tls("sm,tcp,ud:aux");
    assert_verdict(FERRY_RUNS, 21, "rdma-unused");
    assert_int_equal(decision_on("ud_mlx5/mlx5_0:1")->use, FERRY_USE_WIREUP);
}

static void fabrics_with_their_own_components_are_left_to_them(void **state)
{
    (void)state;
    static const struct {
        unsigned vendor;
        unsigned device;
        const char *name;
    } fabrics[] = {{0x8086, 0x24f0, "Omni-Path"}, {0x1d0f, 0xefa1, "EFA"},
                   {0x17db, 0x0501, "Slingshot"}, {0x1590, 0x0371, "Slingshot"},
                   {0x1137, 0x00cf, "usNIC"},     {0x17db, 0x0301, "uGNI"}};
    for (size_t i = 0; i < 2 * FERRY_COUNT(fabrics); i++) {
        /* UCX may or may not have a transport for it. */
        make_machine(i % 2 == 0 ? PLAIN_NODE : PLAIN_NODE "ud_verbs/card0:1");
        ferry_device_t *card = add_card("card0:1", FERRY_PORT_ACTIVE);
        card->pci_vendor = fabrics[i / 2].vendor;
        card->pci_device = fabrics[i / 2].device;
        assert_verdict(FERRY_YIELDS, 10, "foreign-fabric");
        assert_contains(notice("foreign-fabric")->message, fabrics[i / 2].name);
        assert_string_equal(allowed(), PLAIN_NODE);
        settings.named = true;
        assert_verdict(FERRY_RUNS, i % 2 == 0 ? 21 : 60, "");
    }
}

static void a_pci_id_outweighs_a_name(void **state)
{
    (void)state;
    make_machine(PLAIN_NODE "ud_verbs/hfi1_0:1");
    assert_verdict(FERRY_YIELDS, 10, "foreign-fabric");
    add_card("hfi1_0:1", FERRY_PORT_ACTIVE)->pci_vendor = 0x15b3;
    assert_verdict(FERRY_RUNS, 60, "");
}

static void a_foreign_fabric_does_not_matter_beside_a_better_one_or_when_down(void **state)
{
    (void)state;
    make_machine(CONNECTX_NODE "ud_verbs/hfi1_0:1");
    assert_verdict(FERRY_RUNS, 60, "");
    assert_false(decision_on("ud_verbs/hfi1_0:1")->allowed);
    make_machine(PLAIN_NODE);
    add_card("hfi1_0:1", FERRY_PORT_DOWN);
    assert_verdict(FERRY_RUNS, 21, "port-down");
}

static void rdma_on_an_ethernet_card_does_not_outbid_a_fabric(void **state)
{
    (void)state;
    static const char *const fabrics[] = {"hfi1_0:1", "cxi0", "efa_0:1"};
    static const char *const cards[][2] = {{"irdma0:1", NULL},
                                           {"bnxt_re0:1", NULL},
                                           {"qedr0:1", "iWARP"},
                                           {"rocep1s0f0:1", NULL},
                                           {"mlx5_0:1", "Ethernet"}};
    for (size_t i = 0; i < FERRY_COUNT(fabrics) * FERRY_COUNT(cards); i++) {
        const char *card = cards[i / FERRY_COUNT(fabrics)][0];
        char resources[256];
        snprintf(resources, sizeof(resources), PLAIN_NODE "rc_verbs/%s ud_verbs/%s", card, card);
        make_machine(resources);
        add_card(card, FERRY_PORT_ACTIVE)->link_layer = cards[i / FERRY_COUNT(fabrics)][1];
        add_card(fabrics[i % FERRY_COUNT(fabrics)], FERRY_PORT_DOWN);
        assert_verdict(FERRY_RUNS, 60, "");
        add_card(fabrics[i % FERRY_COUNT(fabrics)], FERRY_PORT_ACTIVE);
        assert_verdict(FERRY_YIELDS, 10, "foreign-fabric");
        assert_string_equal(allowed(), PLAIN_NODE);
        settings.devices = card;
        assert_verdict(FERRY_RUNS, 60, "");
        settings.devices = NULL;
        settings.named = true;
        assert_verdict(FERRY_RUNS, 60, "");
        settings.named = false;
        add_card(card, FERRY_PORT_ACTIVE)->link_layer = "InfiniBand";
        assert_verdict(FERRY_RUNS, 60, "");
    }
}

static void the_link_takes_a_transport_for_what_selection_does(void **state)
{
    (void)state;
    assert_int_equal(ferry_resource_abilities("gga_mlx5", "mlx5_0:1"), 0);
    assert_int_equal(ferry_resource_abilities("ugni_rdma", "aries0"), 0);
    assert_int_equal(ferry_resource_abilities("cuda_new", "cuda"), 0);
    assert_int_equal(ferry_resource_abilities("srd", "efa_0:1"), FERRY_CAN_RDMA);
    assert_int_equal(ferry_resource_abilities("zz", "nic:1"), FERRY_CAN_RDMA);
    assert_int_equal(ferry_resource_abilities("zz", "memory"), FERRY_CAN_SHARE_MEMORY);
    assert_int_equal(ferry_resource_abilities("xpmem", "memory"),
                     FERRY_CAN_SHARE_MEMORY | FERRY_CAN_MAP);
    assert_int_equal(ferry_resource_abilities("cma", "memory"), FERRY_CAN_ATTACH);
    assert_int_equal(ferry_resource_abilities("tcp", "eth0"), FERRY_CAN_TCP);
    assert_true(ferry_resources_have_reliable("tcp/lo dc_mlx5/mlx5_0:1"));
    assert_false(ferry_resources_have_reliable("ud_mlx5/mlx5_0:1 rc_gda/cuda0-mlx5_0:1"));
}

static void two_ranks_miss_a_transport_that_only_one_has(void **state)
{
    (void)state;
    ferry_transport_set_t tcp = ferry_transport_set_of("tcp");
    ferry_transport_set_t posix = ferry_transport_set_of("posix");
    ferry_transport_set_t sysv = ferry_transport_set_of("sysv");
    ferry_transport_set_t rc = ferry_transport_set_of("rc_verbs");
    assert_true(ferry_transport_sets_miss(tcp | posix, tcp, FERRY_ROLE_SHARED_MEMORY));
    assert_true(ferry_transport_sets_miss(rc | posix, rc | sysv, FERRY_ROLE_SHARED_MEMORY));
    assert_true(ferry_transport_sets_miss(tcp, tcp | rc, FERRY_ROLE_RDMA));
    assert_false(
        ferry_transport_sets_miss(tcp | posix | sysv, tcp | sysv, FERRY_ROLE_SHARED_MEMORY));
    assert_false(ferry_transport_sets_miss(tcp, tcp, FERRY_ROLE_SHARED_MEMORY));
    /* With no way at all between them, first contact is an error that says so. */
    assert_false(ferry_transport_sets_miss(posix, tcp, FERRY_ROLE_SHARED_MEMORY));
}

static void an_unknown_transport_is_judged_by_its_capabilities(void **state)
{
    (void)state;
    static const struct {
        unsigned capabilities;
        bool allowed;
        int priority;
    } cases[] = {{FERRY_CAP_KNOWN | FERRY_CAP_SEND_MESSAGES | FERRY_CAP_READ_REMOTE, true, 60},
                 {FERRY_CAP_KNOWN | FERRY_CAP_SEND_MESSAGES, true, 21},
                 {FERRY_CAP_KNOWN | FERRY_CAP_READ_REMOTE, false, 21},
                 {0, true, 60}};
    for (size_t i = 0; i < FERRY_COUNT(cases); i++) {
        make_machine(PLAIN_NODE "zz/nic:1");
        ferry_inventory_resource(machine, "zz", "nic:1")->capabilities = cases[i].capabilities;
        assert_verdict(FERRY_RUNS, cases[i].priority, "transport-unknown");
        assert_int_equal(decision_on("zz/nic:1")->allowed, cases[i].allowed);
    }
    make_machine(PLAIN_NODE "zz/memory");
    assert_verdict(FERRY_RUNS, 21, "transport-unknown");
    set_tls("^zz");
    assert_verdict(FERRY_RUNS, 21, "");
}

static void it_declines_when_nothing_carries_messages(void **state)
{
    (void)state;
    make_machine(PLAIN_NODE);
    set_tls("self,cma");
    assert_verdict(FERRY_DECLINES, -1, "no-transport");
    assert_contains(notice("no-transport")->message, "tcp/eth0: excluded by UCX_TLS=self,cma");
    assert_contains(notice("no-transport")->fix, "UCX_TLS");
    settings.silence = "no-transport";
    assert_verdict(FERRY_DECLINES, -1, "no-transport");
    settings.ranks = settings.local_ranks = 1;
    assert_verdict(FERRY_RUNS, 21, "");
    make_machine("");
    assert_verdict(FERRY_DECLINES, -1, "no-transport");
}

static void a_job_on_several_nodes_needs_a_network(void **state)
{
    (void)state;
    make_machine(PLAIN_NODE);
    set_tls("self,sm");
    settings.ranks = settings.local_ranks = 4;
    assert_verdict(FERRY_RUNS, 21, "");
    settings.local_ranks = 2;
    assert_verdict(FERRY_DECLINES, -1, "no-network");
    settings.named = true;
    assert_verdict(FERRY_RUNS, 21, "no-network");
}

static void pml_ferry_tls_changes_the_verdict_but_not_the_traffic(void **state)
{
    (void)state;
    static const struct {
        const char *value;
        int priority;
        const char *codes;
    } cases[] = {{"any", 60, ""},
                 {"", 60, ""},
                 {"ud_mlx5", 60, ""},
                 {" \"RC_verbs, tcp\"", 60, ""},
                 {"tcp,sm", 21, ""},
                 {"^ib", 21, ""},
                 {"^tcp,posix", 60, ""},
                 {"^any", -1, "transport-mistyped no-transport"},
                 {"cuda_ipc", -1, "no-transport"},
                 {"rc_vrebs", -1, "transport-mistyped no-transport"}};
    make_machine(CONNECTX_NODE);
    for (size_t i = 0; i < FERRY_COUNT(cases); i++) {
        settings.tls = cases[i].value;
        assert_verdict(cases[i].priority > 0 ? FERRY_RUNS : FERRY_DECLINES, cases[i].priority,
                       cases[i].codes);
        assert_int_equal(decision_on("rc_mlx5/mlx5_0:1")->use, FERRY_USE_TRAFFIC);
        assert_null(verdict->fallback.tls);
    }
    assert_string_equal(notice("transport-mistyped")->fix, "Set pml_ferry_tls=rc_verbs");
}

static void pml_ferry_devices_takes_names_and_driver_globs(void **state)
{
    (void)state;
    static const struct {
        const char *value;
        int priority;
    } cases[] = {{"any", 60},   {"mlx5_0:1", 60}, {"mlx5_0", 60}, {"qib*, acme_c?re", 60},
                 {"^eth0", 60}, {"^acme*", 21},   {"eth0", 21},   {"mlx5_1", 10}};
    make_machine(CONNECTX_NODE);
    add_card("mlx5_0:1", FERRY_PORT_ACTIVE)->driver = "acme_core";
    for (size_t i = 0; i < FERRY_COUNT(cases); i++) {
        settings.devices = cases[i].value;
        bool runs = cases[i].priority > 20;
        assert_verdict(runs ? FERRY_RUNS : FERRY_YIELDS, cases[i].priority,
                       runs ? "" : "devices-unmatched");
    }
    settings.named = true;
    assert_verdict(FERRY_RUNS, 10, "");

    make_machine(PLAIN_NODE "ud_verbs/hfi1_0:1");
    settings.devices = "hfi1*";
    assert_verdict(FERRY_RUNS, 60, "");
}

static void a_chosen_priority_holds_wherever_ferry_can_run(void **state)
{
    (void)state;
    make_machine(PLAIN_NODE "ud_verbs/hfi1_0:1");
    settings.priority_set = true;
    settings.priority = 100;
    assert_verdict(FERRY_RUNS, 100, "");
    make_machine(CONNECTX_NODE);
    settings.priority_set = true;
    settings.priority = 5;
    assert_verdict(FERRY_YIELDS, 5, "priority-low");
    settings.named = true;
    assert_verdict(FERRY_RUNS, 5, "");
    set_tls("self");
    assert_verdict(FERRY_DECLINES, -1, "no-transport");
}

static void an_old_ucx_is_refused(void **state)
{
    (void)state;
    make_machine(PLAIN_NODE);
    machine->ucx_version = FERRY_UCX(1, 8);
    assert_verdict(FERRY_DECLINES, -1, "ucx-too-old");
    assert_contains(notice("ucx-too-old")->message, "deadlock");
    machine->ucx_version = FERRY_UCX(1, 10);
    assert_verdict(FERRY_DECLINES, -1, "ucx-too-old");
    machine->ucx_version = FERRY_UCX(1, 11);
    assert_verdict(FERRY_RUNS, 21, "");
    machine->built_for_ucx = FERRY_UCX(1, 13);
    assert_verdict(FERRY_DECLINES, -1, "ucx-too-old");
    assert_contains(notice("ucx-too-old")->fix, "1.13");
}

static void ucx_has_the_last_word(void **state)
{
    (void)state;
    make_machine(CONNECTX_NODE);
    machine->ucx_started = true;
    ferry_inventory_resource(machine, "tcp", "lo")->opened = FERRY_USE_TRAFFIC;
    assert_verdict(FERRY_RUNS, 21, "");
    assert_string_equal(allowed(), "tcp/lo ");
    make_machine(PLAIN_NODE);
    machine->ucx_error = "no reason";
    assert_verdict(FERRY_DECLINES, -1, "ucx-failed");
}

static void openib_is_named_only_beside_a_running_ferry_and_a_card(void **state)
{
    (void)state;
    make_machine(CONNECTX_NODE);
    settings.openib = true;
    assert_verdict(FERRY_RUNS, 60, "openib-active");
    assert_contains(notice("openib-active")->fix, "btl=^openib");
    set_tls("self");
    assert_verdict(FERRY_DECLINES, -1, "no-transport");
    make_machine(PLAIN_NODE);
    settings.openib = true;
    assert_verdict(FERRY_RUNS, 21, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shared_memory_and_tcp_run_just_above_ob1),
        cmocka_unit_test(every_rdma_transport_beats_the_stock_component),
        cmocka_unit_test(gpu_and_on_node_transports_never_raise_the_priority),
        cmocka_unit_test(ud_mlx5_alone_is_enough),
        cmocka_unit_test(a_wireup_transport_does_not_count),
        cmocka_unit_test(fabrics_with_their_own_components_are_left_to_them),
        cmocka_unit_test(a_pci_id_outweighs_a_name),
        cmocka_unit_test(a_foreign_fabric_does_not_matter_beside_a_better_one_or_when_down),
        cmocka_unit_test(rdma_on_an_ethernet_card_does_not_outbid_a_fabric),
        cmocka_unit_test(the_link_takes_a_transport_for_what_selection_does),
        cmocka_unit_test(two_ranks_miss_a_transport_that_only_one_has),
        cmocka_unit_test(an_unknown_transport_is_judged_by_its_capabilities),
        cmocka_unit_test(it_declines_when_nothing_carries_messages),
        cmocka_unit_test(a_job_on_several_nodes_needs_a_network),
        cmocka_unit_test(pml_ferry_tls_changes_the_verdict_but_not_the_traffic),
        cmocka_unit_test(pml_ferry_devices_takes_names_and_driver_globs),
        cmocka_unit_test(a_chosen_priority_holds_wherever_ferry_can_run),
        cmocka_unit_test(an_old_ucx_is_refused),
        cmocka_unit_test(ucx_has_the_last_word),
        cmocka_unit_test(openib_is_named_only_beside_a_running_ferry_and_a_card),
    };
    return cmocka_run_group_tests(tests, NULL, forget_machine);
}
