libferry_la_SOURCES += \
    src/link/warming.h \
    src/hints.h \
    src/link/am.h src/link/am_receive.c src/link/am_send.c \
    src/link/attach.c src/link/attach.h \
    src/link/backlog.c src/link/backlog.h \
    src/link/bulk.c src/link/bulk.h \
    src/link/card.c src/link/card.h \
    src/link/clock.h \
    src/link/distance.c src/link/distance.h \
    src/link/flight.c src/link/flight.h \
    src/link/frame.h \
    src/link/letter.c src/link/letter.h \
    src/link/link.c src/link/link.h \
    src/link/peer.c src/link/peer.h \
    src/link/pool.c src/link/pool.h \
    src/link/privacy.c src/link/privacy.h \
    src/link/progress.c src/link/push.c \
    src/link/resources.c src/link/resources.h \
    src/link/ring.h src/link/ring_lane.c src/link/ring_lane.h \
    src/link/say.c src/link/say.h \
    src/link/send.h src/link/stare.c src/link/stare.h \
    src/link/shutdown.c src/link/shutdown.h
