mca_pml_ferry_la_SOURCES += \
    src/p2p/aliases.c src/p2p/aliases.h \
    src/p2p/budget.c src/p2p/budget.h \
    src/p2p/cancel.c src/p2p/cancel.h \
    src/p2p/comm.c src/p2p/comm.h \
    src/p2p/counters.c src/p2p/counters.h \
    src/p2p/credit.c src/p2p/credit.h \
    src/p2p/leftovers.c src/p2p/leftovers.h \
    src/p2p/message.c src/p2p/message.h \
    src/p2p/p2p.c src/p2p/p2p.h \
    src/p2p/payloads.c src/p2p/payloads.h \
    src/p2p/receive.c src/p2p/receive.h \
    src/p2p/receive_at_once.h \
    src/p2p/rendezvous.c src/p2p/rendezvous.h \
    src/p2p/request.h \
    src/p2p/send.c src/p2p/send.h \
    src/p2p/shared_copy.c src/p2p/shared_copy.h \
    src/p2p/wire.h
