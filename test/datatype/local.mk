# The kernels are hidden in libferry, so the tests are built with their own copy.
if HAVE_CMOCKA
check_LTLIBRARIES += test/datatype/libdatatype.la
test_datatype_libdatatype_la_SOURCES = $(datatype_sources)
test_datatype_libdatatype_la_CFLAGS = $(AM_CFLAGS)

check_PROGRAMS += test/datatype/test_layout test/datatype/test_stride
TESTS += test/datatype/test_layout test/datatype/test_stride
test_datatype_test_layout_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
test_datatype_test_layout_LDADD = test/datatype/libdatatype.la $(CMOCKA_LIBS)
test_datatype_test_stride_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
test_datatype_test_stride_LDADD = test/datatype/libdatatype.la $(CMOCKA_LIBS)
endif
