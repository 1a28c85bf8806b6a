check_LTLIBRARIES += test/mpi/rma/libwindow.la
test_mpi_rma_libwindow_la_SOURCES = test/mpi/rma/window.c test/mpi/rma/window.h
test_mpi_rma_libwindow_la_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
RMA_TEST_LDADD = test/mpi/rma/libwindow.la $(MPI_TEST_LDADD)

check_PROGRAMS += test/mpi/rma/rma
test_mpi_rma_rma_SOURCES = test/mpi/rma/main.c test/mpi/rma/cases.h \
    test/mpi/rma/active_target.c test/mpi/rma/atomicity.c test/mpi/rma/creation.c \
    test/mpi/rma/datatypes.c test/mpi/rma/dynamic.c test/mpi/rma/liveness.c test/mpi/rma/locks.c \
    test/mpi/rma/operations.c test/mpi/rma/random.c test/mpi/rma/transfer.c \
    test/mpi/rma/layout.c test/mpi/rma/layout.h test/mpi/rma/reference.c test/mpi/rma/reference.h
test_mpi_rma_rma_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_rma_rma_LDADD = $(RMA_TEST_LDADD)

check_PROGRAMS += test/mpi/rma/errors
test_mpi_rma_errors_SOURCES = test/mpi/rma/errors.c
test_mpi_rma_errors_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_rma_errors_LDADD = $(RMA_TEST_LDADD)

check_PROGRAMS += test/mpi/rma/threads
test_mpi_rma_threads_SOURCES = test/mpi/rma/threads.c
test_mpi_rma_threads_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_rma_threads_LDADD = $(RMA_TEST_LDADD)

check_PROGRAMS += test/mpi/rma/computing
test_mpi_rma_computing_SOURCES = test/mpi/rma/computing.c
test_mpi_rma_computing_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_rma_computing_LDADD = $(RMA_TEST_LDADD)

check_PROGRAMS += test/mpi/rma/queueing
test_mpi_rma_queueing_SOURCES = test/mpi/rma/queueing.c
test_mpi_rma_queueing_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_rma_queueing_LDADD = $(RMA_TEST_LDADD)

EXTRA_DIST += test/mpi/rma/rma.suite
