diag_sources = \
    src/diag/counters.c src/diag/counters.h \
    src/diag/deadlock.c src/diag/deadlock.h \
    src/diag/diag.h \
    src/diag/election.c src/diag/election.h \
    src/diag/liveness.c src/diag/liveness.h \
    src/diag/query.c src/diag/query.h \
    src/diag/report.c src/diag/report.h \
    src/diag/requests.c src/diag/requests.h \
    src/diag/stall.c \
    src/diag/summary.c src/diag/summary.h \
    src/diag/wait.c src/diag/wait.h \
    src/diag/wait_state.c src/diag/wait_state.h
libferry_la_SOURCES += $(diag_sources)
