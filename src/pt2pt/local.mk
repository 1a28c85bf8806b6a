pt2pt_sources = \
    src/pt2pt/aliases.c src/pt2pt/aliases.h \
    src/pt2pt/buckets.c src/pt2pt/buckets.h \
    src/pt2pt/budget.c src/pt2pt/budget.h \
    src/pt2pt/cancel.c src/pt2pt/cancel.h \
    src/pt2pt/comm.c src/pt2pt/comm.h \
    src/pt2pt/counters.h \
    src/pt2pt/credit.c src/pt2pt/credit.h \
    src/pt2pt/message.c src/pt2pt/message.h \
    src/pt2pt/pt2pt.c src/pt2pt/pt2pt.h \
    src/pt2pt/receive.c src/pt2pt/receive.h \
    src/pt2pt/rendezvous.c src/pt2pt/rendezvous.h \
    src/pt2pt/request.c src/pt2pt/request.h \
    src/pt2pt/rget.c src/pt2pt/rget.h \
    src/pt2pt/send.c src/pt2pt/send.h \
    src/pt2pt/shared_copy.c src/pt2pt/shared_copy.h \
    src/pt2pt/unreceived.c src/pt2pt/unreceived.h \
    src/pt2pt/wire.h
libferry_la_SOURCES += $(pt2pt_sources)
