device_sources = \
    src/datatype/device/blocks.c \
    src/datatype/device/device.c src/datatype/device/device.h \
    src/datatype/device/drivers.c \
    src/datatype/device/staging.c src/datatype/device/staging.h \
    src/datatype/device/state.h \
    src/datatype/device/ucx.c
libferry_la_SOURCES += $(device_sources)
libferry_la_LIBADD += -ldl
