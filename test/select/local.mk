if HAVE_CMOCKA
SELECT_UNIT_TESTS = test/select/policy test/select/validate test/select/fallbacks \
    test/select/listings test/select/numbers test/select/sysfs \
    test/select/ucp_limits
check_PROGRAMS += $(SELECT_UNIT_TESTS)
TESTS += $(SELECT_UNIT_TESTS)

check_LTLIBRARIES += test/select/libsupport.la
test_select_libsupport_la_SOURCES = test/select/support.c test/select/support.h
test_select_libsupport_la_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS) \
    -DSAMPLES='"$(abs_top_srcdir)/test/select/data"'
test_select_libsupport_la_LIBADD = libferry.la $(CMOCKA_LIBS)

test_select_policy_LDADD = test/select/libsupport.la
test_select_validate_LDADD = test/select/libsupport.la
test_select_fallbacks_LDADD = test/select/libsupport.la
test_select_listings_LDADD = test/select/libsupport.la
test_select_numbers_LDADD = test/select/libsupport.la
test_select_sysfs_LDADD = test/select/libsupport.la
test_select_ucp_limits_LDADD = test/select/libsupport.la
endif

check_PROGRAMS += test/select/against_ucx
TESTS += test/select/against_ucx
test_select_against_ucx_LDADD = libferry.la $(UCX_LIBS)
test_select_against_ucx_LDFLAGS = -export-dynamic

check_PROGRAMS += test/select/job test/select/startup
test_select_startup_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CPPFLAGS)
test_select_startup_LDADD = $(MPI_LIBS)
test_select_job_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CPPFLAGS)
test_select_job_LDADD = $(MPI_LIBS) -ldl

# Without -rpath, libtool would make an archive of it.
check_LTLIBRARIES += test/select/pretend.la
test_select_pretend_la_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CPPFLAGS)
test_select_pretend_la_LDFLAGS = -module -avoid-version -rpath /nowhere -Wl,--no-as-needed
test_select_pretend_la_LIBADD = $(UCX_LIBS) -ldl

EXTRA_DIST += test/select/data test/select/fuzz test/select/fuzz_checks.h \
    test/select/fuzz_listing.c test/select/fuzz_settings.c test/select/ferry-info.suite \
    test/select/jobs.sh test/select/loading.suite \
    test/select/side-by-side.suite \
    test/select/selection.suite test/select/two-hosts test/select/packages.txt
