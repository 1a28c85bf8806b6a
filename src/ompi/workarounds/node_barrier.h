/* Fault: when a job is aborted while only some ranks of a node are in a PMIx fence, mpirun often
 * crashes and sometimes hangs. A rank that finalizes while another is stuck is the commonest stall,
 * and pml_ferry_stall_abort has to end it. So the ranks of a node pass a barrier of ferry's own
 * before any of them enters the host's fence in MPI_Finalize.
 * Needed by: Open MPI 4.1. It runs on 5.0 too, so that a job ends the same way on both.
 * Check: none, since it touches nothing of the host's. It leaves out ranks that it cannot reach. */
#ifndef FERRY_OMPI_WORKAROUNDS_NODE_BARRIER_H
#define FERRY_OMPI_WORKAROUNDS_NODE_BARRIER_H

#include "core/worker.h"

/* In pml_enable, when the host knows which processes are local. */
void ferry_node_barrier_init(ferry_worker_t *worker);
/* Only the first call after that waits. Outside the lock. */
void ferry_node_barrier(ferry_worker_t *worker);

#endif
