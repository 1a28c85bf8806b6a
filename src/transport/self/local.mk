libferry_la_SOURCES += \
    src/transport/self/self.c src/transport/self/self.h
