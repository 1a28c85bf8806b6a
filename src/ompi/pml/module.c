/* The module's table, and its entry points that are not about one message. */
#include "ompi/pml/pml.h"

#include <ompi/mca/pml/base/base.h>
#include <ompi/runtime/params.h>
#include <opal/runtime/opal_progress.h>

#include "core/helper.h"
#include "core/log.h"
#include "ompi/common/modex.h"
#include "ompi/compat/compat.h"
#include "ompi/datatype/accelerator.h"
#include "ompi/pml/diag.h"
#include "ompi/pml/hooks.h"
#include "ompi/pml/params.h"
#include "ompi/pml/summary.h"
#include "ompi/select/selection.h"
#include "ompi/workarounds/memory_hooks.h"
#include "ompi/workarounds/sysv_mode.h"
#include "transport/self/self.h"
#include "transport/shm/shm.h"
#include "transport/ucp/ucp.h"

ferry_pt2pt_t ferry_pml_pt2pt;
static ferry_diag_t diag;
static bool is_open;

/* Straight to the run-time: MPI_Abort's path runs progress, and we hold the lock. */
static void abort_job(void)
{
    ompi_rte_abort(1, NULL);
}

static void messages_lost(ferry_worker_t *worker)
{
    if (!worker->program_has_ended && ferry_host_is_fatal(ompi_mpi_comm_world.comm.error_handler)) {
        ferry_fatal("messages may have been lost with that connection, so the job ends "
                    "(MPI_ERRORS_ARE_FATAL).");
    }
}

static void *fetch_address(ferry_worker_t *worker, ferry_name_t name, size_t *size)
{
    (void)worker;
    return ferry_selection_check_peer(name) ? ferry_modex_recv_address(name, size) : NULL;
}

static ferry_name_t name_of_rank(void *comm, int rank)
{
    return ferry_host_name_of_rank(comm, rank);
}

static void host_progress(void)
{
    opal_progress();
}

static const ferry_host_t host_table = {.fetch_address = fetch_address,
                                        .shares_cache = ferry_modex_shares_cache,
                                        .label = ferry_modex_label,
                                        .name_of_rank = name_of_rank,
                                        .comm_name = ferry_pml_comm_name,
                                        .collective_of_tag = ferry_pml_collective_of_tag,
                                        .protect_segments = ferry_sysv_mode_restrict,
                                        .messages_lost = messages_lost,
                                        .abort_job = abort_job,
                                        .progress = host_progress,
                                        .request_size = sizeof(ferry_pml_request_t),
                                        .construct_request = ferry_pml_request_construct,
                                        .destruct_request = ferry_pml_request_destruct};

static ucs_status_t open_worker(const ucp_config_t *config, const char **failed_step)
{
    const ferry_transport_entry_t transports[] = {
        {&ferry_self_transport, NULL},
        {&ferry_ucp_transport, config},
        {&ferry_shm_transport, NULL},
        {NULL, NULL},
    };
    ucs_status_t status = ferry_transports_open(&ferry_ompi_worker, transports, failed_step);
    if (status != UCS_OK) {
        return status;
    }
    if (!ferry_pt2pt_open(&ferry_pml_pt2pt, &ferry_ompi_worker)) {
        *failed_step = "malloc";
        return UCS_ERR_NO_MEMORY;
    }
    ferry_diag_open(&diag, &ferry_ompi_worker, &ferry_pml_params.diag);
    if (ferry_pml_params.gpu) {
        ferry_devices_open(&ferry_ompi_worker, ferry_ucp_context(&ferry_ompi_worker),
                           ferry_host_accelerator());
    }
    ferry_helper_open(&ferry_ompi_worker);
    *failed_step = "publishing the UCX address through PMIx";
    return ferry_modex_send_address(&ferry_ompi_worker);
}

ucs_status_t ferry_pml_open(bool threaded, const ucp_config_t *config, const char **failed_step)
{
    ferry_worker_params_t params = {.host = &host_table,
                                    .config = &ferry_pml_params.config,
                                    .name = ferry_host_name(OPAL_PROC_MY_NAME),
                                    .job_size = ompi_process_info.num_procs,
                                    .ranks_on_node = opal_process_info.num_local_peers + 1,
                                    .threaded = threaded,
                                    .shares_cores = ompi_mpi_yield_when_idle};
    if (!ferry_worker_init(&ferry_ompi_worker, &params)) {
        *failed_step = "malloc";
        return UCS_ERR_NO_MEMORY;
    }
    is_open = true;
    ferry_memory_hooks_open();
    ucs_status_t status = open_worker(config, failed_step);
    if (status != UCS_OK) {
        ferry_pml_close();
    }
    return status;
}

void ferry_pml_close(void)
{
    if (is_open) {
        is_open = false;
        ferry_helper_stop(&ferry_ompi_worker);
        ferry_pml_summary_close();
        ferry_pml_hand_back_waits();
        ferry_pml_hooks_close();
        ferry_pml_release_stall_signal();
        ferry_transports_close(&ferry_ompi_worker);
        if (ferry_ompi_worker.diag != NULL) {
            ferry_diag_close(&diag);
        }
        if (ferry_ompi_worker.pt2pt != NULL) {
            ferry_pt2pt_close(&ferry_pml_pt2pt);
        }
        ferry_helper_close(&ferry_ompi_worker);
        ferry_modex_close();
        ferry_worker_cleanup(&ferry_ompi_worker);
        ferry_devices_close(&ferry_ompi_worker);
        ferry_memory_hooks_close();
    }
}

/* In a program that exits without MPI_Finalize, the helper thread must not outlive UCX. */
static __attribute__((destructor)) void at_exit(void)
{
    ferry_helper_stop(&ferry_ompi_worker);
}

static int enable(bool enabled)
{
    if (enabled) {
        ferry_pml_take_over_waits();
        ferry_pml_summary_open();
        ferry_pml_hooks_open();
        ferry_pml_catch_stall_signal(&diag, ferry_pml_params.stall_signal);
        ferry_modex_open();
        ferry_pml_offer_status(&diag);
        ferry_helper_start(&ferry_ompi_worker);
    }
    return OMPI_SUCCESS;
}

/* A thread that finds the lock taken has nothing to add. The host calls this until it closes the
 * component, which is after ferry_pml_close. */
static int progress(void)
{
    if (FERRY_UNLIKELY(!is_open) || !ferry_worker_trylock(&ferry_ompi_worker)) {
        return 0;
    }
    unsigned events = FERRY_UNLIKELY(ferry_ompi_worker.is_helping)
                          ? ferry_worker_help(&ferry_ompi_worker)
                          : ferry_worker_progress(&ferry_ompi_worker);
    /* What the helper thread has finished completes now. 5.0's MPI_Test looks only after an event.
     */
    events += !ucs_list_is_empty(&ferry_ompi_worker.deferred);
    ferry_worker_unlock(&ferry_ompi_worker);
    return (int)events;
}

/* Endpoints are made on first use. */
static int add_procs(ompi_proc_t **processes, size_t count)
{
    return mca_pml_base_pml_check_selected("ferry", processes, count);
}

/* The host calls this once, in MPI_Finalize. */
static int del_procs(ompi_proc_t **processes, size_t count)
{
    (void)processes, (void)count;
    ferry_pml_shut_down();
    return OMPI_SUCCESS;
}

static int add_comm(ompi_communicator_t *host)
{
    ferry_pml_hooks_add_comm(host);
    ferry_worker_lock(&ferry_ompi_worker);
    ferry_comm_t *comm =
        ferry_comm_attach(&ferry_pml_pt2pt, host, ferry_compat_comm_id(host), ompi_comm_rank(host),
                          ompi_group_size(host->c_remote_group));
    if (comm == NULL && OMPI_COMM_IS_INTRINSIC(host)) {
        /* MPI_Init does not look at our answer. */
        ferry_out_of_memory("a communicator");
    } else if (comm == NULL) {
        ferry_log_out_of_memory("a communicator");
    }
    ferry_worker_unlock(&ferry_ompi_worker);
    host->c_pml_comm = (void *)comm;
    return comm == NULL ? OMPI_ERR_OUT_OF_RESOURCE : OMPI_SUCCESS;
}

static void remember_connected_peers(const ferry_comm_t *comm)
{
    for (int rank = 0; rank < comm->size; rank++) {
        ferry_peer_t *peer =
            ferry_peer_find(&ferry_ompi_worker, ferry_host_name_of_rank(comm->host, rank));
        if (peer != NULL && ferry_peer_is_foreign(peer)) {
            peer->needs_fin = true;
        }
    }
}

static int del_comm(ompi_communicator_t *host)
{
    ferry_comm_t *comm = ferry_pml_comm(host);
    if (comm == NULL) {
        return OMPI_SUCCESS;
    }
    ferry_worker_lock(&ferry_ompi_worker);
    /* Only then does the host give its id to another. */
    if (((const opal_object_t *)host)->obj_reference_count == 0) {
        ferry_comm_end_generation(comm);
    }
    if (!ferry_ompi_worker.program_has_ended) {
        ferry_comm_destroy(comm);
    } else {
        /* MPI_Finalize destroys communicators that freed requests still use. */
        if (OMPI_COMM_IS_DYNAMIC(host)) {
            remember_connected_peers(comm);
        }
        comm->host = NULL;
        ferry_pml_pt2pt.missed_probe_comm = NULL;
    }
    ferry_worker_unlock(&ferry_ompi_worker);
    host->c_pml_comm = NULL;
    return OMPI_SUCCESS;
}

static int dump(ompi_communicator_t *host, int verbose)
{
    (void)verbose;
    ferry_comm_t *comm = ferry_pml_comm(host);
    ferry_worker_lock(&ferry_ompi_worker);
    ferry_log("communicator %u (%s) has %lu posted receives and %lu unexpected messages",
              ferry_comm_number(comm), host->c_name, ucs_list_length(&comm->posted.order),
              ucs_list_length(&comm->unexpected.order));
    ferry_worker_unlock(&ferry_ompi_worker);
    return OMPI_SUCCESS;
}

mca_pml_base_module_t ferry_pml_module = {
    .pml_add_procs = add_procs,
    .pml_del_procs = del_procs,
    .pml_enable = enable,
    .pml_progress = progress,
    .pml_add_comm = add_comm,
    .pml_del_comm = del_comm,
    .pml_irecv_init = ferry_pml_irecv_init,
    .pml_irecv = ferry_pml_irecv,
    .pml_recv = ferry_pml_recv,
    .pml_isend_init = ferry_pml_isend_init,
    .pml_isend = ferry_pml_isend,
    .pml_send = ferry_pml_send,
    .pml_iprobe = ferry_pml_iprobe,
    .pml_probe = ferry_pml_probe,
    .pml_start = ferry_pml_start,
    .pml_improbe = ferry_pml_improbe,
    .pml_mprobe = ferry_pml_mprobe,
    .pml_imrecv = ferry_pml_imrecv,
    .pml_mrecv = ferry_pml_mrecv,
    .pml_dump = dump,
    .pml_max_contextid = FERRY_MAX_CONTEXT_ID,
    .pml_max_tag = INT_MAX,
    FERRY_PML_MODULE_EXTRAS(ferry_pml_get_transports),
};
