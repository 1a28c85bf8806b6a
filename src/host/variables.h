/* The MPI_T performance variables of pml/ferry. */
#ifndef FERRY_HOST_VARIABLES_H
#define FERRY_HOST_VARIABLES_H

void ferry_variables_register(void);

#endif
