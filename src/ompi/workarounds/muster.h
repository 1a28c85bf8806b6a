/* The ranks of a node gather here before any of them enters the host's fence in MPI_Finalize.
 *
 * When a job is aborted while only some ranks of a node are in a PMIx fence, the mpirun of
 * Open MPI 4.1 often crashes and sometimes hangs. A rank that finalizes while another is stuck is
 * the commonest stall, and pml_ferry_stall_abort has to end it. */
#ifndef FERRY_OMPI_WORKAROUNDS_MUSTER_H
#define FERRY_OMPI_WORKAROUNDS_MUSTER_H

#include "ompi/common/process.h"

/* With the processes of the first add_procs. */
void ferry_muster_prepare(ompi_proc_t *const *processes, size_t count);
/* Once MPI_COMM_SELF exists. */
void ferry_muster_in_mpi_finalize(void);
/* Musters now, unless MPI_Finalize has. */
void ferry_muster_ensure(void);

#endif
