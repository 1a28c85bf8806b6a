self_sources = \
    src/transport/self/self.c src/transport/self/self.h
libferry_la_SOURCES += $(self_sources)
