libferry_la_SOURCES += \
    src/transport/ucp/batch.c src/transport/ucp/batch.h \
    src/transport/ucp/handshake.c src/transport/ucp/handshake.h \
    src/transport/ucp/iface.h \
    src/transport/ucp/limits.c src/transport/ucp/limits.h \
    src/transport/ucp/memory.c \
    src/transport/ucp/operation.c src/transport/ucp/operation.h \
    src/transport/ucp/resources.c src/transport/ucp/resources.h \
    src/transport/ucp/rndv.c \
    src/transport/ucp/send.c \
    src/transport/ucp/ucp.c src/transport/ucp/ucp.h \
    src/transport/ucp/wakeup.c
