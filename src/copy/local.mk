stride_sources = src/copy/stride.c src/copy/stride.h src/copy/stride_kernel.h \
    src/copy/stride_portable.c src/copy/stride_avx2.c src/copy/plain.c src/copy/plain.h
libferry_la_SOURCES += $(stride_sources)

include test/copy/local.mk
