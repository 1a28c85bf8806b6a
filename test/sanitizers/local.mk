check_PROGRAMS += test/sanitizers/canary
test_sanitizers_canary_SOURCES = test/sanitizers/canary.c
test_sanitizers_canary_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_sanitizers_canary_LDADD = $(MPI_TEST_LDADD) libferry.la

EXTRA_DIST += test/sanitizers/leaks.supp test/sanitizers/races.supp \
    test/sanitizers/sanitizers.suite
