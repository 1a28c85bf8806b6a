check_PROGRAMS += test/workarounds/unknown_host
test_workarounds_unknown_host_SOURCES = test/workarounds/unknown_host.c \
    src/ompi/compat/ompi_4_1.c src/ompi/compat/ompi_5_0.c \
    src/ompi/workarounds/blocking_pmix.c src/ompi/workarounds/imports.c \
    src/ompi/workarounds/init_fences.c src/ompi/workarounds/notice.c \
    src/ompi/workarounds/selected_pml.c src/ompi/workarounds/sysv_mode.c
test_workarounds_unknown_host_CPPFLAGS = $(HOST_CPPFLAGS) -DFERRY_LAST_COUNTED_RELEASE=-1
test_workarounds_unknown_host_CFLAGS = $(HOST_CFLAGS)
test_workarounds_unknown_host_LDADD = libferry.la $(OMPI_LIBS) -ldl

EXTRA_DIST += test/workarounds/workarounds.suite
