/* What src/rma asks of Open MPI. */
#include "ompi/common/completion.h"
#include "ompi/osc/module.h"

#include <ompi/mca/coll/coll.h>

#include "ompi/common/process.h"
#include "ompi/common/progress.h"
#include "rma/am/am.h"
#include "rma/rdma/rdma.h"
#include "rma/shm/shm.h"

#define SAME(ours, theirs) _Static_assert((ours) == (theirs), "rma/constants.h needs " #theirs)

SAME(FERRY_RMA_OK, MPI_SUCCESS);
SAME(FERRY_RMA_ERR_BUFFER, MPI_ERR_BUFFER);
SAME(FERRY_RMA_ERR_RANK, MPI_ERR_RANK);
SAME(FERRY_RMA_ERR_OTHER, MPI_ERR_OTHER);
SAME(FERRY_RMA_ERR_BASE, MPI_ERR_BASE);
SAME(FERRY_RMA_ERR_NO_MEM, MPI_ERR_NO_MEM);
SAME(FERRY_RMA_ERR_SIZE, MPI_ERR_SIZE);
SAME(FERRY_RMA_ERR_WIN, MPI_ERR_WIN);
SAME(FERRY_RMA_ERR_SYNC, MPI_ERR_RMA_SYNC);
SAME(FERRY_RMA_ERR_RANGE, MPI_ERR_RMA_RANGE);
SAME(FERRY_RMA_ERR_ATTACH, MPI_ERR_RMA_ATTACH);
SAME(FERRY_RMA_ERR_FLAVOR, MPI_ERR_RMA_FLAVOR);
SAME(FERRY_RMA_ERR_SHARED, MPI_ERR_RMA_SHARED);
SAME(FERRY_FLAVOR_CREATE, MPI_WIN_FLAVOR_CREATE);
SAME(FERRY_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_ALLOCATE);
SAME(FERRY_FLAVOR_DYNAMIC, MPI_WIN_FLAVOR_DYNAMIC);
SAME(FERRY_FLAVOR_SHARED, MPI_WIN_FLAVOR_SHARED);
SAME(FERRY_MODE_NOCHECK, MPI_MODE_NOCHECK);
SAME(FERRY_MODE_NOPRECEDE, MPI_MODE_NOPRECEDE);
SAME(FERRY_MODE_NOSUCCEED, MPI_MODE_NOSUCCEED);
SAME(FERRY_RMA_PROC_NULL, MPI_PROC_NULL);

/* The program has not made this call, so its status must not name it. */
static int end_collective(int error)
{
    ferry_worker_note_tag(&ferry_ompi_worker, 0);
    return ompi_errcode_get_mpi_code(error);
}

static int barrier(ferry_window_t *window)
{
    ompi_communicator_t *comm = ferry_osc_module(window)->comm;
    return end_collective(comm->c_coll->coll_barrier(comm, comm->c_coll->coll_barrier_module));
}

static int allgather(ferry_window_t *window, const void *mine, void *all, size_t size)
{
    ompi_communicator_t *comm = ferry_osc_module(window)->comm;
    return end_collective(comm->c_coll->coll_allgather(mine, (int)size, MPI_BYTE, all, (int)size,
                                                       MPI_BYTE, comm,
                                                       comm->c_coll->coll_allgather_module));
}

static int allreduce_max(ferry_window_t *window, int *value)
{
    ompi_communicator_t *comm = ferry_osc_module(window)->comm;
    return end_collective(comm->c_coll->coll_allreduce(MPI_IN_PLACE, value, 1, MPI_INT, MPI_MAX,
                                                       comm, comm->c_coll->coll_allreduce_module));
}

static void wait_turn(ferry_window_t *window, const ferry_wait_t *listed)
{
    (void)window;
    if (FERRY_LIKELY(listed == NULL)) {
        ferry_host_wait_turn(false);
    } else {
        ferry_host_long_turn(listed);
    }
}

static void progress(ferry_window_t *window)
{
    (void)window;
    opal_progress();
}

static ferry_name_t name_of_rank(const ferry_window_t *window, int rank)
{
    return ferry_host_name_in_group(ferry_osc_module(window)->win->w_group, rank);
}

static const char *window_name(const ferry_window_t *window)
{
    return ferry_osc_module(window)->win->w_name;
}

static bool errors_are_fatal(const ferry_window_t *window)
{
    return ferry_host_is_fatal(ferry_osc_module(window)->win->error_handler);
}

static void release_window(ferry_window_t *window)
{
    ferry_osc_module_t *module = ferry_osc_module(window);
    ompi_comm_free(&module->comm);
    if (!window->is_referenced) {
        free(module);
    }
}

const ferry_rma_host_t ferry_osc_host = {
    .backends = {&ferry_rma_shm_backend, &ferry_rma_am_backend, &ferry_rma_rdma_backend},
    .barrier = barrier,
    .allgather = allgather,
    .allreduce_max = allreduce_max,
    .wait_turn = wait_turn,
    .progress = progress,
    .name_of_rank = name_of_rank,
    .window_name = window_name,
    .errors_are_fatal = errors_are_fatal,
    .release_window = release_window,
};
