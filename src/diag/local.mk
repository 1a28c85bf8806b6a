libferry_la_SOURCES += \
    src/diag/arbiter.c src/diag/arbiter.h \
    src/diag/deadlock.c src/diag/deadlock.h \
    src/diag/enquiry.c src/diag/enquiry.h \
    src/diag/own_standing.c src/diag/own_standing.h \
    src/diag/report.c src/diag/report.h \
    src/diag/sockets.c src/diag/sockets.h \
    src/diag/standing.h \
    src/diag/wait.c src/diag/wait.h src/diag/waits.h \
    src/diag/watch.c src/diag/watch.h
