/* What src/rma needs from the host. src/ompi/osc/services.c defines it. */
#ifndef FERRY_RMA_HOST_H
#define FERRY_RMA_HOST_H

#include "diag/wait.h"
#include "rma/wait.h"

/* Collectives over the window's ranks, outside the link's lock. They return an MPI error class. */
int ferry_host_barrier(ferry_window_t *window);
int ferry_host_gather(ferry_window_t *window, const void *mine, void *all, size_t size);
int ferry_host_maximum(ferry_window_t *window, int *value);

/* Outside the link's lock: one turn of a wait, and one of the host's whole progress loop. `listed`
 * is NULL until the wait has lasted long enough for stall reports to know of it. */
void ferry_host_turn(const ferry_wait_t *listed);
void ferry_host_progress(void);

ferry_name_t ferry_host_member(const ferry_window_t *window, int rank);
/* The name that the program gave the window, or else "#" and its number on this rank. */
ferry_label_t ferry_host_window_label(const ferry_window_t *window);
bool ferry_host_errors_are_fatal(const ferry_window_t *window);
/* MPI_Finalize has begun, and the program can make no further call. */
bool ferry_host_is_finalizing(void);
/* Lets go of the communicator, and of the window itself unless it must be kept. */
void ferry_host_release_window(ferry_window_t *window, bool keep);

#endif
