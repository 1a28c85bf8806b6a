diag_sources = \
    src/diag/call_site.c src/diag/call_site.h \
    src/diag/channel.c src/diag/channel.h \
    src/diag/counters.c src/diag/counters.h \
    src/diag/deadlock.c src/diag/deadlock.h \
    src/diag/diag.h \
    src/diag/election.c src/diag/election.h \
    src/diag/gather.c src/diag/gather.h \
    src/diag/liveness.c src/diag/liveness.h \
    src/diag/module.c src/diag/module.h \
    src/diag/own_status.c src/diag/own_status.h \
    src/diag/python.c src/diag/python.h \
    src/diag/query.c src/diag/query.h \
    src/diag/report.c src/diag/report.h \
    src/diag/requests.c src/diag/requests.h \
    src/diag/stall.c \
    src/diag/status.c src/diag/status.h \
    src/diag/summary.c src/diag/summary.h \
    src/diag/symbol.c src/diag/symbol.h \
    src/diag/threads.c src/diag/threads.h \
    src/diag/view.c src/diag/view.h src/diag/view_text.c \
    src/diag/wait.c src/diag/wait.h \
    src/diag/wait_state.c src/diag/wait_state.h
libferry_la_SOURCES += $(diag_sources)

# call_site.c loads it from beside libferry.
hostmodule_LTLIBRARIES += source_line.la
source_line_la_SOURCES = src/diag/source_line.c src/diag/source_line.h
source_line_la_CPPFLAGS = $(AM_CPPFLAGS) $(DW_CFLAGS)
source_line_la_LDFLAGS = $(COMPONENT_LDFLAGS)
source_line_la_LIBADD = $(DW_LIBS) -ldl
