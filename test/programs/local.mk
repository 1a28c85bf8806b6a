check_PROGRAMS += test/programs/programs
test_programs_programs_SOURCES = test/programs/main.c test/programs/program.h test/programs/listing.c \
    test/programs/generator/generator.h test/programs/generator/communicators.c \
    test/programs/generator/draw.c test/programs/generator/messages.c \
    test/programs/generator/program.c test/programs/generator/spells.c \
    test/programs/generator/windows.c \
    test/programs/interpreter/interpreter.h test/programs/interpreter/communicators.c \
    test/programs/interpreter/completion.c test/programs/interpreter/messages.c \
    test/programs/interpreter/threads.c test/programs/interpreter/transfers.c \
    test/programs/interpreter/windows.c \
    test/mpi/rma/window.c
test_programs_programs_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_programs_programs_LDADD = $(MPI_TEST_LDADD)

check_LTLIBRARIES += test/programs/lost_accumulate.la
test_programs_lost_accumulate_la_SOURCES = test/programs/lost_accumulate.c
test_programs_lost_accumulate_la_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_programs_lost_accumulate_la_LDFLAGS = -module -avoid-version -rpath /nowhere
test_programs_lost_accumulate_la_LIBADD = $(MPI_LIBS)

EXTRA_DIST += test/programs/programs.suite
