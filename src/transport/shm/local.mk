shm_sources = \
    src/transport/shm/distance.c src/transport/shm/distance.h \
    src/transport/shm/doorbell.c \
    src/transport/shm/ring.h \
    src/transport/shm/segment.c src/transport/shm/segment.h \
    src/transport/shm/setup.c src/transport/shm/setup.h \
    src/transport/shm/shm.c src/transport/shm/shm.h
libferry_la_SOURCES += $(shm_sources)
