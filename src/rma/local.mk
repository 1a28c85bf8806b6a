# All but the rdma back end, which calls UCP itself. The simulation is built from these too.
rma_sources = \
    src/rma/access.c src/rma/access.h \
    src/rma/active.c \
    src/rma/backend.h \
    src/rma/constants.h \
    src/rma/control.h \
    src/rma/device.c src/rma/device.h \
    src/rma/epoch.h \
    src/rma/flush.c src/rma/flush.h \
    src/rma/lock.c src/rma/lock.h \
    src/rma/operation.c src/rma/operation.h \
    src/rma/passive.c \
    src/rma/regions.c src/rma/regions.h \
    src/rma/request.c src/rma/request.h \
    src/rma/rma.c src/rma/rma.h \
    src/rma/targets.c \
    src/rma/ticket.h \
    src/rma/update.c src/rma/update.h \
    src/rma/wait.c src/rma/wait.h \
    src/rma/window.c src/rma/window.h \
    src/rma/am/am.c src/rma/am/am.h \
    src/rma/am/fragment.c src/rma/am/fragment.h \
    src/rma/am/lock.c \
    src/rma/am/origin.c \
    src/rma/am/rndv.c \
    src/rma/am/target.c \
    src/rma/shm/cma.h \
    src/rma/shm/cma_copy.c \
    src/rma/shm/cma_origin.c \
    src/rma/shm/cma_revoke.c \
    src/rma/shm/cma_target.c \
    src/rma/shm/copy_choice.h \
    src/rma/shm/direct.h \
    src/rma/shm/memory.c \
    src/rma/shm/shm.c src/rma/shm/shm.h \
    src/rma/shm/slab.c src/rma/shm/slab.h

rma_rdma_sources = \
    src/rma/rdma/access.c \
    src/rma/rdma/atomic.c \
    src/rma/rdma/dynamic.c \
    src/rma/rdma/keys.c \
    src/rma/rdma/lock.c \
    src/rma/rdma/message.c \
    src/rma/rdma/rdma.c src/rma/rdma/rdma.h \
    src/rma/rdma/select.c \
    src/rma/rdma/ucp.c

include test/rma_unit/local.mk
