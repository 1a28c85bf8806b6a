check_PROGRAMS += test/mpi/rma_modes/limits
test_mpi_rma_modes_limits_SOURCES = test/mpi/rma_modes/limits.c
test_mpi_rma_modes_limits_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_rma_modes_limits_LDADD = $(MPI_TEST_LDADD)

check_PROGRAMS += test/mpi/rma_modes/atomics
test_mpi_rma_modes_atomics_SOURCES = test/mpi/rma_modes/atomics.c
test_mpi_rma_modes_atomics_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_rma_modes_atomics_LDFLAGS = -export-dynamic
test_mpi_rma_modes_atomics_LDADD = $(RMA_TEST_LDADD)

EXTRA_DIST += test/mpi/rma_modes/rma-modes.suite
