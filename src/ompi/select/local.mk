mca_pml_ferry_la_SOURCES += \
    src/ompi/select/notices.c src/ompi/select/notices.h \
    src/ompi/select/parameters.c src/ompi/select/parameters.h \
    src/ompi/select/peers.c src/ompi/select/peers.h src/ompi/select/routes.c \
    src/ompi/select/record.c src/ompi/select/record.h \
    src/ompi/select/selection.c src/ompi/select/selection.h
