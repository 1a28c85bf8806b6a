check_PROGRAMS += test/mpi/progress/progress
test_mpi_progress_progress_SOURCES = test/mpi/progress/main.c test/mpi/progress/groups.h \
    test/mpi/progress/absence.c test/mpi/progress/buffering.c test/mpi/progress/polling.c \
    test/mpi/progress/signals.c test/mpi/progress/stale.c
test_mpi_progress_progress_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_progress_progress_LDADD = test/mpi/support/libsupport.la

check_PROGRAMS += test/mpi/progress/helper
test_mpi_progress_helper_SOURCES = test/mpi/progress/helper.c test/mpi/progress/helper_thread.c \
    test/mpi/progress/helper.h test/mpi/progress/groups.h test/mpi/progress/signals.c
test_mpi_progress_helper_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_mpi_progress_helper_LDADD = test/mpi/support/libsupport.la

EXTRA_DIST += test/mpi/progress/helper.suite test/mpi/progress/progress.suite
