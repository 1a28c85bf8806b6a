RMA_PLAIN_SOURCES = \
    src/rma/copy_choice.h \
    src/rma/regions.c src/rma/regions.h \
    src/rma/requeue.h \
    src/rma/ticket.h \
    src/rma/update.c src/rma/update.h

component_LTLIBRARIES += mca_osc_ferry.la
mca_osc_ferry_la_SOURCES = $(RMA_PLAIN_SOURCES) \
    src/rma/access.c src/rma/access.h \
    src/rma/active.c \
    src/rma/bulk.c src/rma/bulk.h \
    src/rma/cma.c src/rma/cma.h \
    src/rma/complete.c src/rma/complete.h \
    src/rma/control.h \
    src/rma/device.c src/rma/device.h \
    src/rma/epoch.h \
    src/rma/host.h \
    src/rma/lock.c src/rma/lock.h \
    src/rma/lock_queue.c src/rma/lock_queue.h \
    src/rma/lockers.c src/rma/lockers.h \
    src/rma/memory.c \
    src/rma/neighbour.c src/rma/neighbour.h \
    src/rma/neighbour_revoke.c \
    src/rma/neighbour_state.h \
    src/rma/nic.c src/rma/nic.h \
    src/rma/nic_access.c \
    src/rma/nic_choice.c \
    src/rma/nic_directory.c \
    src/rma/nic_lock.c \
    src/rma/nic_rdma.c \
    src/rma/nic_state.h \
    src/rma/operation.c src/rma/operation.h \
    src/rma/origin.c src/rma/origin.h \
    src/rma/passive.c \
    src/rma/pending.c src/rma/pending.h \
    src/rma/piece.c src/rma/piece.h \
    src/rma/registry.c src/rma/registry.h \
    src/rma/roster.h \
    src/rma/segment.c src/rma/segment.h \
    src/rma/serve.c src/rma/serve.h \
    src/rma/slab.c src/rma/slab.h \
    src/rma/wait.c src/rma/wait.h \
    src/rma/window.c src/rma/window.h \
    src/rma/wire.c src/rma/wire.h \
    src/ompi/compat/abi.c \
    src/ompi/datatype/layout.c \
    src/ompi/common/mca.c \
    src/ompi/osc/component.c \
    src/ompi/osc/devices.c \
    src/ompi/osc/epochs.c \
    src/ompi/osc/module.h \
    src/ompi/osc/operations.c \
    src/ompi/osc/request.c src/ompi/osc/request.h \
    src/ompi/osc/services.c \
    src/ompi/osc/types.c src/ompi/osc/types.h
mca_osc_ferry_la_CPPFLAGS = $(HOST_CPPFLAGS)
mca_osc_ferry_la_CFLAGS = $(HOST_CFLAGS)
# The link may call its handlers until the PML has closed.
mca_osc_ferry_la_LDFLAGS = $(COMPONENT_LDFLAGS) -Wl,-z,nodelete
mca_osc_ferry_la_LIBADD = libferry.la $(OMPI_LIBS) $(UCX_LIBS)

include test/rma_unit/local.mk
include test/mpi/rma_modes/local.mk
