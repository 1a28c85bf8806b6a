if HAVE_CMOCKA
check_PROGRAMS += test/rma_unit/test_rma
TESTS += test/rma_unit/test_rma
test_rma_unit_test_rma_SOURCES = test/rma_unit/test_rma.c src/rma/regions.c src/rma/update.c
test_rma_unit_test_rma_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
test_rma_unit_test_rma_LDADD = test/datatype/libdatatype.la $(CMOCKA_LIBS)
endif
