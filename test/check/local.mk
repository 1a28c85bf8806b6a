if HAVE_CMOCKA
check_PROGRAMS += test/check/test_judgement
TESTS += test/check/test_judgement
test_check_test_judgement_SOURCES = test/check/test_judgement.c $(CHECK_JUDGEMENT_SOURCES)
test_check_test_judgement_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/test $(CMOCKA_CFLAGS)
test_check_test_judgement_LDADD = libferry.la $(CMOCKA_LIBS)
endif

EXTRA_DIST += test/check/ferry-check.suite test/check/packages.txt
