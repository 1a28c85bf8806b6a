/* The output of ucx_info -d, as it arrives. */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "select/report.h"

#define SOFT_ROCE                                                                                  \
    "self/memory0 tcp/d0 tcp/lo sysv/memory posix/memory rc_verbs/rxe0:1 ud_verbs/rxe0:1 "         \
    "cma/memory "

static void parse_sample(const char *name)
{
    char *text = read_sample(name);
    parse_machine(text);
    free(text);
}

static void assert_refused(const char *text, size_t length, const char *reason)
{
    char *error = NULL;
    assert_null(ferry_inventory_parse(text, length, &error));
    assert_contains(error, reason);
    free(error);
}

static void the_samples_get_their_verdicts(void **state)
{
    (void)state;
    parse_sample("ud-mlx5-only.txt");
    set_tls("self,sm,ud_mlx5");
    assert_verdict(FERRY_RUNS, 60, "");
    assert_contains(allowed(), "ud_mlx5/");

    parse_sample("connectx.txt");
    assert_verdict(FERRY_RUNS, 60, "");
    settings.devices = "mlx5_core";
    assert_verdict(FERRY_RUNS, 60, "");

    parse_sample("unknown-transport.txt");
    assert_verdict(FERRY_RUNS, 60, "transport-unknown");
    assert_true(decision_on("zz_novel/nic_0:1")->allowed);

    parse_sample("soft-roce.txt");
    assert_verdict(FERRY_RUNS, 60, "");
    assert_string_equal(allowed(), SOFT_ROCE);
    assert_int_equal(ferry_inventory_resource(machine, "ud_verbs", "rxe0:1")->capabilities,
                     FERRY_CAP_KNOWN | FERRY_CAP_SEND_MESSAGES);
    assert_int_equal(ferry_inventory_resource(machine, "cma", "memory")->megabytes_per_second,
                     11145);
}

static void an_old_layout_with_noise_and_failures(void **state)
{
    (void)state;
    parse_sample("pasted.txt");
    assert_verdict(FERRY_RUNS, 60, "interface-failed");
    assert_int_equal(machine->resource_count, 4);
    assert_string_equal(allowed(), "tcp/eth0 ud_verbs/mlx5_0:1 ");
    assert_int_equal(ferry_device_find(machine, "mlx5_1:1")->state, FERRY_PORT_UNOFFERED);
    assert_int_equal(ferry_device_find(machine, "mlx5_2:1")->state, FERRY_PORT_INACCESSIBLE);
    assert_null(ferry_device_find(machine, "rdmacm"));
    set_net_devices("eth0,mlx5_1:1");
    assert_verdict(FERRY_RUNS, 21, "rdma-unusable rdma-unused");
}

static void the_way_it_was_pasted_does_not_matter(void **state)
{
    (void)state;
    static const struct {
        const char *start;
        const char *before_line;
        const char *after_line;
        bool keeps_hash;
    } ways[] = {{"", "", "\r\n", true},
                {"", "", "\r", true},
                {"\xef\xbb\xbf", "", " \t\n\n", true},
                {"$ ucx_info -d\n", "    ", "\n", true},
                {"", "> > ", "\n", true},
                {"", "node01: ", "\n", true},
                {"", "[1,0]<stdout>:", "\n", true},
                {"", "\033[32m", "\033[0m\n", true},
                {"", "\xc2\xa0", "\xc2\xa0\n", true},
                {"```\n", "", "\n[1.5] [n:1 :0] x.c:1 UCX WARN Device: no # matter\n", true},
                {"", "", "\nDevice:\tConnectX-6\n", true},
                {"", "", "\n", false}};
    for (size_t i = 0; i < FERRY_COUNT(ways); i++) {
        char *sample = read_sample("soft-roce.txt");
        char *text;
        size_t size;
        FILE *stream = open_memstream(&text, &size);
        fputs(ways[i].start, stream);
        for (char *line = strtok(sample, "\n"); line != NULL; line = strtok(NULL, "\n")) {
            fprintf(stream, "%s%s%s", ways[i].before_line, line + !ways[i].keeps_hash,
                    ways[i].after_line);
        }
        fclose(stream);
        parse_machine(text);
        assert_verdict(FERRY_RUNS, 60, "");
        assert_string_equal(allowed(), SOFT_ROCE);
        free(text);
        free(sample);
    }
}

static void a_transport_without_a_working_device_is_unusable(void **state)
{
    (void)state;
    static const char *const endings[] = {
        "", "# < no supported devices found >\n", "# (No supported devices found)\n",
        "# < failed to open interface >\n", "# Device: mlx5_0:1\n# < failed to open interface >\n"};
    for (size_t i = 0; i < FERRY_COUNT(endings); i++) {
        char text[256];
        snprintf(text, sizeof(text), "# Transport: tcp\n# Device: eth0\n# Transport: ud_verbs\n%s",
                 endings[i]);
        parse_machine(text);
        assert_verdict(FERRY_RUNS, 21, i >= 3 ? "interface-failed" : "");
        assert_string_equal(allowed(), "tcp/eth0 ");
    }
    parse_machine("# Memory domain: mlx5_0\n#   < no supported devices found >\n");
    assert_verdict(FERRY_DECLINES, -1, "rdma-unusable no-transport");
}

static void the_names_of_old_releases(void **state)
{
    (void)state;
    parse_machine("# Memory domain: posix\n#   Transport: mm\n#      Device: posix\n"
                  "# Memory domain: sysv\n#   Transport: mm\n#\n#   Device: sysv\n"
                  "# Memory domain: sockcm\n#   Transport: sockcm\n#      Device: sockaddr\n"
                  "# Memory domain: tcp\n#   Transport: tcp\n#   Device: eth0\n#   Device: ib0\n");
    assert_verdict(FERRY_RUNS, 21, "");
    assert_string_equal(allowed(), "posix/memory sysv/memory tcp/eth0 tcp/ib0 ");
    parse_machine("# Memory domain: ib/rdmap3s0\n# Transport: rc\n# Device: rdmap3s0:1\n"
                  "# am_bcopy: <= 8K\n# Transport: cm\n# Device: rdmap3s0:1\n"
                  "# < failed to open interface >\n# Transport: ud\n# Device: rdmap3s0:1\n");
    assert_verdict(FERRY_RUNS, 60, "");
    assert_string_equal(allowed(), "rc_verbs/rdmap3s0:1 ud_verbs/rdmap3s0:1 ");
}

static void a_damaged_paste_gets_the_clean_verdict(void **state)
{
    (void)state;
    static const char *const pastes[] = {
        "Transport: posix\n#  Device: memory\n#  Transport: tcp\n#  Device: eth0\n",
        "# Transport: posix\n# Device: <none>\n# Transport: tcp\n# Device: eth0\n",
        "# Device: lo\n# Transport: posix\n# Device: memory\n# Transport: tcp\n# Device: eth0\n",
        " 7\t# Transport: posix\n 8\t# Device: memory\n40 Transport: tcp\n41 Device: eth0\n",
        "  1 # Transport: posix\n  1 # Device: memory\n  1 # Transport: tcp\n  1 # Device: eth0\n"};
    for (size_t i = 0; i < FERRY_COUNT(pastes); i++) {
        parse_machine(pastes[i]);
        assert_verdict(FERRY_RUNS, 21, "");
        assert_string_equal(allowed(), "posix/memory tcp/eth0 ");
    }
    parse_machine("# Memory domain: mlx5_0\n# Component: gga\n# < no supported devices found >\n"
                  "# Memory domain: mlx5_0\n# Transport: ud_mlx5\n# Device: mlx5_0:1\n");
    assert_verdict(FERRY_RUNS, 60, "");
}

static void assert_in_tables(const char *part)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    ferry_report_tables(stream, machine, &settings, verdict, false);
    fclose(stream);
    assert_contains(text, part);
    free(text);
}

static void a_device_that_failed_is_named(void **state)
{
    (void)state;
    parse_machine("# Memory domain: rdmap0s6\n# Component: ib\n# Transport: ud_verbs\n"
                  "# Device: rdmap0s6:1\n# < failed to open interface >\n");
    assert_verdict(FERRY_DECLINES, -1, "interface-failed no-transport");
    assert_in_tables("Fallback: every network device is left out\n");
    parse_machine("# < failed to open memory domain rdmap0s6 >\n"
                  "# Memory domain: rdmap0s7\n# Transport: srd\n# Device: rdmap0s7:1\n");
    assert_verdict(FERRY_YIELDS, 10, "foreign-fabric");
    assert_in_tables("\nrdmap0s6    inaccessible");
    parse_machine(
        "# Transport: tcp\n# Device: eth0\n"
        "# Memory domain: mlx5_0\n# Component: ib\n# Transport: ud_verbs\n# Device: <none>\n");
    assert_verdict(FERRY_RUNS, 21, "rdma-unusable");
    assert_contains(notice("rdma-unusable")->message, "mlx5_0");
    set_net_devices("eth9");
    judge();
    assert_contains(notice("device-absent")->message, "It has eth0.");
}

static void facts_beside_the_listing_are_used(void **state)
{
    (void)state;
    parse_machine("# Library version: 1.18.1\n# Transport: tcp\n# Device: eth0\n"
                  "# Transport: ud_verbs\n# Device: mlx5_0:1\n"
                  "UCX ERROR ibv_create_cq() failed: Cannot allocate memory. Please set max locked "
                  "memory (ulimit -l) to 'unlimited' (current: 64 kbytes)\n"
                  "# < failed to open interface >\n");
    assert_int_equal(machine->ucx_version, FERRY_UCX(1, 18));
    assert_verdict(FERRY_RUNS, 21, "memlock-low interface-failed");
    parse_machine("# UCT version=1.8.1 revision 6b29558\n# Transport: tcp\n# Device: eth0\n");
    assert_verdict(FERRY_DECLINES, -1, "ucx-too-old");
}

static void what_is_no_listing_is_refused(void **state)
{
    (void)state;
    static const char *const refusals[][2] = {
        {"", "empty"},
        {"bash: ucx_info: command not found\n", "not the output of ucx_info -d"},
        {"Transport: by lorry\n", "not the output of ucx_info -d"},
        {"# Transport: tcp\n# Transport: posix\n", "no \"Device:\" lines"},
        {"# Device: eth0\n# Device: lo\n", "no \"Transport:\" lines"},
        {"# Memory domain: tcp\n# Memory domain: mlx5_0\n", "no \"Transport:\" lines"},
        {"  1 # Device: eth0\n  2 # Device: memory\n  1 # Transport: posix\n  1 # Transport: tcp\n",
         "sorted or counted"},
        {"3 Transport: tcp\n2 Device: memory\n1 Transport: sysv\n1 Device: eth0\n",
         "sorted or counted"},
        {"# Device: eth0\n# Memory domain: tcp\n# Transport: tcp\n", "sorted or counted"},
        {"# Transport: tcp\n# Transport: sysv\n# Transport: self\n# Device: memory\n# Device: lo\n",
         "sorted or counted"},
        {"#\r\n# Transport: tcp\r\n# Device: e\x01\r\n", "line 3: \"e\\x01\""}};
    for (size_t i = 0; i < FERRY_COUNT(refusals); i++) {
        assert_refused(refusals[i][0], strlen(refusals[i][0]), refusals[i][1]);
    }
    assert_refused("\xff\xfe#\0", 4, "UTF-16");

    char *text = calloc(1, FERRY_LISTING_MAX_BYTES + 1);
    assert_refused(text, FERRY_LISTING_MAX_BYTES + 1, "larger than 4 MiB");
    char *end = text + sprintf(text, "# Transport: tcp\n");
    for (int i = 0; i < 1025; i++) {
        end += sprintf(end, "# Device: veth%d\n", i);
    }
    assert_refused(text, strlen(text), "more than 1024 resources");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_samples_get_their_verdicts),
        cmocka_unit_test(an_old_layout_with_noise_and_failures),
        cmocka_unit_test(the_way_it_was_pasted_does_not_matter),
        cmocka_unit_test(a_transport_without_a_working_device_is_unusable),
        cmocka_unit_test(the_names_of_old_releases),
        cmocka_unit_test(a_damaged_paste_gets_the_clean_verdict),
        cmocka_unit_test(a_device_that_failed_is_named),
        cmocka_unit_test(facts_beside_the_listing_are_used),
        cmocka_unit_test(what_is_no_listing_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, forget_machine);
}
