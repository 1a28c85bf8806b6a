check_LTLIBRARIES += test/mpi/support/libsupport.la
test_mpi_support_libsupport_la_SOURCES = \
    test/mpi/support/layouts.c test/mpi/support/layouts.h \
    test/mpi/support/messages.c test/mpi/support/messages.h \
    test/mpi/support/traffic.c test/mpi/support/traffic.h
test_mpi_support_libsupport_la_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_support_libsupport_la_LIBADD = $(MPI_TEST_LDADD)

check_PROGRAMS += test/mpi/hello
test_mpi_hello_SOURCES = test/mpi/hello.c
test_mpi_hello_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_hello_LDADD = $(MPI_TEST_LDADD)

check_PROGRAMS += test/mpi/yield
test_mpi_yield_SOURCES = test/mpi/yield.c
test_mpi_yield_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_yield_LDADD = $(MPI_TEST_LDADD)

check_PROGRAMS += test/mpi/p2p/p2p
test_mpi_p2p_p2p_SOURCES = test/mpi/p2p/main.c test/mpi/p2p/groups.h \
    test/mpi/p2p/cancels.c test/mpi/p2p/communicators.c test/mpi/p2p/datatypes.c \
    test/mpi/p2p/huge.c test/mpi/p2p/lanes.c test/mpi/p2p/modes.c test/mpi/p2p/ordering.c \
    test/mpi/p2p/probes.c test/mpi/p2p/requests.c test/mpi/p2p/truncation.c
test_mpi_p2p_p2p_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_p2p_p2p_LDADD = test/mpi/support/libsupport.la

check_PROGRAMS += test/mpi/threads
test_mpi_threads_SOURCES = test/mpi/threads.c
test_mpi_threads_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_threads_LDADD = test/mpi/support/libsupport.la

check_PROGRAMS += test/mpi/dynamic
test_mpi_dynamic_SOURCES = test/mpi/dynamic.c
test_mpi_dynamic_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_dynamic_LDADD = test/mpi/support/libsupport.la

check_PROGRAMS += test/mpi/lifecycle
test_mpi_lifecycle_SOURCES = test/mpi/lifecycle.c test/mpi/progress/signals.c
test_mpi_lifecycle_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_lifecycle_LDADD = test/mpi/support/libsupport.la

TESTS += test/mpi/quick
EXTRA_DIST += test/mpi/quick test/mpi/dynamic.suite test/mpi/lifecycle.suite test/mpi/p2p.suite \
    test/mpi/quick.suite test/mpi/threads.suite
include test/mpi/progress/local.mk
