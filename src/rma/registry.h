/* The windows of this process, and what concerns all of them: failed peers and MPI_Finalize. */
#ifndef FERRY_RMA_REGISTRY_H
#define FERRY_RMA_REGISTRY_H

#include "rma/window.h"

/* Gives the window its id, by which parcels name it. */
void ferry_registry_add(ferry_window_t *window);
void ferry_registry_remove(ferry_window_t *window);

/* Tells the user, once for the process, of a window that is still locked at MPI_Finalize. */
void ferry_registry_report_open_lock(const ferry_window_t *window);

#endif
