libferry_la_SOURCES += \
    src/summary/file.c src/summary/file.h \
    src/summary/findings.c \
    src/summary/job.c src/summary/job.h \
    src/summary/profile.c src/summary/profile.h \
    src/summary/record.h \
    src/summary/text.c

# file.c loads it from beside libferry.
hostmodule_LTLIBRARIES += summary_json.la
summary_json_la_SOURCES = src/summary/json.c
nodist_summary_json_la_SOURCES = summary_page.c
summary_json_la_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_CFLAGS)
summary_json_la_LDFLAGS = $(COMPONENT_LDFLAGS)
summary_json_la_LIBADD = libferry.la $(JSON_LIBS)

EXTRA_DIST += src/summary/page.html
CLEANFILES += summary_page.c
summary_page.c: $(srcdir)/src/summary/page.html
	$(AM_V_GEN){ echo 'const unsigned char ferry_summary_page[] = {'; \
	    od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g'; echo '0};'; } >$@
