libferry_la_SOURCES += \
    src/watch/standing.h \
    src/watch/wait.c src/watch/wait.h src/watch/waits.h \
    src/watch/watch.c src/watch/watch.h
