/* Settings as people mistype them, and the value that ferry offers instead. */
#include "support.h"

#include <string.h>

typedef struct bad_value {
    const char *value;
    const char *code;
    const char *problem;
    const char *meant;
} bad_value_t;

static void check(void (*set)(const char *), const bad_value_t *bad_value)
{
    set(bad_value->value);
    judge();
    assert_contains(notice(bad_value->code)->message, bad_value->problem);
    assert_string_equal(strchr(notice(bad_value->code)->fix, '=') + 1, bad_value->meant);
}

static void transports(void **state)
{
    (void)state;
    static const bad_value_t cases[] = {
        {"self,sm.ud", "transport-mistyped", "\"sm.ud\"", "self,sm,ud"},
        {"self, sm, rc", "transport-mistyped", "stray spaces", "self,sm,rc"},
        {"rc\r", "transport-mistyped", "\"rc\\x0d\"", "rc"},
        {"\"self,sm,rc\"", "transport-mistyped", "quotes", "self,sm,rc"},
        {"\u201csm,rc\u201d", "transport-mistyped", "\"\u201csm\"", "sm,rc"},
        {"'^tcp'", "transport-mistyped", "quotes", "^tcp"},
        {"self sm rc", "transport-mistyped", "only commas", "self,sm,rc"},
        {"sm;rc", "transport-mistyped", "only commas", "sm,rc"},
        {"sm:rc", "transport-mistyped", "only commas", "sm,rc"},
        {"SM,RC_x", "transport-mistyped", "wrong case", "sm,rc_x"},
        {"sm,UD:aux,rc_verbs", "transport-mistyped", "wrong case", "sm,ud:aux,rc_verbs"},
        {"sm,ud_mxl5", "transport-mistyped", "nearest valid: ud_mlx5", "sm,ud_mlx5"},
        {"sm,rc-mlx5,ud", "transport-mistyped", "nearest valid: rc_mlx5", "sm,rc_mlx5,ud"},
        {"^tpc", "transport-mistyped", "nearest valid: tcp", "^tcp"},
        {"vader,self,rc", "transport-mistyped", "nearest valid: sm", "sm,self,rc"},
        {"self,infiniband", "transport-mistyped", "nearest valid: ib", "self,ib"},
        {"self,banana", "transport-mistyped", "\"banana\" is not a transport", "all"},
        {"sm,\\rc", "transport-mistyped", "alias", "sm,rc"},
        {"*_mlx5", "transport-mistyped", "pattern", "rc_mlx5,dc_mlx5,ud_mlx5"},
        {"sm,rc,^tcp", "transport-mistyped", "first character", "sm,rc"},
        {"^tcp,^cma", "transport-mistyped", "first character", "^tcp,cma"},
        {"all,^tcp", "transport-mistyped", "must stand alone", "^tcp"},
        {"all,tcp", "transport-mistyped", "must stand alone", "all"},
        {"tcp,all", "transport-mistyped", "must stand alone", "all"},
        {"!tcp", "transport-mistyped", "only a ^ before", "^tcp"},
        {"-tcp,-cma", "transport-mistyped", "only a ^ before", "^tcp,cma"},
        {"~TCP", "transport-mistyped", "only a ^ before", "^tcp"},
        {"not tcp", "transport-mistyped", "only a ^ before", "^tcp"},
        {"notcp", "transport-mistyped", "only a ^ before", "^tcp"},
        {"no-tcp", "transport-mistyped", "only a ^ before", "^tcp"},
        {"tcp^", "transport-mistyped", "first character", "^tcp"},
        {"all,!tcp", "transport-mistyped", "only a ^ before", "^tcp"},
        {"all except tcp", "transport-mistyped", "only a ^ before", "^tcp"},
        {"sm,rc,! tcp", "transport-mistyped", "only a ^ before", "sm,rc"},
        {"!(tcp,cma)", "transport-mistyped", "bracket", "^tcp,cma"},
        {"[rc,sm]", "transport-mistyped", "bracket", "rc,sm"},
        {"UCX_TLS=rc,sm", "transport-mistyped", "repeats the variable's name", "rc,sm"},
        {"UCX_TLS=^tcp", "transport-mistyped", "repeats the variable's name", "^tcp"},
        {"export UCX_TLS=\"rc,sm\"", "transport-mistyped", "part of a command", "rc,sm"},
        {"-x UCX_TLS=rc,sm", "transport-mistyped", "part of a command", "rc,sm"},
        {"=rc,sm", "transport-mistyped", "stray =", "rc,sm"},
        {"rc,sm # not tcp, ud", "transport-mistyped", "comment", "rc,sm"},
        {"rc,sm UCX_RNDV_SCHEME=get_zcopy", "transport-mistyped", "another variable", "rc,sm"},
        {"any", "transport-mistyped", "nearest valid: all", "all"},
        {"", "transport-mistyped", "empty", "all"},
        {"sm,rc,cuda", "transport-absent", "asks for cuda", "sm,rc"},
        {"self,xpmem", "transport-absent", "asks for xpmem", "all"},
        {"sm,rc_verbs", "wireup-missing", "without a UD", "sm,rc_verbs,rc"},
    };
    make_machine(CONNECTX_NODE);
    for (size_t i = 0; i < FERRY_COUNT(cases); i++) {
        check(set_tls, &cases[i]);
        set_tls(cases[i].meant);
        assert_verdict(FERRY_RUNS, 60, "");
    }
}

static void devices(void **state)
{
    (void)state;
    static const bad_value_t cases[] = {
        {"mlx5_0", "device-mistyped", "no port", "mlx5_0:1"},
        {"mlx5_0:", "device-mistyped", "no port", "mlx5_0:1"},
        {"MLX5_0", "device-mistyped", "no port", "mlx5_0:1"},
        {"MLX5_0:1", "device-mistyped", "wrong case", "mlx5_0:1"},
        {"eth0, mlx5_0:1", "device-mistyped", "stray spaces", "eth0,mlx5_0:1"},
        {"mlx5*", "device-mistyped", "pattern", "mlx5_0:1"},
        {"^eth0", "device-mistyped", "1.21", "lo,mlx5_0:1"},
        {"!eth0", "device-mistyped", "1.21", "lo,mlx5_0:1"},
        {"UCX_NET_DEVICES=mlx5_0:1", "device-mistyped", "repeats", "mlx5_0:1"},
        {"{mlx5_0:1,eth0}", "device-mistyped", "bracket", "mlx5_0:1,eth0"},
        {"", "device-mistyped", "empty", "all"},
        {"mlx5_1:1", "device-absent", "does not have", "mlx5_0:1"},
        {"mlx5_0:2", "device-absent", "It has lo, eth0, mlx5_0:1", "mlx5_0:1"},
        {"bond7,mlx5_0:1", "device-absent", "names bond7", "mlx5_0:1"},
        {"wlp3s0", "device-absent", "names wlp3s0", "all"},
    };
    make_machine(CONNECTX_NODE);
    for (size_t i = 0; i < FERRY_COUNT(cases); i++) {
        check(set_net_devices, &cases[i]);
        set_net_devices(cases[i].meant);
        assert_verdict(FERRY_RUNS, 60, "");
    }
}

static void unusual_but_right_values_pass_in_silence(void **state)
{
    (void)state;
    static const char *const values[] = {"all",
                                         "^all",
                                         "^cuda",
                                         "sm,,rc,",
                                         "\\ud_verbs,shm",
                                         "rc_verbs,\\ud_verbs:aux",
                                         "^xpmem,gdr_copy"};
    make_machine(CONNECTX_NODE);
    for (size_t i = 0; i < FERRY_COUNT(values); i++) {
        set_tls(values[i]);
        assert_verdict(FERRY_RUNS, 60, "");
    }
    machine->ucx_version = FERRY_UCX(1, 22);
    set_net_devices("mlx5_0");
    assert_verdict(FERRY_RUNS, 60, "");
    set_net_devices("^eth[0-3]");
    assert_verdict(FERRY_RUNS, 60, "");
    assert_false(decision_on("tcp/eth0")->allowed);
}

static void what_ucx_refuses_opens_nothing(void **state)
{
    (void)state;
    make_machine(PLAIN_NODE);
    set_tls("all,tcp");
    assert_verdict(FERRY_DECLINES, -1, "transport-mistyped no-transport");
    char many[3 * 65 + 1] = "";
    for (char *end = many; end < many + sizeof(many) - 1;) {
        end = stpcpy(end, "lo,");
    }
    set_tls(NULL);
    set_net_devices(many);
    assert_verdict(FERRY_DECLINES, -1, "device-mistyped no-transport");
    assert_true(verdict->fallback.hopeless);
}

static void advice_is_safe_to_paste_and_names_its_place(void **state)
{
    (void)state;
    make_machine(CONNECTX_NODE);
    set_tls("\\tcp, rc,\033[2J\xff");
    judge();
    assert_contains(notice("transport-mistyped")->message, "\\x1b[2J\\xff");
    assert_string_equal(notice("transport-mistyped")->fix, "Set UCX_TLS='\\tcp,rc'");
    settings.ucx_tls = (ferry_setting_t){"\\tcp, rc", "MPI_UCX_TLS", "/etc/ucx/ucx.conf"};
    judge();
    assert_string_equal(notice("transport-mistyped")->fix,
                        "Set MPI_UCX_TLS=\\tcp,rc in /etc/ucx/ucx.conf");
}

static void an_unused_card_is_named_with_the_setting_at_fault(void **state)
{
    (void)state;
    make_machine(CONNECTX_NODE);
    set_tls("self,sm,tcp");
    assert_verdict(FERRY_RUNS, 21, "rdma-unused");
    assert_contains(notice("rdma-unused")->message, "mlx5_0:1");
    assert_contains(notice("rdma-unused")->fix, "UCX_TLS=self,sm,tcp,ib;");
    set_tls("UCX_TLS=rc,sm,tcp");
    assert_verdict(FERRY_RUNS, 21, "transport-mistyped rdma-unused");
    assert_contains(notice("rdma-unused")->fix, "Set UCX_TLS=rc,sm,tcp;");
    set_tls(NULL);
    set_net_devices("eth0");
    assert_verdict(FERRY_RUNS, 21, "rdma-unused");
    assert_contains(notice("rdma-unused")->fix, "Set UCX_NET_DEVICES=mlx5_0:1;");
    settings.silence = "port-down, rdma-unused";
    assert_verdict(FERRY_RUNS, 21, "");
    make_machine(CONNECTX_NODE);
    set_tls("self,sm");
    assert_verdict(FERRY_RUNS, 21, "");
}

static void a_dead_port_is_reported_only_if_it_is_missed(void **state)
{
    (void)state;
    make_machine(PLAIN_NODE);
    add_card("mlx5_0:1", FERRY_PORT_DOWN);
    assert_verdict(FERRY_RUNS, 21, "port-down");
    assert_string_equal(notice("port-down")->message,
                        "mlx5_0:1: the port is down. Traffic between nodes goes over TCP.");
    add_card("mlx5_0:1", FERRY_PORT_UNCONFIGURED);
    assert_verdict(FERRY_RUNS, 21, "port-down");
    assert_contains(notice("port-down")->fix, "opensm");
    add_card("mlx5_0:1", FERRY_PORT_INACCESSIBLE);
    assert_verdict(FERRY_RUNS, 21, "rdma-unusable");
    add_card("mlx5_0:1", FERRY_PORT_ACTIVE);
    assert_verdict(FERRY_RUNS, 21, "rdma-unusable");
    machine->verbs_module_error = "version IBVERBS_1.16 not found";
    assert_verdict(FERRY_RUNS, 21, "rdma-unusable");
    assert_contains(notice("rdma-unusable")->message, "does not load (version IBVERBS_1.16");
    set_net_devices("eth0");
    assert_verdict(FERRY_RUNS, 21, "");

    make_machine(CONNECTX_NODE);
    add_card("mlx5_0:2", FERRY_PORT_DOWN);
    assert_verdict(FERRY_RUNS, 60, "");
    set_net_devices("mlx5_0:1,mlx5_0:2");
    assert_verdict(FERRY_RUNS, 60, "port-down");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transports),
        cmocka_unit_test(devices),
        cmocka_unit_test(unusual_but_right_values_pass_in_silence),
        cmocka_unit_test(what_ucx_refuses_opens_nothing),
        cmocka_unit_test(advice_is_safe_to_paste_and_names_its_place),
        cmocka_unit_test(an_unused_card_is_named_with_the_setting_at_fault),
        cmocka_unit_test(a_dead_port_is_reported_only_if_it_is_missed),
    };
    return cmocka_run_group_tests(tests, NULL, forget_machine);
}
