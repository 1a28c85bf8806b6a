check_PROGRAMS += test/watch/stalls
test_watch_stalls_SOURCES = test/watch/stalls.c
test_watch_stalls_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_watch_stalls_LDADD = $(MPI_TEST_LDADD)

EXTRA_DIST += test/watch/stalls.suite test/watch/parameters.suite
