mca_pml_ferry_la_SOURCES += \
    src/ompi/compat/abi.c src/ompi/compat/abi.h \
    src/ompi/compat/series.h \
    src/ompi/compat/series_4_1.c \
    src/ompi/compat/series_5_0.c \
    src/ompi/compat/transport_report.c src/ompi/compat/transport_report.h
