/* The MPI_T performance variables of pml/ferry. */
#ifndef FERRY_OMPI_PML_VARIABLES_H
#define FERRY_OMPI_PML_VARIABLES_H

void ferry_variables_register(void);

#endif
