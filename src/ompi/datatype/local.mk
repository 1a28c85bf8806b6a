mca_pml_ferry_la_SOURCES += \
    src/datatype/device/blocks.c \
    src/datatype/layout.c \
    src/ompi/datatype/accelerator.c src/ompi/datatype/accelerator.h \
    src/ompi/datatype/layout.c src/ompi/datatype/layout.h \
    src/ompi/datatype/stand_in.c src/ompi/datatype/stand_in.h
