core_sources = src/hints.h \
    src/core/am.h \
    src/core/clock.h \
    src/core/config.h \
    src/core/helper.c src/core/helper.h \
    src/core/host.h \
    src/core/log.c src/core/log.h \
    src/core/peer.c src/core/peer.h \
    src/core/pool.c src/core/pool.h \
    src/core/progress.c \
    src/core/worker.c src/core/worker.h
libferry_la_SOURCES += $(core_sources)
