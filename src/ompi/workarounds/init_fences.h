/* Fault: mpirun can hang or crash if it has to kill ranks in a PMIx fence that others never join. A
 * rank that ends the job from pml_enable therefore first joins the fences that MPI_Init has left.
 * The host does not say how many those are, so ferry repeats its conditions.
 * Needed by: Open MPI 4.1 and 5.0.
 * Check: the release is no newer than the last whose fences were counted. One fence too many would
 * be a certain hang. */
#ifndef FERRY_OMPI_WORKAROUNDS_INIT_FENCES_H
#define FERRY_OMPI_WORKAROUNDS_INIT_FENCES_H

#include <stdbool.h>

/* `reports`: whether this is the rank that explains why the job ends. */
void ferry_init_fences_join(bool reports);

#endif
