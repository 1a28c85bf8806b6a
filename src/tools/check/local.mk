# ferry-check and ferry-compare. Like ferry-info, each is a command for every host, which loads a
# module of the build for its own.
bin_PROGRAMS += ferry-check ferry-compare
dist_man_MANS += docs/ferry-check.1 docs/ferry-compare.1
ferry_check_SOURCES = src/tools/check/main.c src/tools/common.c src/tools/mpirun.c
ferry_check_LDFLAGS =
ferry_check_LDADD = src/ompi/loader/libloader.la
ferry_compare_SOURCES = $(ferry_check_SOURCES)
ferry_compare_CPPFLAGS = $(AM_CPPFLAGS) -DFERRY_ENTRY='"ferry_compare_main_v1"'
ferry_compare_LDFLAGS =
ferry_compare_LDADD = $(ferry_check_LDADD)

# The pure functions, which a unit test has too.
CHECK_JUDGEMENT_SOURCES = src/tools/check/cluster.h src/tools/check/findings.c \
    src/tools/check/findings.h src/tools/check/judge_links.c src/tools/check/judge_nodes.c \
    src/tools/check/schedule.c src/tools/check/speed.c

hostmodule_LTLIBRARIES += ferry-check.la
ferry_check_la_SOURCES = $(CHECK_JUDGEMENT_SOURCES) src/tools/check/benchmark.c \
    src/tools/check/check.c src/tools/check/check.h src/tools/check/compare.c \
    src/tools/check/facts.c src/tools/check/measure.c src/tools/check/options.c \
    src/tools/check/print.c src/tools/check/survey.c \
    src/ompi/check/host.c src/ompi/check/host.h src/ompi/common/mca.c \
    src/ompi/compat/abi.c src/ompi/compat/build.c src/ompi/compat/build_record.c \
    src/ompi/compat/ompi_4_1.c src/ompi/compat/ompi_5_0.c \
    src/ompi/select/parameters.c src/ompi/select/preview.c
ferry_check_la_CPPFLAGS = $(HOST_CPPFLAGS) $(JSON_CFLAGS)
ferry_check_la_CFLAGS = $(AM_CFLAGS) $(OMPI_CFLAGS)
ferry_check_la_LDFLAGS = $(COMPONENT_LDFLAGS)
ferry_check_la_LIBADD = libferry.la $(OMPI_LIBS) $(UCX_LIBS) $(JSON_LIBS) -ldl

include test/check/local.mk
