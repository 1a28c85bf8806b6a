/* Defines rma/host.h. */
#include "ompi/common/completion.h"
#include "ompi/osc/module.h"

#include <ompi/mca/coll/coll.h>

#include "ompi/common/process.h"
#include "ompi/common/progress.h"
#include "rma/host.h"

static int error_class(int code)
{
    return ompi_errcode_get_mpi_code(code);
}

int ferry_host_barrier(ferry_window_t *window)
{
    ompi_communicator_t *comm = ferry_osc_module(window)->comm;
    return error_class(comm->c_coll->coll_barrier(comm, comm->c_coll->coll_barrier_module));
}

int ferry_host_gather(ferry_window_t *window, const void *mine, void *all, size_t size)
{
    ompi_communicator_t *comm = ferry_osc_module(window)->comm;
    return error_class(comm->c_coll->coll_allgather(mine, (int)size, MPI_BYTE, all, (int)size,
                                                    MPI_BYTE, comm,
                                                    comm->c_coll->coll_allgather_module));
}

int ferry_host_maximum(ferry_window_t *window, int *value)
{
    ompi_communicator_t *comm = ferry_osc_module(window)->comm;
    return error_class(comm->c_coll->coll_allreduce(MPI_IN_PLACE, value, 1, MPI_INT, MPI_MAX, comm,
                                                    comm->c_coll->coll_allreduce_module));
}

void ferry_host_turn(const ferry_wait_t *listed)
{
    if (FERRY_LIKELY(listed == NULL)) {
        ferry_host_wait_turn();
    } else {
        ferry_host_long_turn(listed);
    }
}

void ferry_host_progress(void)
{
    opal_progress();
}

ferry_name_t ferry_host_member(const ferry_window_t *window, int rank)
{
    return ferry_host_name_in_group(ferry_osc_module(window)->win->w_group, rank);
}

ferry_label_t ferry_host_window_label(const ferry_window_t *window)
{
    const char *name = ferry_osc_module(window)->win->w_name;
    ferry_label_t label;
    if (name[0] != '\0') {
        snprintf(label.text, sizeof(label.text), "\"%s\"", name);
    } else {
        snprintf(label.text, sizeof(label.text), "#%u", window->id);
    }
    return label;
}

bool ferry_host_errors_are_fatal(const ferry_window_t *window)
{
    return ferry_host_is_fatal(ferry_osc_module(window)->win->error_handler);
}

/* Until then, callbacks of MPI_COMM_SELF's attributes may still use windows. */
bool ferry_host_is_finalizing(void)
{
    return ferry_ompi_worker.program_has_ended;
}

void ferry_host_release_window(ferry_window_t *window, bool keep)
{
    ferry_osc_module_t *module = ferry_osc_module(window);
    ompi_comm_free(&module->comm);
    if (!keep) {
        free(module);
    }
}
