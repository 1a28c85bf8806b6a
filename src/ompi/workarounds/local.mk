mca_pml_ferry_la_SOURCES += \
    src/ompi/workarounds/fence.c src/ompi/workarounds/fence.h \
    src/ompi/workarounds/imports.c src/ompi/workarounds/imports.h \
    src/ompi/workarounds/memory_hooks.c src/ompi/workarounds/memory_hooks.h \
    src/ompi/workarounds/muster.c src/ompi/workarounds/muster.h \
    src/ompi/workarounds/notice.c src/ompi/workarounds/notice.h \
    src/ompi/workarounds/selected_pml.c src/ompi/workarounds/selected_pml.h \
    src/ompi/workarounds/show_help.h
