stride_sources = src/datatype/stride.c src/datatype/stride.h src/datatype/stride_kernel.h \
    src/datatype/stride_portable.c src/datatype/stride_avx2.c src/datatype/plain.c src/datatype/plain.h
libferry_la_SOURCES += $(stride_sources)

include test/datatype/local.mk
