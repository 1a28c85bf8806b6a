# The kernels are hidden in libferry, so the test is built with its own copy.
if HAVE_CMOCKA
check_PROGRAMS += test/datatype/test_stride
TESTS += test/datatype/test_stride
test_datatype_test_stride_SOURCES = test/datatype/test_stride.c $(stride_sources)
test_datatype_test_stride_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
test_datatype_test_stride_LDADD = $(CMOCKA_LIBS)
endif
