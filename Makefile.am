ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include $(top_builddir)/ferry_config.h -I$(top_srcdir)/include \
    -I$(top_srcdir)/src $(UCX_CFLAGS) $(HWLOC_CFLAGS) $(VERBS_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -fvisibility=hidden $(FERRY_WARNINGS)

# Each folder's local.mk adds to these.
bin_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
component_LTLIBRARIES =
pkginclude_HEADERS =
dist_man_MANS =
dist_pkgdata_DATA =
TESTS =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = LICENSE README.md docs contrib .clang-format .clang-tidy

componentdir = $(libdir)/openmpi

# Everything that knows nothing of MPI. It stays mapped after the host closes a component,
# because libucm's hooks and libucs's threads outlive that.
lib_LTLIBRARIES = libferry.la
libferry_la_SOURCES = src/export.h
libferry_la_CFLAGS = $(AM_CFLAGS) $(FERRY_LTO)
libferry_la_LIBADD = $(UCX_LIBS) $(HWLOC_LIBS) $(VERBS_LIBS)
libferry_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,nodelete -Wl,-Bsymbolic-functions

include src/select/local.mk
include src/copy/local.mk
include src/link/local.mk
include src/watch/local.mk
include src/host/local.mk
include src/cli/local.mk
include test/local.mk
include test/bench/local.mk
include test/verbs/local.mk
