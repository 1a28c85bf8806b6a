libferry_la_SOURCES += \
    src/watch/arbiter.c src/watch/arbiter.h \
    src/watch/deadlock.c src/watch/deadlock.h \
    src/watch/enquiry.c src/watch/enquiry.h \
    src/watch/own_standing.c src/watch/own_standing.h \
    src/watch/report.c src/watch/report.h \
    src/watch/sockets.c src/watch/sockets.h \
    src/watch/standing.h \
    src/watch/wait.c src/watch/wait.h src/watch/waits.h \
    src/watch/watch.c src/watch/watch.h
