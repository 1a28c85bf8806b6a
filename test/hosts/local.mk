check_PROGRAMS += test/hosts/victim
test_hosts_victim_SOURCES = test/hosts/victim.c
test_hosts_victim_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_hosts_victim_LDADD = test/mpi/support/libsupport.la

EXTRA_DIST += test/hosts/enter test/hosts/faults.suite test/hosts/hosts.sh test/hosts/hosts.suite \
    test/hosts/packages.txt
