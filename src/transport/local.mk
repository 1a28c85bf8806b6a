transport_sources = \
    src/transport/address.c src/transport/address.h \
    src/transport/cma.c src/transport/cma.h \
    src/transport/connect.c src/transport/connect.h \
    src/transport/control.c src/transport/control.h \
    src/transport/pending.h \
    src/transport/push.c \
    src/transport/reorder.c src/transport/reorder.h \
    src/transport/rndv.h \
    src/transport/send.c src/transport/send.h \
    src/transport/shutdown.c src/transport/shutdown.h \
    src/transport/transport.c src/transport/transport.h
libferry_la_SOURCES += $(transport_sources)

include src/transport/self/local.mk
include src/transport/shm/local.mk
include src/transport/ucp/local.mk
