mca_pml_ferry_la_SOURCES += \
    src/ompi/compat/weak_symbols.h \
    src/ompi/compat/abi.c src/ompi/compat/abi.h \
    src/ompi/compat/build.c src/ompi/compat/build.h src/ompi/compat/build_record.c \
    src/ompi/compat/compat.h src/ompi/compat/fence.h src/ompi/compat/status.h \
    src/ompi/compat/ompi_4_1.c src/ompi/compat/ompi_5_0.c
