#include "ompi/pml/hooks.h"

#include <ompi/attribute/attribute.h>

#include "core/helper.h"
#include "core/log.h"
#include "ompi/common/process.h"
#include "ompi/common/worker.h"
#include "ompi/pml/summary.h"
#include "ompi/workarounds/blocking_pmix.h"
#include "ompi/workarounds/node_barrier.h"

/* A session with threads needs a communicator of its own before they can send. Several of them may
 * be making their first at once. */
static void check_threads(void)
{
    if (!ferry_ompi_worker.threaded && ferry_compat_session_has_threads()) {
        ferry_worker_set_threaded(&ferry_ompi_worker);
    }
}

static void on_finalize(void)
{
    ferry_helper_stop(&ferry_ompi_worker);
    ferry_pml_summary_stop();
    ferry_worker_lock(&ferry_ompi_worker);
    ferry_ompi_worker.program_has_ended = true;
    ferry_worker_unlock(&ferry_ompi_worker);
    ferry_node_barrier(&ferry_ompi_worker);
}

static void on_world_finalized(void)
{
    ferry_ompi_worker.program_has_ended = false;
    ferry_helper_start(&ferry_ompi_worker);
}

static int on_self_deleted(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    on_finalize();
    return MPI_SUCCESS;
}

/* MPI_Finalize deletes the attributes of MPI_COMM_SELF first, the oldest last. */
static void hook_mpi_finalize(void)
{
    /* Its type differs between 4.1 and 5.0. */
    ompi_attribute_fn_ptr_union_t copy = {.attr_communicator_copy_fn =
                                              (void *)MPI_COMM_NULL_COPY_FN};
    ompi_attribute_fn_ptr_union_t delete = {.attr_communicator_delete_fn = on_self_deleted};
    int key;
    if (ompi_attr_create_keyval(COMM_ATTR, copy, delete, &key, NULL, 0, NULL) != OMPI_SUCCESS ||
        ompi_attr_set_c(COMM_ATTR, MPI_COMM_SELF, &ompi_mpi_comm_self.comm.c_keyhash, key, NULL,
                        false) != OMPI_SUCCESS) {
        ferry_out_of_memory("an attribute");
    }
    ompi_attr_free_keyval(COMM_ATTR, &key, false);
}

void ferry_pml_hooks_open(void)
{
    ferry_compat_open(on_finalize, on_world_finalized);
    ferry_node_barrier_init(&ferry_ompi_worker);
    ferry_blocking_pmix_replace(check_threads);
}

void ferry_pml_hooks_close(void)
{
    ferry_blocking_pmix_restore();
    ferry_compat_close();
}

void ferry_pml_hooks_add_comm(ompi_communicator_t *comm)
{
    check_threads();
    if (comm == MPI_COMM_SELF) {
        hook_mpi_finalize();
    }
    /* add_procs would be the place, but 5.0 gives it none of another job's processes. */
    if (OMPI_COMM_IS_DYNAMIC(comm)) {
        ferry_worker_lock(&ferry_ompi_worker);
        for (int rank = 0; rank < ompi_group_size(comm->c_remote_group); rank++) {
            ferry_modex_retain_job(ferry_host_name_of_rank(comm, rank).job);
        }
        ferry_worker_unlock(&ferry_ompi_worker);
    }
}
