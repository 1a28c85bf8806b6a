libferry_la_SOURCES += src/device/device.c src/device/device.h src/device/drivers.c \
    src/device/routes.h src/device/ucx.c
libferry_la_LIBADD += -ldl
