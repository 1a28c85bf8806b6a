/* What the tests of sessions share. Each of their files is empty on Open MPI 4.1, for the lint. */
#ifndef FERRY_TEST_SESSION_H
#define FERRY_TEST_SESSION_H

#include "mpi/support/messages.h"

#if OMPI_MAJOR_VERSION >= 5

/* Proves that ferry is the PML, and sets test_rank and test_size. */
MPI_Session open_session(bool with_threads);
/* Ranks first, first + step, ... of the job. */
MPI_Group job_group(MPI_Session session, int first, int step);
/* Frees the group. */
MPI_Comm comm_from_group(MPI_Group group);
MPI_Comm job_comm(MPI_Session session);

/* Each rank passes messages of every protocol to the next. It needs no MPI_COMM_WORLD. */
void pass_around(MPI_Comm comm, int rounds);
/* Each rank adds to the next one's window. */
void accumulate_around(MPI_Comm comm, bool allocated);

#endif

#endif
