mca_pml_ferry_la_SOURCES += \
    src/ompi/workarounds/blocking_pmix.c src/ompi/workarounds/blocking_pmix.h \
    src/ompi/workarounds/imports.c src/ompi/workarounds/imports.h \
    src/ompi/workarounds/init_fences.c src/ompi/workarounds/init_fences.h \
    src/ompi/workarounds/memory_hooks.c src/ompi/workarounds/memory_hooks.h \
    src/ompi/workarounds/node_barrier.c src/ompi/workarounds/node_barrier.h \
    src/ompi/workarounds/notice.c src/ompi/workarounds/notice.h \
    src/ompi/workarounds/selected_pml.c src/ompi/workarounds/selected_pml.h \
    src/ompi/workarounds/show_help.h \
    src/ompi/workarounds/sysv_mode.c src/ompi/workarounds/sysv_mode.h
