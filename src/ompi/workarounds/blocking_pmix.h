/* Fault: MPI_Comm_disconnect waits in a PMIx fence without progress, while the other side may still
 * wait for a buffered or freed send. MPI_Comm_create_from_group does so in PMIx_Group_construct.
 * The host calls nothing of the PML's on the way, so ferry replaces those calls with ones that
 * progress. Needed by: Open MPI 4.1 (the fence, in the table opal_pmix) and 5.0 (both, in libmpi's
 * imports). Check: 4.1's table has a nonblocking fence; for 5.0, see imports.h. */
#ifndef FERRY_OMPI_WORKAROUNDS_BLOCKING_PMIX_H
#define FERRY_OMPI_WORKAROUNDS_BLOCKING_PMIX_H

/* `before_construct` runs before the progress in PMIx_Group_construct. */
void ferry_blocking_pmix_replace(void (*before_construct)(void));
void ferry_blocking_pmix_restore(void);

#endif
