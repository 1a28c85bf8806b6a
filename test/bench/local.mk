# test/bench/run --help describes the benchmark.

check_PROGRAMS += test/bench/mpi-bench
BENCH_TEAM = test/bench/bench.h test/bench/line.c test/bench/support.c test/bench/team.c
test_bench_mpi_bench_SOURCES = $(BENCH_TEAM) test/bench/main.c test/bench/bare_attach.c \
    test/bench/bare_ucp.c test/bench/burst.c test/bench/collective.c test/bench/components.c \
    test/bench/heap.c test/bench/lock.c test/bench/match.c test/bench/overlap.c \
    test/bench/pattern.c \
    test/bench/sample.c test/bench/scale.c test/bench/spell.c test/bench/thread.c \
    test/bench/transfer.c test/bench/window.c test/bench/window_life.c
test_bench_mpi_bench_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CPPFLAGS) $(JSON_CFLAGS)
test_bench_mpi_bench_LDADD = $(MPI_LIBS) $(JSON_LIBS) $(UCX_LIBS)

check_PROGRAMS += test/bench/mpi-instructions
test_bench_mpi_instructions_SOURCES = $(BENCH_TEAM) test/bench/components.c test/bench/instructions.c
test_bench_mpi_instructions_CPPFLAGS = $(test_bench_mpi_bench_CPPFLAGS)
test_bench_mpi_instructions_LDFLAGS = -export-dynamic
test_bench_mpi_instructions_LDADD = $(test_bench_mpi_bench_LDADD) -ldl

check_LTLIBRARIES += test/bench/placement.la
test_bench_placement_la_SOURCES = $(BENCH_TEAM) test/bench/placement.c
test_bench_placement_la_CPPFLAGS = $(test_bench_mpi_bench_CPPFLAGS)
test_bench_placement_la_LDFLAGS = -module -avoid-version -rpath /nowhere
test_bench_placement_la_LIBADD = $(MPI_LIBS)

# The driver, with this build's paths.
check_SCRIPTS += test/bench/run
CLEANFILES += test/bench/run
test/bench/run: Makefile
	$(AM_V_GEN)$(MKDIR_P) test/bench && printf '%s\n' '#!/bin/sh' \
	    'export PYTHONPATH="$(abs_top_srcdir)/test/bench"' \
	    'exec python3 -B -m driver --mpirun "$(MPIRUN)" --component-dir "$(componentdir)" \' \
	    '    --program "$(abs_top_builddir)/test/bench/mpi-bench" "$$@"' >$@ && chmod +x $@

.PHONY: bench bench-programs
bench-programs: test/bench/mpi-bench$(EXEEXT) test/bench/mpi-instructions$(EXEEXT) \
    test/bench/placement.la test/bench/run

# It measures the installed components, so it installs them first.
bench: install bench-programs
	test/bench/run $(BENCH_ARGS)

EXTRA_DIST += test/bench/bench.suite test/bench/packages.txt test/bench/driver \
    test/bench/check_results.py test/bench/test_driver.py test/bench/ruff.toml \
    test/data/enzo-message-sizes.tsv
