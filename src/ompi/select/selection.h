/* Whether pml/ferry runs in this process, and whether its peers came to the same verdict. */
#ifndef FERRY_OMPI_SELECT_SELECTION_H
#define FERRY_OMPI_SELECT_SELECTION_H

#include <ompi_config.h>

#include <ompi/mca/pml/pml.h>

#include "link/link.h"

/* The component's hooks, in the order in which the host calls them. */
bool ferry_selection_enter(void);
/* Opens the PML and sets the priority, or returns NULL. */
mca_pml_base_module_t *ferry_selection_decide(bool threaded, int *priority);
/* Straight after the selection if ferry lost or declined, and otherwise in MPI_Finalize. */
void ferry_selection_leave(void);

/* Called before the first contact with a peer. If false, the user has been told why. */
bool ferry_selection_agrees_with(ferry_name_t name);

#endif
