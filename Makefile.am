ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include $(top_builddir)/ferry_config.h -I$(top_srcdir)/include \
    -I$(top_srcdir)/src $(UCX_CFLAGS) $(HWLOC_CFLAGS) $(VERBS_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -fvisibility=hidden $(FERRY_WARNINGS)
# libtool drops the run path of MPI_LIBS where a program has them through a convenience library.
AM_LDFLAGS = $(MPI_LDFLAGS)

# What is built for one Open MPI has a folder of its own.
hostlibdir = $(libdir)/ferry/$(FERRY_BUILD_NAME)
hostmoduledir = $(hostlibdir)

# Each folder's local.mk adds to these.
bin_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
component_LTLIBRARIES =
hostmodule_LTLIBRARIES =
pkginclude_HEADERS =
dist_man_MANS =
dist_pkgdata_DATA =
TESTS =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = CONTRIBUTING.md LICENSE README.md config docs contrib .clang-format .clang-tidy
AM_DISTCHECK_CONFIGURE_FLAGS = $(FERRY_HOST_OPTIONS)

dist-hook:
	chmod -R u+w '$(distdir)'
	find '$(distdir)' \( -name '*~' -o -name __pycache__ -o -name '.*_cache' \) -prune \
	    -exec rm -rf {} +
	cd '$(distdir)' && rm -f $(filled_in)

# "make clean" keeps the image of the verbs guest, because it takes a download.
distclean-local:
	rm -rf ompi-headers test/verbs/image

# Everything that knows nothing of MPI. It stays mapped after the host closes a component,
# because libucm's hooks and libucs's threads outlive that.
hostlib_LTLIBRARIES = libferry.la
libferry_la_SOURCES = src/export.h
libferry_la_CFLAGS = $(AM_CFLAGS) $(FERRY_LTO)
libferry_la_LIBADD = $(UCX_LIBS) $(HWLOC_LIBS) $(VERBS_LIBS) -ldl
libferry_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,nodelete -Wl,-Bsymbolic-functions

include src/select/local.mk
include src/datatype/local.mk
include src/match/local.mk
include src/core/local.mk
include src/transport/local.mk
include src/pt2pt/local.mk
include src/datatype/device/local.mk
include src/diag/local.mk
include src/summary/local.mk
include src/rma/local.mk
include src/ompi/local.mk
include src/tools/local.mk
include contrib/local.mk
include test/local.mk
include test/install/local.mk
include test/bench/local.mk
include test/verbs/local.mk
