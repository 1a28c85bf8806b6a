/* ferry-check's schedule and judgement, on clusters that are made up. */
#include "unit/unit.h"

#include <string.h>

#include "select/inventory.h"
#include "tools/check/findings.h"

#define LATENCY 1.5e-6
#define BANDWIDTH 12e9

static ferry_arena_t arena;
static ferry_cluster_t cluster;
static ferry_findings_t findings;
static unsigned seed;
static size_t suspect_count;

/* Changes a healthy measurement. `pass` is 0 for the first. */
typedef void (*fault_t)(ferry_link_t *link, unsigned pass);

static int clean_up(void **state)
{
    (void)state;
    ferry_verdict_free(findings.verdict);
    findings = (ferry_findings_t){0};
    ferry_arena_free(&arena);
    return 0;
}

static void build(size_t count, uint32_t rounds, uint32_t ranks_per_node)
{
    clean_up(NULL);
    cluster = (ferry_cluster_t){.nodes = ferry_arena_calloc(&arena, count, sizeof(ferry_node_t)),
                                .node_count = count,
                                .margin = 3};
    for (uint32_t i = 0; i < count; i++) {
        cluster.nodes[i] = (ferry_node_t){.name = ferry_format(&arena, "n%u", i),
                                          .first_rank = i * ranks_per_node,
                                          .last_rank = (i + 1) * ranks_per_node - 1,
                                          .has_rdma = true,
                                          .has_osc = true,
                                          .memlock = FERRY_UNLIMITED};
    }
    ferry_schedule(&arena, &cluster, rounds);
}

/* Healthy figures differ by up to twice. */
static ferry_link_t measure(ferry_link_t link, fault_t fault, unsigned pass)
{
    ferry_for_each (end, link.ends, 2) {
        *end = (ferry_link_end_t){.latency = LATENCY * (1 + below(&seed, 100) / 100.0),
                                  .bandwidth = BANDWIDTH / (1 + below(&seed, 100) / 100.0),
                                  .timed_size = 4 << 20,
                                  .is_rdma = true,
                                  .transports = "rc_mlx5/mlx5_0:1"};
    }
    if (fault != NULL) {
        fault(&link, pass);
    }
    return link;
}

static void survey(fault_t fault, const char *silence)
{
    ferry_for_each_link(link, &cluster)
    {
        *link = measure(*link, fault, 0);
    }
    const size_t *suspects = ferry_pick_suspects(&arena, &cluster, &suspect_count);
    const ferry_link_t *typical = ferry_typical(&cluster).link;
    for (unsigned pass = 1; pass <= FERRY_LINK_REPEATS && suspect_count > 0; pass++) {
        ferry_for_each (index, suspects, suspect_count) {
            ferry_link_t repeat = measure(cluster.links[*index], fault, pass);
            ferry_link_add_repeat(&cluster.links[*index], &repeat);
        }
        cluster.references[cluster.reference_count++] = measure(*typical, fault, pass);
    }
    findings = ferry_judge_cluster(&cluster, silence);
}

static void expect_finding(size_t index, const char *code, const char *nodes, const char *pattern)
{
    assert_true(index < findings.verdict->notice_count);
    const ferry_notice_t *notice = &findings.verdict->notices[index];
    assert_string_equal(notice->code, code);
    assert_true(strlen(notice->fix) > 20);
    if (nodes != NULL) {
        assert_string_equal(ferry_names_join(&arena, &findings.nodes[index], ","), nodes);
    }
    if (!ferry_matches(notice->message, pattern)) {
        fail_msg("\"%s\" does not match \"%s\"", notice->message, pattern);
    }
}

static void expect_count(size_t count)
{
    if (findings.verdict->notice_count != count) {
        ferry_for_each_notice (notice, findings.verdict) {
            print_error("%s: %s\n", notice->code, notice->message);
        }
        fail_msg("%zu findings, expected %zu", findings.verdict->notice_count, count);
    }
}

static void expect_only(const char *code, const char *nodes, const char *pattern)
{
    expect_count(1);
    expect_finding(0, code, nodes, pattern);
}

/* No pair meets twice, no node is twice in a round, and each has that many partners, or rests once.
 */
static void check_schedule(size_t count, uint32_t max_rounds)
{
    build(count, max_rounds, 2);
    bool *met = ferry_arena_calloc(&arena, count * count, sizeof(bool));
    uint32_t *free_from = ferry_arena_calloc(&arena, count, sizeof(uint32_t));
    size_t *partners = ferry_arena_calloc(&arena, count, sizeof(size_t));
    uint32_t round = 0;
    ferry_for_each_link(link, &cluster)
    {
        uint32_t a = link->nodes[0], b = link->nodes[1];
        assert_true(a <= b && b < count && !met[a * count + b]);
        assert_true(link->round >= FERRY_MAX(free_from[a], free_from[b]));
        assert_in_range(link->round, round, round + 1);
        met[a * count + b] = true;
        round = link->round;
        free_from[a] = free_from[b] = round + 1;
        partners[a] += a != b;
        partners[b] += a != b;
    }
    assert_true(round <= max_rounds);
    assert_int_equal(cluster.is_sampled, cluster.link_count - count < count * (count - 1) / 2);
    for (size_t i = 0; i < count; i++) {
        assert_true(met[i * count + i]);
        if (cluster.is_sampled) {
            assert_in_range(partners[i], max_rounds - count % 2, max_rounds);
        }
    }
}

static void schedules_cover_the_nodes(void **state)
{
    (void)state;
    for (size_t count = 1; count <= 70; count++) {
        check_schedule(count, 64);
        assert_int_equal(cluster.is_sampled, count > 64);
        check_schedule(count, 2);
    }
    check_schedule(1024, 1024);
    assert_false(cluster.is_sampled);
    check_schedule(4095, 64);
    check_schedule(4096, 64);
    assert_int_equal(cluster.link_count, 64 * 2048 + 4096);
}

static bool has(const ferry_link_t *link, uint32_t node)
{
    return link->nodes[0] == node || link->nodes[1] == node;
}

static const size_t sizes[] = {3, 4, 5, 64, 65, 4096};

static void a_healthy_cluster_has_no_finding(void **state)
{
    (void)state;
    ferry_for_each (size, sizes, FERRY_COUNT(sizes)) {
        build(*size, 64, 2);
        survey(NULL, NULL);
        expect_count(0);
        assert_int_equal(suspect_count, 0);
    }
}

static void node_2_receives_slowly(ferry_link_t *link, unsigned pass)
{
    (void)pass;
    if (has(link, 2)) {
        link->ends[link->nodes[0] == 2].bandwidth = BANDWIDTH / 8;
    }
}

static void node_2_is_late(ferry_link_t *link, unsigned pass)
{
    (void)pass;
    if (has(link, 2)) {
        link->ends[0].latency = link->ends[1].latency = 40e-6;
    }
}

/* The links that are measured again then have far better latencies than the one that is not. */
static void node_2_receives_slowly_and_all_start_late(ferry_link_t *link, unsigned pass)
{
    node_2_receives_slowly(link, pass);
    if (pass == 0) {
        link->ends[0].latency = link->ends[1].latency = 40e-6;
    }
}

static void a_slow_node_is_named_once(void **state)
{
    (void)state;
    ferry_for_each (size, sizes, FERRY_COUNT(sizes)) {
        build(*size, 64, 1);
        survey(node_2_receives_slowly, NULL);
        expect_only("link-slow", "n2", "The links of n2 are slow*to n2 *1.5 GB/s*");
        assert_int_equal(suspect_count, 2);
    }
    build(3, 64, 1);
    survey(node_2_receives_slowly_and_all_start_late, NULL);
    expect_only("link-slow", "n2", "The links of n2 are slow*");
    build(16, 64, 1);
    survey(node_2_is_late, NULL);
    expect_only("link-slow", "n2", "*latency of 40 us*");
    build(16, 64, 1);
    survey(node_2_is_late, "link-slow");
    expect_count(0);
    build(16, 64, 1);
    cluster.margin = 10;
    survey(node_2_receives_slowly, NULL);
    expect_count(0);
}

static void from_1_to_0_is_slow(ferry_link_t *link, unsigned pass)
{
    (void)pass;
    if (has(link, 0) && has(link, 1)) {
        link->ends[1].bandwidth = BANDWIDTH / 8;
    }
}

static void a_slow_link_names_both_ends(void **state)
{
    (void)state;
    for (size_t size = 2; size < 10; size++) {
        build(size, 64, 1);
        survey(from_1_to_0_is_slow, NULL);
        expect_only("link-slow", "n0,n1", "*from n1 to n0 *");
    }
}

static void slow_but_in_one_pass(ferry_link_t *link, unsigned pass)
{
    if (pass != 2) {
        node_2_receives_slowly(link, pass);
    }
}

static void slow_at_first_and_then_all_are(ferry_link_t *link, unsigned pass)
{
    node_2_receives_slowly(link, pass);
    if (pass > 0) {
        link->ends[0].bandwidth = link->ends[1].bandwidth = BANDWIDTH / 8;
    }
}

static void slow_on_a_busy_node(ferry_link_t *link, unsigned pass)
{
    node_2_receives_slowly(link, pass);
    node_2_is_late(link, pass);
    link->ends[0].bandwidth /= has(link, 2) ? 20 : 1;
    link->ends[0].was_preempted = true;
}

static void half_are_congested_at_first(ferry_link_t *link, unsigned pass)
{
    if (pass == 0 && (link->nodes[0] + link->nodes[1]) % 2 == 0) {
        link->ends[0].bandwidth /= 8;
    }
}

static void noise_is_no_finding(void **state)
{
    (void)state;
    const fault_t faults[] = {slow_but_in_one_pass, slow_at_first_and_then_all_are,
                              slow_on_a_busy_node, half_are_congested_at_first};
    ferry_for_each (fault, faults, FERRY_COUNT(faults)) {
        build(200, 64, 1);
        survey(*fault, NULL);
        assert_in_range(suspect_count, 2, 32);
        expect_count(0);
    }
}

static void very_slow_on_a_busy_node(ferry_link_t *link, unsigned pass)
{
    slow_on_a_busy_node(link, pass);
    link->ends[0].bandwidth /= has(link, 2) ? 1000 : 1;
}

static void two_halves_are_far_apart(ferry_link_t *link, unsigned pass)
{
    (void)pass;
    if ((link->nodes[0] < 1000) != (link->nodes[1] < 1000)) {
        link->ends[0].bandwidth /= 10;
    }
}

static void large_faults_are_found_and_fit_a_screen(void **state)
{
    (void)state;
    build(8, 64, 1);
    survey(very_slow_on_a_busy_node, NULL);
    expect_only("link-slow", "n2", "*");
    build(2000, 64, 1);
    survey(two_halves_are_far_apart, NULL);
    expect_count(9);
    expect_finding(8, "link-slow", NULL, "More links (*) seem to be like that, among n0, * more.");
}

static void nodes_1_and_2_are_dead(ferry_link_t *link, unsigned pass)
{
    (void)pass;
    if (!ferry_link_is_local(link) && (has(link, 1) || has(link, 2))) {
        link->ends[0] = link->ends[1] = (ferry_link_end_t){.fault = FERRY_LINK_SILENT};
    }
}

static void a_suspect_breaks(ferry_link_t *link, unsigned pass)
{
    from_1_to_0_is_slow(link, pass);
    if (pass == 2 && has(link, 0) && has(link, 1)) {
        link->ends[1] = (ferry_link_end_t){.fault = FERRY_LINK_BROKEN, .size = 65536};
    }
}

static void node_3_corrupts_within(ferry_link_t *link, unsigned pass)
{
    (void)pass;
    if (ferry_link_is_local(link) && has(link, 3)) {
        link->ends[1] = (ferry_link_end_t){.fault = FERRY_LINK_CORRUPTS, .size = 44, .offset = 7};
    }
}

static void faults_of_delivery_are_named(void **state)
{
    (void)state;
    ferry_for_each (size, sizes + 1, FERRY_COUNT(sizes) - 1) {
        build(*size, 64, 2);
        survey(nodes_1_and_2_are_dead, NULL);
        expect_only("link-failed", "n1,n2", "*the first message*did not arrive*");
    }
    build(2, 64, 1);
    survey(nodes_1_and_2_are_dead, NULL);
    expect_only("link-failed", "n0,n1", "*between n0 and n1 did not*");
    build(8, 64, 1);
    survey(a_suspect_breaks, NULL);
    expect_only("link-failed", "n0,n1", "*65536 bytes*ended in an error*");
    build(8, 64, 2);
    survey(node_3_corrupts_within, NULL);
    expect_only("data-wrong", "n3", "*44 bytes*byte 7.");
}

static void node_2_is_on_tcp(ferry_link_t *link, unsigned pass)
{
    (void)pass;
    if (has(link, 2)) {
        link->ends[0] = link->ends[1] = (ferry_link_end_t){.latency = 30e-6, .bandwidth = 1e8};
    }
}

static void all_are_on_tcp(ferry_link_t *link, unsigned pass)
{
    (void)pass;
    link->ends[0].is_rdma = link->ends[1].is_rdma = false;
}

static void tcp_is_a_finding_only_beside_rdma(void **state)
{
    (void)state;
    build(1000, 64, 1);
    cluster.nodes[2].has_rdma = false;
    survey(node_2_is_on_tcp, NULL);
    expect_only("tcp-fallback", "n2", "*n2 go over TCP*999 of the 1000 nodes.");
    build(1000, 64, 1);
    survey(node_2_is_on_tcp, NULL);
    expect_only("tcp-fallback", "n2", "*although both have RDMA.");
    build(4, 64, 1);
    ferry_for_each_node(node, &cluster)
    {
        node->has_rdma = false;
    }
    survey(all_are_on_tcp, NULL);
    expect_count(0);
}

static void nodes_that_differ_are_named(void **state)
{
    (void)state;
    ferry_fact_t usual[] = {{FERRY_FACT_VERSION, "UCX", "1.18.0"},
                            {FERRY_FACT_DEVICE, "The rate", "200"}};
    ferry_fact_t odd[] = {{FERRY_FACT_VERSION, "UCX", "1.13.1"},
                          {FERRY_FACT_SETTING, "UCX_TLS", "not set"}};
    build(4096, 2, 1);
    ferry_for_each_node(node, &cluster)
    {
        node->facts = node == cluster.nodes ? odd : usual;
        node->fact_count = 2;
    }
    survey(NULL, NULL);
    expect_count(2);
    expect_finding(0, "version-differs", "n0",
                   "UCX is 1.13.1 on n0, but 1.18.0 on 4095 other nodes.");
    expect_finding(1, "setting-differs", "n0",
                   "UCX_TLS is \"not set\" on n0, but not set on 4095 *");
}

static void limits_and_notices_are_merged(void **state)
{
    (void)state;
    ferry_notice_t low = {.code = "memlock-low", .message = "It is low.", .fix = FERRY_MEMLOCK_FIX};
    build(8, 64, 1);
    for (size_t i = 1; i <= 3; i++) {
        cluster.nodes[i].memlock = 65536;
        cluster.nodes[i].notices = &low;
        cluster.nodes[i].notice_count = i < 3;
    }
    cluster.nodes[4].memlock = (uint64_t)8 << 30; /* less than the others have, but enough */
    survey(NULL, NULL);
    expect_count(2);
    expect_finding(0, "memlock-low", "n1,n2", "On n1, n2: It is low.");
    expect_finding(1, "memlock-low", "n3", "*64 KiB*unlimited.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(schedules_cover_the_nodes),
                                       cmocka_unit_test(a_healthy_cluster_has_no_finding),
                                       cmocka_unit_test(a_slow_node_is_named_once),
                                       cmocka_unit_test(a_slow_link_names_both_ends),
                                       cmocka_unit_test(noise_is_no_finding),
                                       cmocka_unit_test(large_faults_are_found_and_fit_a_screen),
                                       cmocka_unit_test(faults_of_delivery_are_named),
                                       cmocka_unit_test(tcp_is_a_finding_only_beside_rdma),
                                       cmocka_unit_test(nodes_that_differ_are_named),
                                       cmocka_unit_test(limits_and_notices_are_merged)};
    return cmocka_run_group_tests(tests, NULL, clean_up);
}
