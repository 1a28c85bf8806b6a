/* The module's table, and its entry points that are not about one message. */
#include "ompi/pml/pml.h"

#include <ompi/mca/pml/base/base.h>
#include <ompi/runtime/params.h>

#include "link/say.h"
#include "ompi/common/directory.h"
#include "ompi/compat/compat.h"
#include "ompi/datatype/accelerator.h"
#include "ompi/pml/diag.h"
#include "ompi/pml/hooks.h"
#include "ompi/pml/needs.h"
#include "ompi/pml/params.h"
#include "ompi/pml/summary.h"
#include "ompi/select/selection.h"
#include "ompi/workarounds/memory_hooks.h"
#include "p2p/counters.h"
#include "p2p/credit.h"

static bool is_open;

/* Straight to the run-time: MPI_Abort's path runs progress, and we hold the lock. */
static void abort_job(void)
{
    ompi_rte_abort(1, NULL);
}

static void unclaimed_failure(void)
{
    if (!ferry_link.program_has_ended &&
        ferry_host_is_fatal(ompi_mpi_comm_world.comm.error_handler)) {
        ferry_die("messages may have been lost with that connection, so the job ends "
                  "(MPI_ERRORS_ARE_FATAL).");
    }
}

static void *fetch_card(ferry_name_t name, size_t *size)
{
    return ferry_selection_check_peer(name) ? ferry_directory_fetch_card(name, size) : NULL;
}

ucs_status_t ferry_pml_open(bool threaded, const ucp_config_t *config, const char **failed_step)
{
    static const ferry_link_host_t link_host = {.fetch_card = fetch_card,
                                                .shares_cache = ferry_directory_shares_cache,
                                                .label = ferry_directory_label,
                                                .abort_job = abort_job,
                                                .peer_size = sizeof(ferry_partner_t),
                                                .init_peer = ferry_partner_init};
    ferry_link_setup_t setup = {.host = &link_host,
                                .name = ferry_host_name(OPAL_PROC_MY_NAME),
                                .job_size = ompi_process_info.num_procs,
                                .ranks_on_node = opal_process_info.num_local_peers + 1,
                                .threaded = threaded,
                                .config = config};
    ferry_memory_hooks_open();
    ucs_status_t status = ferry_link_open(&setup, failed_step);
    if (status != UCS_OK) {
        ferry_memory_hooks_close();
        return status;
    }
    is_open = true;
    ferry_link.shares_cores = ompi_mpi_yield_when_idle;
    ferry_p2p_open(unclaimed_failure, ferry_diag_is_blocked);
    ferry_pml_diag_open();
    ferry_summary_listen();
    if (ferry_pml_params.gpu) {
        ferry_devices_open(ferry_host_accelerator());
    }
    *failed_step = "publishing the UCX address through PMIx";
    status = ferry_directory_publish();
    if (status != UCS_OK) {
        ferry_pml_close();
    }
    return status;
}

void ferry_pml_close(void)
{
    if (is_open) {
        is_open = false;
        ferry_pml_hand_back_waits();
        ferry_pml_hooks_close();
        ferry_link_close();
        ferry_pml_diag_close();
        ferry_p2p_close();
        ferry_devices_close();
        ferry_memory_hooks_close();
    }
}

static int enable(bool enabled)
{
    if (enabled) {
        ferry_pml_take_over_waits();
        ferry_pml_hooks_open();
        ferry_pml_diag_enable();
    }
    return OMPI_SUCCESS;
}

/* A thread that finds the lock taken has nothing to add. The host calls this until it closes the
 * component, which is after ferry_pml_close. */
static int progress(void)
{
    if (FERRY_UNLIKELY(!is_open) || !ferry_try_enter()) {
        return 0;
    }
    unsigned events = ferry_link_progress();
    ferry_leave();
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
    ferry_enter();
    ferry_comm_t *comm = ferry_comm_attach(host, ferry_compat_comm_id(host), ompi_comm_rank(host),
                                           ompi_group_size(host->c_remote_group));
    if (comm == NULL && OMPI_COMM_IS_INTRINSIC(host)) {
        /* MPI_Init does not look at our answer. */
        ferry_out_of_memory("a communicator");
    } else if (comm == NULL) {
        ferry_say_out_of_memory("a communicator");
    }
    ferry_leave();
    host->c_pml_comm = (void *)comm;
    return comm == NULL ? OMPI_ERR_OUT_OF_RESOURCE : OMPI_SUCCESS;
}

static void remember_connected_peers(const ferry_comm_t *comm)
{
    for (int rank = 0; rank < comm->size; rank++) {
        ferry_peer_t *peer = ferry_peer_find(ferry_host_name_of_rank(comm->host, rank));
        if (peer != NULL && ferry_peer_is_foreign(peer)) {
            peer->must_hear_goodbye = true;
        }
    }
}

static int del_comm(ompi_communicator_t *host)
{
    ferry_comm_t *comm = ferry_pml_comm(host);
    if (comm == NULL) {
        return OMPI_SUCCESS;
    }
    ferry_enter();
    ferry_missed_probe.comm = NULL;
    ferry_comm_end_generation(comm);
    if (!ferry_link.program_has_ended) {
        ferry_comm_destroy(comm);
    } else {
        /* MPI_Finalize destroys communicators that freed requests still use. */
        if (OMPI_COMM_IS_DYNAMIC(host)) {
            remember_connected_peers(comm);
        }
        comm->host = NULL;
    }
    ferry_leave();
    host->c_pml_comm = NULL;
    return OMPI_SUCCESS;
}

static int dump(ompi_communicator_t *host, int verbose)
{
    (void)verbose;
    ferry_comm_t *comm = ferry_pml_comm(host);
    ferry_enter();
    ferry_say("communicator %u (%s) has %lu posted receives and %lu unexpected messages",
              ferry_comm_number(comm), host->c_name, ucs_list_length(&comm->posted.order),
              ucs_list_length(&comm->unexpected.order));
    ferry_leave();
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
