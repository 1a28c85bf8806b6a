mca_pml_ferry_la_SOURCES += \
    src/ompi/datatype/accelerator.c src/ompi/datatype/accelerator.h \
    src/ompi/datatype/datatype.c src/ompi/datatype/datatype.h \
    src/ompi/datatype/layout.c src/ompi/datatype/layout.h
