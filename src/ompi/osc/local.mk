hostmodule_LTLIBRARIES += mca_osc_ferry.la
mca_osc_ferry_la_SOURCES = $(rma_sources) $(rma_rdma_sources) \
    src/ompi/compat/abi.c src/ompi/compat/build.c src/ompi/compat/build_record.c \
    src/ompi/datatype/layout.c \
    src/ompi/common/mca.c \
    src/ompi/osc/component.c \
    src/ompi/osc/devices.c \
    src/ompi/osc/epochs.c \
    src/ompi/osc/hints.c \
    src/ompi/osc/metered.c \
    src/ompi/osc/module.h \
    src/ompi/osc/operations.c \
    src/ompi/osc/request.c src/ompi/osc/request.h \
    src/ompi/osc/services.c \
    src/ompi/osc/types.c src/ompi/osc/types.h
mca_osc_ferry_la_CPPFLAGS = $(HOST_CPPFLAGS)
mca_osc_ferry_la_CFLAGS = $(HOST_CFLAGS)
# The worker may call its handlers until the PML has closed.
mca_osc_ferry_la_LDFLAGS = $(COMPONENT_LDFLAGS) -Wl,-z,nodelete
mca_osc_ferry_la_LIBADD = libferry.la $(OMPI_LIBS) $(UCX_LIBS)

include test/mpi/rma_modes/local.mk
