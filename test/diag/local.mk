check_PROGRAMS += test/diag/stalls
test_diag_stalls_SOURCES = test/diag/stalls.c
test_diag_stalls_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_diag_stalls_LDADD = $(MPI_TEST_LDADD)

EXTRA_DIST += test/diag/stalls.suite test/diag/parameters.suite
