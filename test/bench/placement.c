/* Preloaded into another's program, this reports the cache-line latency at its start and its end.
 * A reading from outside would not do: a hypervisor moves cores whenever they fall idle. */
#include <stdio.h>

#include "bench.h"

static double line_at_start;

static int started(int error)
{
    if (error == MPI_SUCCESS) {
        team_start(0);
        line_start();
        line_at_start = line_latency();
    }
    return error;
}

int MPI_Init(int *argc, char ***argv)
{
    return started(PMPI_Init(argc, argv));
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    return started(PMPI_Init_thread(argc, argv, required, provided));
}

int MPI_Finalize(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double line_at_end = line_latency();
    if (team_rank == 0) {
        printf("\nmpi-bench: line %g %g\n", line_at_start, line_at_end);
        fflush(stdout);
    }
    return PMPI_Finalize();
}
