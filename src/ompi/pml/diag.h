/* src/diag in an Open MPI process: its storage, and pml_ferry_stall_signal. */
#ifndef FERRY_OMPI_PML_DIAG_H
#define FERRY_OMPI_PML_DIAG_H

/* After the worker is opened, once the PML has been selected, and after the worker is closed. */
void ferry_pml_diag_open(void);
void ferry_pml_diag_enable(void);
void ferry_pml_diag_close(void);

#endif
