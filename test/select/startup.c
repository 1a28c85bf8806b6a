/* Not a test: prints what MPI_Init costs rank 0, for the figures in docs/selection.md. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

static double milliseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
    double wall = milliseconds(CLOCK_MONOTONIC);
    double processor = milliseconds(CLOCK_PROCESS_CPUTIME_ID);
    MPI_Init(&argc, &argv);
    wall = milliseconds(CLOCK_MONOTONIC) - wall;
    processor = milliseconds(CLOCK_PROCESS_CPUTIME_ID) - processor;
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        printf("%.1f ms of processor time, %.1f ms in all\n", processor, wall);
    }
    return MPI_Finalize();
}
