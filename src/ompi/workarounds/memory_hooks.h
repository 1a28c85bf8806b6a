/* UCX's registration cache must hear when memory is unmapped, or a new buffer at the same address
 * would be sent with the old one's contents. The host already intercepts those calls, so ferry
 * passes its events on, from before ucp_init until after ucp_cleanup. It cannot count on pml/ucx
 * to: one that was opened and lost leaves libucm waiting for events that nobody sends. */
#ifndef FERRY_OMPI_WORKAROUNDS_MEMORY_HOOKS_H
#define FERRY_OMPI_WORKAROUNDS_MEMORY_HOOKS_H

void ferry_memory_hooks_open(void);
void ferry_memory_hooks_close(void);

#endif
