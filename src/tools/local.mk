bin_PROGRAMS += ferry-info
dist_man_MANS += docs/ferry-info.1
dist_pkgdata_DATA += contrib/site-mca-params.conf
ferry_info_SOURCES = src/tools/ferry_info.c src/tools/ferry_info.h src/tools/ferry_info_json.c \
    src/ompi/compat/abi.c src/ompi/common/mca.c \
    src/ompi/select/parameters.c src/ompi/select/parameters.h \
    src/ompi/select/preview.c src/ompi/select/preview.h
ferry_info_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CPPFLAGS) $(PMIX_CFLAGS) $(JSON_CFLAGS)
ferry_info_CFLAGS = $(AM_CFLAGS) $(OMPI_CFLAGS)
ferry_info_LDADD = libferry.la $(OMPI_LIBS) $(JSON_LIBS) -ldl
