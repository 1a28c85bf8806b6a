/* Fault: a pml/ucx that was opened and lost leaves libucm waiting for unmap events that nobody
 * sends. UCX's registration cache would then send a new buffer with the contents of an old one at
 * the same address. So ferry forwards the host's events itself, from before ucp_init until after
 * ucp_cleanup. Needed by: Open MPI 4.1 and 5.0. Check: the host reports that it sees every release.
 * If not, libucm uses hooks of its own. */
#ifndef FERRY_OMPI_WORKAROUNDS_MEMORY_HOOKS_H
#define FERRY_OMPI_WORKAROUNDS_MEMORY_HOOKS_H

void ferry_memory_hooks_open(void);
void ferry_memory_hooks_close(void);

#endif
