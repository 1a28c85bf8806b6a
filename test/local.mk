# test/README.md says how to add to this.

# What a program that uses the MPI harness needs.
MPI_TEST_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/test $(OMPI_CPPFLAGS)
MPI_TEST_LDADD = test/harness/libharness.la

check_LTLIBRARIES += test/harness/libharness.la
test_harness_libharness_la_SOURCES = test/harness/harness.c test/harness/harness.h \
    test/harness/data.c test/harness/variables.c
test_harness_libharness_la_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_harness_libharness_la_LIBADD = $(MPI_LIBS) -ldl

# Tells test/run about this build.
check_SCRIPTS = test/config.sh
CLEANFILES += test/config.sh
test/config.sh: Makefile
	$(AM_V_GEN)$(MKDIR_P) test && printf "%s='%s'\n" \
	    FERRY_PREFIX '$(prefix)' FERRY_BIN '$(bindir)' FERRY_COMPONENTS '$(componentdir)' \
	    FERRY_BUILD_DIR '$(hostlibdir)' \
	    FERRY_HOST_OPTIONS '$(FERRY_HOST_OPTIONS)' \
	    OMPI_SERIES '$(OMPI_SERIES)' MPIRUN '$(MPIRUN)' MPICC '$(MPICC)' OMPI_INFO '$(OMPI_INFO)' \
	    UCX_LIBDIR '$(UCX_LIBDIR)' UCX_INFO '$(UCX_INFO)' >$@

.PHONY: test-programs
# Not "all", which is a second make, and would race with an "install" in the same call.
test-programs: all-am $(check_LTLIBRARIES) $(check_PROGRAMS) $(check_SCRIPTS)

clean-local:
	rm -rf test/logs

EXTRA_DIST += test/README.md test/run test/packages.txt test/harness/results.sh test/harness/jobs.sh \
    test/harness/end-launcher test/harness/from-rank test/core.txt test/core-packages.txt \
    test/.clang-tidy test/apps test/models

include test/unit/local.mk
include test/sim/local.mk
include test/mpi/local.mk
include test/mpi/ompi5/local.mk
include test/hosts/local.mk
include test/reliability/local.mk
include test/sanitizers/local.mk
include test/mpi/rma/local.mk
include test/gpu/local.mk
include test/programs/local.mk
include test/workarounds/local.mk
include test/summary/local.mk

# For contrib/lint.sh.
.PHONY: print-lint-flags
print-lint-flags:
	@echo -std=c11 -pthread -I. $(MPI_TEST_CPPFLAGS) $(JSON_CFLAGS) $(CMOCKA_CFLAGS) \
	    $$($(PKG_CONFIG) --cflags pmix) -DFERRY_LOADER_FOR_PML=1 -DFERRY_LIBDIR='"lib"'
