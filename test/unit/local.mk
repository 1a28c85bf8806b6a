# What these test is hidden in the libraries, so each is built with its own copy.
if HAVE_CMOCKA
unit_tests = test/unit/test_match test/unit/test_ring test/unit/test_reorder \
    test/unit/test_deadlock test/unit/test_view
check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)
UNIT_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)

test_unit_test_match_SOURCES = test/unit/test_match.c test/unit/unit.h $(MATCH_SOURCES)
test_unit_test_match_CFLAGS = $(UNIT_CFLAGS)
test_unit_test_match_LDADD = $(CMOCKA_LIBS)

test_unit_test_ring_SOURCES = test/unit/test_ring.c
test_unit_test_ring_CFLAGS = $(UNIT_CFLAGS)
test_unit_test_ring_LDADD = $(CMOCKA_LIBS)

test_unit_test_reorder_SOURCES = test/unit/test_reorder.c src/transport/reorder.c
test_unit_test_reorder_CFLAGS = $(UNIT_CFLAGS)
test_unit_test_reorder_LDADD = $(CMOCKA_LIBS)

test_unit_test_deadlock_SOURCES = test/unit/test_deadlock.c src/diag/deadlock.c
test_unit_test_deadlock_CFLAGS = $(UNIT_CFLAGS)
test_unit_test_deadlock_LDADD = $(CMOCKA_LIBS)

test_unit_test_view_SOURCES = test/unit/test_view.c src/diag/status.c src/diag/view.c \
    src/diag/view_text.c src/select/text.c
test_unit_test_view_CFLAGS = $(UNIT_CFLAGS)
test_unit_test_view_LDADD = $(CMOCKA_LIBS)
endif

include test/diag/local.mk
