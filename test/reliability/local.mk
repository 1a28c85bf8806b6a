check_PROGRAMS += test/reliability/memory
test_reliability_memory_SOURCES = test/reliability/memory.c
test_reliability_memory_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_reliability_memory_LDFLAGS = -export-dynamic
test_reliability_memory_LDADD = test/mpi/support/libsupport.la

check_PROGRAMS += test/reliability/replay
test_reliability_replay_SOURCES = test/reliability/replay.c
test_reliability_replay_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_reliability_replay_LDADD = test/mpi/support/libsupport.la

check_PROGRAMS += test/reliability/allocations
test_reliability_allocations_SOURCES = test/reliability/allocations.c
test_reliability_allocations_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_reliability_allocations_LDADD = test/mpi/support/libsupport.la

EXTRA_DIST += test/reliability/allocations.suite test/reliability/memory.suite \
    test/reliability/soak.suite
