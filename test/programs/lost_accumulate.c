/* Preloaded, it makes an MPI that loses updates, which the comparison with ob1 must notice. */
#include <mpi.h>

__attribute__((visibility("default"))) int
MPI_Accumulate(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
               int target_rank, MPI_Aint target_disp, int target_count,
               MPI_Datatype target_datatype, MPI_Op op, MPI_Win win)
{
    if (op == MPI_BXOR) {
        return MPI_SUCCESS;
    }
    return PMPI_Accumulate(origin_addr, origin_count, origin_datatype, target_rank, target_disp,
                           target_count, target_datatype, op, win);
}
