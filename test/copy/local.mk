# The kernels are hidden in libferry, so the test is built with its own copy.
if HAVE_CMOCKA
check_PROGRAMS += test/copy/test_stride
TESTS += test/copy/test_stride
test_copy_test_stride_SOURCES = test/copy/test_stride.c $(stride_sources)
test_copy_test_stride_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
test_copy_test_stride_LDADD = $(CMOCKA_LIBS)
endif
