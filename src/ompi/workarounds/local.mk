mca_pml_ferry_la_SOURCES += \
    src/ompi/workarounds/fence.c src/ompi/workarounds/fence.h \
    src/ompi/workarounds/imports.c src/ompi/workarounds/imports.h \
    src/ompi/workarounds/memory_hooks.c src/ompi/workarounds/memory_hooks.h \
    src/ompi/workarounds/muster.c src/ompi/workarounds/muster.h
