bin_PROGRAMS += ferry-info
dist_man_MANS += docs/ferry-info.1
dist_pkgdata_DATA += contrib/site-mca-params.conf
ferry_info_SOURCES = src/tools/common.c src/tools/ferry_info.c src/tools/ferry_info.h \
    src/tools/mpirun.c src/tools/trial.c
# Not AM_LDFLAGS, which lead to one host's libraries.
ferry_info_LDFLAGS =
ferry_info_LDADD = src/ompi/loader/libloader.la

# It serves the jobs of every build, and so links to no host's libraries either.
bin_PROGRAMS += ferry-status
dist_man_MANS += docs/ferry-status.1
ferry_status_SOURCES = src/tools/status/ask.c src/tools/status/ask.h src/tools/status/jobs.c \
    src/tools/status/jobs.h src/tools/status/main.c src/diag/source_line.c src/diag/status.c \
    src/diag/view.c src/diag/view_text.c src/select/text.c
ferry_status_CPPFLAGS = $(AM_CPPFLAGS) $(DW_CFLAGS) $(JSON_CFLAGS)
ferry_status_LDFLAGS =
ferry_status_LDADD = $(DW_LIBS) $(JSON_LIBS) -ldl

hostmodule_LTLIBRARIES += ferry-info.la
ferry_info_la_SOURCES = src/tools/common.c src/tools/report_json.c src/tools/report.c src/tools/report.h \
    src/tools/json.h src/tools/trial.c src/tools/use.c \
    src/ompi/compat/abi.c src/ompi/compat/build.c src/ompi/compat/build_record.c \
    src/ompi/common/mca.c src/ompi/select/parameters.c src/ompi/select/parameters.h \
    src/ompi/select/preview.c src/ompi/select/preview.h
ferry_info_la_CPPFLAGS = $(HOST_CPPFLAGS) $(JSON_CFLAGS)
ferry_info_la_CFLAGS = $(AM_CFLAGS) $(OMPI_CFLAGS)
ferry_info_la_LDFLAGS = $(COMPONENT_LDFLAGS)
ferry_info_la_LIBADD = libferry.la $(OMPI_LIBS) $(JSON_LIBS) -ldl

include src/tools/check/local.mk
