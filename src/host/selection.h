/* Whether pml/ferry runs in this process, and whether its peers came to the same verdict. */
#ifndef FERRY_HOST_SELECTION_H
#define FERRY_HOST_SELECTION_H

#include "link/link.h"

void ferry_selection_register(void);
/* Opens the PML and sets the priority, or says why not. */
bool ferry_selection_decide(bool threaded, int *priority);
/* Called before the first contact with a peer. If false, the user has been told why. */
bool ferry_selection_agrees_with(ferry_name_t name);

#endif
