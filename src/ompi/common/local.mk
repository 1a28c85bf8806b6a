mca_pml_ferry_la_SOURCES += \
    src/ompi/common/progress.h \
    src/ompi/common/process.h \
    src/ompi/common/completion.h \
    src/ompi/common/modex.c src/ompi/common/modex.h \
    src/ompi/common/mca.c src/ompi/common/mca.h src/ompi/common/mca_list.h \
    src/ompi/common/mca_validate.c
