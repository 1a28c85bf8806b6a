# NDEBUG, as the host itself is built: its inline functions assert.
HOST_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CPPFLAGS) $(PMIX_CFLAGS) -DNDEBUG \
    -include host/weak_symbols.h
if OMPI_5
HOST_CPPFLAGS += -DFERRY_FOR_OMPI_5
endif
HOST_CFLAGS = $(AM_CFLAGS) $(FERRY_LTO) $(OMPI_CFLAGS) -fno-plt
COMPONENT_LDFLAGS = -module -avoid-version -Wl,--no-undefined

# What configure took from --with-ompi-source.
DISTCLEANFILES = ompi-headers/*/*/*/*/*.h

# The adapters that both components use.
noinst_LTLIBRARIES += src/host/libadapters.la
src_host_libadapters_la_SOURCES = src/host/completion.h src/host/datatype.c src/host/datatype.h \
    src/host/process.h src/host/progress.h src/host/weak_symbols.h
src_host_libadapters_la_CPPFLAGS = $(HOST_CPPFLAGS)
src_host_libadapters_la_CFLAGS = $(HOST_CFLAGS)

MATCH_SOURCES = src/match/index.c src/match/index.h src/match/pattern.h \
    src/match/posted.c src/match/posted.h src/match/unexpected.c src/match/unexpected.h

component_LTLIBRARIES += mca_pml_ferry.la
mca_pml_ferry_la_SOURCES = $(MATCH_SOURCES) \
    src/p2p/aliases.c src/p2p/aliases.h \
    src/p2p/budget.c src/p2p/budget.h \
    src/p2p/cancel.c src/p2p/cancel.h \
    src/p2p/comm.c src/p2p/comm.h \
    src/p2p/counters.c src/p2p/counters.h \
    src/p2p/credit.c src/p2p/credit.h \
    src/p2p/leftovers.c src/p2p/leftovers.h \
    src/p2p/message.c src/p2p/message.h \
    src/p2p/p2p.c src/p2p/p2p.h \
    src/p2p/payloads.c src/p2p/payloads.h \
    src/p2p/receive.c src/p2p/receive.h src/p2p/receive_at_once.h \
    src/p2p/rendezvous.c src/p2p/rendezvous.h \
    src/p2p/request.h \
    src/p2p/send.c src/p2p/send.h \
    src/p2p/shared_copy.c src/p2p/shared_copy.h \
    src/p2p/wire.h \
    src/copy/layout.c src/device/blocks.c \
    src/host/abi.c src/host/abi.h \
    src/host/accelerator.c src/host/accelerator.h \
    src/host/directory.c src/host/directory.h \
    src/host/fence.c src/host/fence.h \
    src/host/imports.c src/host/imports.h \
    src/host/layout.c src/host/layout.h \
    src/host/mca.c src/host/mca.h \
    src/host/mca_review.c src/host/mca_review.h \
    src/host/memory_hooks.c src/host/memory_hooks.h \
    src/host/muster.c src/host/muster.h \
    src/host/needs.c src/host/needs.h \
    src/host/params.c src/host/params.h \
    src/host/pml.h \
    src/host/pml_component.c \
    src/host/pml_device.c \
    src/host/pml_finalize.c \
    src/host/pml_module.c \
    src/host/pml_probe.c \
    src/host/pml_receive.c \
    src/host/pml_request.c \
    src/host/pml_send.c \
    src/host/pml_wait.c \
    src/host/request.h \
    src/host/selection.c src/host/selection.h \
    src/host/selection_parameters.c src/host/selection_parameters.h \
    src/host/selection_peers.c src/host/selection_peers.h \
    src/host/selection_record.c src/host/selection_record.h \
    src/host/selection_routes.c src/host/selection_routes.h \
    src/host/selection_voice.c src/host/selection_voice.h \
    src/host/series.h src/host/series_4_1.c src/host/series_5_0.c \
    src/host/stand_in.c src/host/stand_in.h \
    src/host/summary.c src/host/summary.h \
    src/host/transport_report.c src/host/transport_report.h \
    src/host/variables.c src/host/variables.h
mca_pml_ferry_la_CPPFLAGS = $(HOST_CPPFLAGS)
mca_pml_ferry_la_CFLAGS = $(HOST_CFLAGS)
# It counts how often MPI has started, and sessions can start it again after the host has closed it.
mca_pml_ferry_la_LDFLAGS = $(COMPONENT_LDFLAGS) -Wl,-z,nodelete
mca_pml_ferry_la_LIBADD = src/host/libadapters.la libferry.la $(OMPI_LIBS) $(UCX_LIBS)

include src/host/osc/local.mk

# The components link to libferry, so libtool needs it in place first.
install_components = install-componentLTLIBRARIES
$(install_components): install-libLTLIBRARIES
