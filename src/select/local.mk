pkginclude_HEADERS += include/ferry/select.h

libferry_la_SOURCES += \
    src/select/fabrics.c src/select/fabrics.h src/select/fallback.c src/select/inventory.c \
    src/select/inventory.h src/select/listing.c src/select/mistakes.c src/select/network.c \
    src/select/notice.c src/select/notice.h src/select/numbers.c src/select/numbers.h \
    src/select/printed.c src/select/printed.h \
    src/select/probe.h src/select/probe_devices.c \
    src/select/probe_distances.c src/select/probe_limits.c src/select/probe_ucx.c \
    src/select/report.c src/select/report.h src/select/rulings.c src/select/settings.c \
    src/select/settings.h src/select/survey.c src/select/survey.h src/select/text.c \
    src/select/text.h src/select/transports.c src/select/transports.h src/select/trial.h \
    src/select/ucx_config.c src/select/ucx_config.h \
    src/select/ucx_lists.c src/select/ucx_lists.h src/select/verdict.c

include test/select/local.mk
