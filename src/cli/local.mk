bin_PROGRAMS += ferry-info
dist_man_MANS += docs/ferry-info.1
dist_pkgdata_DATA += contrib/site-mca-params.conf
ferry_info_SOURCES = src/cli/main.c src/cli/output.h src/cli/json_output.c src/cli/text_output.c \
    src/host/abi.c src/host/mca.c \
    src/host/selection_parameters.c src/host/selection_parameters.h \
    src/host/selection_preview.c src/host/selection_preview.h
ferry_info_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CPPFLAGS) $(PMIX_CFLAGS) $(JSON_CFLAGS)
ferry_info_CFLAGS = $(AM_CFLAGS) $(OMPI_CFLAGS)
ferry_info_LDADD = libferry.la $(OMPI_LIBS) $(JSON_LIBS) -ldl
