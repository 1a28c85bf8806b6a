# NDEBUG, as the host itself is built: its inline functions assert.
HOST_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CPPFLAGS) $(PMIX_CFLAGS) -DNDEBUG \
    -include ompi/compat/weak_symbols.h
if OMPI_5
HOST_CPPFLAGS += -DFERRY_FOR_OMPI_5
endif
HOST_CFLAGS = $(AM_CFLAGS) $(FERRY_LTO) $(OMPI_CFLAGS) -fno-plt
# "make install" relinks with -lferry, and a folder in LDFLAGS may hold an earlier release's.
COMPONENT_LDFLAGS = -module -avoid-version -Wl,--no-undefined -L$(abs_top_builddir)/.libs

libferry_la_SOURCES += src/ompi/common/worker.c src/ompi/common/worker.h \
    src/ompi/common/metered.h

hostmodule_LTLIBRARIES += mca_pml_ferry.la
mca_pml_ferry_la_SOURCES =
mca_pml_ferry_la_CPPFLAGS = $(HOST_CPPFLAGS)
mca_pml_ferry_la_CFLAGS = $(HOST_CFLAGS)
# It counts how often MPI has started, and sessions can start it again after the host has closed it.
mca_pml_ferry_la_LDFLAGS = $(COMPONENT_LDFLAGS) -Wl,-z,nodelete
mca_pml_ferry_la_LIBADD = libferry.la $(OMPI_LIBS) $(UCX_LIBS)

include src/ompi/common/local.mk
include src/ompi/datatype/local.mk
include src/ompi/workarounds/local.mk
include src/ompi/compat/local.mk
include src/ompi/select/local.mk
include src/ompi/pml/local.mk
include src/ompi/osc/local.mk
include src/ompi/loader/local.mk
mca_osc_ferry_la_SOURCES += src/ompi/workarounds/osc_query.c src/ompi/workarounds/osc_query.h
