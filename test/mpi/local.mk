check_PROGRAMS += test/mpi/hello
test_mpi_hello_SOURCES = test/mpi/hello.c
test_mpi_hello_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_hello_LDADD = $(MPI_TEST_LDADD)

EXTRA_DIST += test/mpi/quick.suite
