check_PROGRAMS += test/diag/stalls
test_diag_stalls_SOURCES = test/diag/stalls.c
test_diag_stalls_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_diag_stalls_LDADD = $(MPI_TEST_LDADD)
test_diag_stalls_CFLAGS = $(AM_CFLAGS) -g

check_PROGRAMS += test/diag/status
test_diag_status_SOURCES = test/diag/status.c
test_diag_status_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_diag_status_CFLAGS = $(AM_CFLAGS) -g
test_diag_status_LDADD = $(MPI_TEST_LDADD)

EXTRA_DIST += test/diag/stalls.suite test/diag/status.suite test/diag/parameters.suite \
    test/diag/packages.txt
