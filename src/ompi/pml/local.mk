mca_pml_ferry_la_SOURCES += \
    src/ompi/pml/component.c \
    src/ompi/pml/device.c src/ompi/pml/diag.c src/ompi/pml/diag.h \
    src/ompi/pml/finalize.c \
    src/ompi/pml/get_transports.c \
    src/ompi/pml/hooks.c src/ompi/pml/hooks.h \
    src/ompi/pml/metered.c \
    src/ompi/pml/module.c \
    src/ompi/pml/params.c src/ompi/pml/params.h \
    src/ompi/pml/pml.h \
    src/ompi/pml/probe.c \
    src/ompi/pml/receive.c \
    src/ompi/pml/request.c src/ompi/pml/request.h \
    src/ompi/pml/send.c \
    src/ompi/pml/summary.c src/ompi/pml/summary.h \
    src/ompi/pml/variables.c src/ompi/pml/variables.h \
    src/ompi/pml/wait.c
