if OMPI_5
OMPI5_TEST_SOURCES = test/mpi/ompi5/session.c test/mpi/ompi5/session.h

check_PROGRAMS += test/mpi/ompi5/extended
test_mpi_ompi5_extended_SOURCES = test/mpi/ompi5/extended.c $(OMPI5_TEST_SOURCES)
test_mpi_ompi5_extended_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_ompi5_extended_LDADD = test/mpi/support/libsupport.la

check_PROGRAMS += test/mpi/ompi5/sessions
test_mpi_ompi5_sessions_SOURCES = test/mpi/ompi5/sessions.c $(OMPI5_TEST_SOURCES)
test_mpi_ompi5_sessions_CPPFLAGS = $(MPI_TEST_CPPFLAGS) $(PMIX_CFLAGS)
test_mpi_ompi5_sessions_LDADD = test/mpi/support/libsupport.la $(PMIX_LIBS)

check_PROGRAMS += test/mpi/ompi5/partitioned
test_mpi_ompi5_partitioned_SOURCES = test/mpi/ompi5/partitioned.c
test_mpi_ompi5_partitioned_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_ompi5_partitioned_LDADD = test/mpi/support/libsupport.la
endif

EXTRA_DIST += test/mpi/ompi5/ompi5.suite
