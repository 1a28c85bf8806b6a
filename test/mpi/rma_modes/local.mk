check_PROGRAMS += test/mpi/rma_modes/limits
test_mpi_rma_modes_limits_SOURCES = test/mpi/rma_modes/limits.c
test_mpi_rma_modes_limits_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_rma_modes_limits_LDADD = $(MPI_TEST_LDADD)

EXTRA_DIST += test/mpi/rma_modes/rma-modes.suite
