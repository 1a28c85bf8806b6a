check_PROGRAMS += test/verbs/window_packets
test_verbs_window_packets_SOURCES = test/verbs/window_packets.c
test_verbs_window_packets_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_verbs_window_packets_LDADD = $(RMA_TEST_LDADD)

check_PROGRAMS += test/verbs/remap
test_verbs_remap_SOURCES = test/verbs/remap.c test/mpi/progress/signals.c
test_verbs_remap_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_verbs_remap_LDADD = $(MPI_TEST_LDADD)

check_PROGRAMS += test/verbs/packets
test_verbs_packets_SOURCES = test/verbs/packets.c
test_verbs_packets_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_verbs_packets_LDADD = $(MPI_TEST_LDADD)

EXTRA_DIST += test/verbs/README.md test/verbs/packages.txt test/verbs/guest test/verbs/boot.sh \
    test/verbs/image.sh test/verbs/checks.sh test/verbs/verbs.suite test/harness/enter-node
