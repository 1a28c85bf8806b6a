pkginclude_HEADERS += include/ferry/select.h

libferry_la_SOURCES += \
    src/select/decisions.c src/select/eval.h src/select/fabrics.c src/select/fallback.c \
    src/select/inventory.c src/select/inventory.h src/select/listing.c src/select/network.c \
    src/select/notice.c src/select/notice.h src/select/numbers.c src/select/numbers.h \
    src/select/probe.h src/select/probe_devices.c src/select/probe_distances.c \
    src/select/probe_limits.c src/select/probe_ucx.c src/select/report.c src/select/report.h \
    src/select/settings.c src/select/settings.h src/select/startup.c src/select/text.c \
    src/select/text.h src/select/transports.c src/select/transports.h src/select/ucp_info.c \
    src/select/ucp_info.h src/select/ucp_limits.c src/select/ucp_limits.h \
    src/select/ucx_lists.c src/select/ucx_lists.h src/select/validate.c \
    src/select/verdict.c

include test/select/local.mk
