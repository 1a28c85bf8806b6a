# Unit tests are built with their own copy.
datatype_sources = \
    src/datatype/buffer.c src/datatype/buffer.h \
    src/datatype/layout.c src/datatype/layout.h \
    src/datatype/reduce.c src/datatype/reduce.h \
    src/datatype/reduce_avx2.c src/datatype/reduce_kernels.h \
    src/datatype/stride.c src/datatype/stride.h src/datatype/stride_avx2.c \
    src/datatype/typemap.c src/datatype/typemap.h
libferry_la_SOURCES += $(datatype_sources)

include test/datatype/local.mk
