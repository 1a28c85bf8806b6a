/* The events of the host that the PML needs, and that its module has no entry for. */
#ifndef FERRY_OMPI_PML_HOOKS_H
#define FERRY_OMPI_PML_HOOKS_H

#include "ompi/compat/compat.h"

/* In pml_enable, and when the PML closes. */
void ferry_pml_hooks_open(void);
void ferry_pml_hooks_close(void);
/* First in pml_add_comm, outside the lock. */
void ferry_pml_hooks_add_comm(ompi_communicator_t *comm);

#if FERRY_OMPI_5
/* For --mca hook_comm_method_display. */
mca_pml_transports_t *ferry_pml_get_transports(ompi_communicator_t *comm, int rank);
#endif

#endif
