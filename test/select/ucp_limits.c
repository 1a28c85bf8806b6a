/* Reading UCP's printouts of an endpoint and of its settings. */
#include "support.h"

#include <stdlib.h>

#include "select/ucp_limits.h"

static ferry_ucp_protocols_t read_endpoint(const char *name)
{
    char *printout = read_sample(name);
    ferry_ucp_protocols_t protocols = ferry_ucp_protocols_read(printout);
    free(printout);
    return protocols;
}

static void older_protocols(void **state)
{
    (void)state;
    ferry_ucp_protocols_t sysv = read_endpoint("endpoints/sysv-1.13.txt");
    assert_string_equal(sysv.transport, "sysv");
    assert_false(sysv.needs_wireup);
    assert_int_equal(sysv.max_short, 92);
    assert_int_equal(sysv.max_single, 0);
    assert_int_equal(sysv.rndv_threshold, 8256);

    ferry_ucp_protocols_t rc = read_endpoint("endpoints/rc_verbs-1.13.txt");
    assert_string_equal(rc.transport, "rc_verbs");
    assert_string_equal(rc.device, "rxe0:1");
    assert_true(rc.needs_wireup);
    assert_int_equal(rc.max_short, 71);
    assert_int_equal(rc.rndv_threshold, 415134);
    assert_int_equal(rc.forced_zcopy_threshold, SIZE_MAX);
}

static void zero_copy_between_them(void **state)
{
    (void)state;
    char printout[] = "# am_send: 0..<egr/short>..72..<egr/bcopy>..2147..<egr/zcopy>..(inf)\n";
    ferry_ucp_protocols_t protocols = ferry_ucp_protocols_read(printout);
    assert_int_equal(protocols.forced_zcopy_threshold, 2147);
    assert_int_equal(protocols.rndv_threshold, SIZE_MAX);
}

/* The tables for sends with a reply flag, and for many at once, have other sizes. */
static void newer_protocols(void **state)
{
    (void)state;
    ferry_ucp_protocols_t sysv = read_endpoint("endpoints/sysv-1.18.txt");
    assert_string_equal(sysv.transport, "sysv");
    assert_int_equal(sysv.max_short, 92);
    assert_int_equal(sysv.max_single, 8248);
    assert_int_equal(sysv.rndv_threshold, 5423);
}

static void an_unknown_printout_sets_no_limit(void **state)
{
    (void)state;
    char printout[] = "lane[0]\nam_send: \n| 12 |\n by ucp_\n\n";
    ferry_ucp_protocols_t protocols = ferry_ucp_protocols_read(printout);
    assert_string_equal(protocols.transport, "");
    assert_int_equal(protocols.max_short, 0);
    assert_int_equal(protocols.rndv_threshold, SIZE_MAX);
}

static void thresholds(void **state)
{
    (void)state;
    const char *printout = "UCX_RNDV_THRESH=intra:auto,inter:8K\nUCX_ZCOPY_THRESH=inf\n"
                           "UCX_BCOPY_THRESH=auto\nUCX_RNDV_SEND_NBR_THRESH=256K\n";
    size_t size;
    assert_false(ferry_ucp_threshold_read(printout, "RNDV_THRESH", true, &size));
    assert_true(ferry_ucp_threshold_read(printout, "RNDV_THRESH", false, &size));
    assert_int_equal(size, 8192);
    assert_true(ferry_ucp_threshold_read(printout, "ZCOPY_THRESH", true, &size));
    assert_int_equal(size, SIZE_MAX);
    assert_true(ferry_ucp_threshold_read(printout, "RNDV_SEND_NBR_THRESH", false, &size));
    assert_int_equal(size, 262144);
    assert_false(ferry_ucp_threshold_read(printout, "BCOPY_THRESH", false, &size));
    assert_false(ferry_ucp_threshold_read(printout, "TM_THRESH", false, &size));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(older_protocols), cmocka_unit_test(zero_copy_between_them),
        cmocka_unit_test(newer_protocols), cmocka_unit_test(an_unknown_printout_sets_no_limit),
        cmocka_unit_test(thresholds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
