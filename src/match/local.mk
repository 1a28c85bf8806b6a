MATCH_SOURCES = src/match/index.c src/match/index.h src/match/pattern.h \
    src/match/posted.c src/match/posted.h src/match/unexpected.c src/match/unexpected.h
libferry_la_SOURCES += $(MATCH_SOURCES)
