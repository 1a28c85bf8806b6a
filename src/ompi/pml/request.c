/* The life of a request as the host sees it: start, completion, cancel and free. */
#include "ompi/pml/pml.h"

#include <ompi/errhandler/errhandler.h>
#include <ompi/mca/pml/base/pml_base_bsend.h>

#include "ompi/compat/compat.h"
#include "pt2pt/cancel.h"

static ferry_worker_t *const worker = &ferry_ompi_worker;

/* Unlocks, because releasing a communicator can come back into ferry. */
static FERRY_ALWAYS_INLINE void put_and_unlock(ferry_pml_request_t *request)
{
    ompi_communicator_t *comm = request->ompi.req_mpi_object.comm;
    ompi_datatype_t *datatype = request->datatype;
    void *bsend_copy = request->bsend_copy;
    bool failed = request->ompi.req_status.MPI_ERROR != MPI_SUCCESS;
    request->bsend_copy = NULL;
    OMPI_REQUEST_FINI(&request->ompi);
    ferry_request_put(&ferry_pml_pt2pt, &request->super);
    ferry_worker_unlock(worker);

    if (FERRY_UNLIKELY(bsend_copy != NULL)) {
        mca_pml_base_bsend_request_free(bsend_copy);
    }
    OMPI_DATATYPE_RELEASE(datatype);
    /* The host frees a failed request and then calls its communicator's handler, so the last
     * reference is left for MPI_Finalize to drop. Late in that, the host's tables are gone. */
    if (FERRY_LIKELY(!worker->finalizing && !(failed && ferry_pml_comm_references(comm) == 1))) {
        OBJ_RELEASE(comm);
    }
}

int ferry_pml_request_free(ompi_request_t **handle)
{
    ferry_pml_request_t *request = ferry_pml_request_of(*handle);
    *handle = MPI_REQUEST_NULL;
    ferry_worker_lock(worker);
    if (FERRY_LIKELY(request->super.state == FERRY_REQUEST_IDLE)) {
        put_and_unlock(request);
        return OMPI_SUCCESS;
    }
    request->super.free_called = true;
    /* No wait will ever push out a send that its transport holds. */
    if (request->super.is_send && request->super.proc->peer.is_holding) {
        ferry_worker_poll(worker);
    }
    ferry_worker_unlock(worker);
    return OMPI_SUCCESS;
}

static void end_job(void)
{
    ferry_fatal("a collective call cannot go on, so the job ends (MPI_ERRORS_ARE_FATAL).");
}

/* 5.0's collectives between nodes (coll/han) go on after an error, and crash. They may be using a
 * hidden copy of the program's communicator, with a handler that the program has since replaced. */
static bool would_be_overlooked(int tag, const ompi_communicator_t *comm)
{
    return FERRY_OMPI_5 && tag < MPI_ANY_TAG && ferry_host_is_fatal(comm->error_handler) &&
           ferry_host_is_fatal(ompi_mpi_comm_world.comm.error_handler);
}

/* After such an error, the host's nonblocking collectives can wait for ever. MPI_Comm_dup uses
 * them. */
int ferry_pml_not_started(int error, int tag, const ompi_communicator_t *comm)
{
    if ((tag <= MCA_COLL_BASE_TAG_NONBLOCKING_BASE && ferry_host_is_fatal(comm->error_handler)) ||
        would_be_overlooked(tag, comm)) {
        end_job();
    }
    return error;
}

static void complete_outside_lock(ferry_deferred_t *deferred)
{
    ferry_pml_request_t *request = ucs_container_of(deferred, ferry_pml_request_t, deferred);
    ferry_worker_lock(worker);
    request->super.state = FERRY_REQUEST_IDLE;
    if (request->super.free_called) {
        put_and_unlock(request);
    } else {
        ferry_worker_unlock(worker);
        ompi_request_complete(&request->ompi, true);
    }
}

static FERRY_NOINLINE void complete_slowly(ferry_pml_request_t *request)
{
    ucs_status_t error = request->super.status.error;
    if (error != UCS_OK && error != UCS_ERR_MESSAGE_TRUNCATED && !worker->finalizing &&
        would_be_overlooked(request->super.posted.pattern.tag, request->ompi.req_mpi_object.comm)) {
        end_job();
    }
    request->ompi.req_status.MPI_ERROR = ferry_host_error(error);
    if (worker->is_helping) {
        ferry_pml_notice_tag(request->super.posted.pattern.tag);
    }
    if (ferry_worker_must_defer(worker) || request->super.free_called ||
        ferry_host_has_callback(&request->ompi)) {
        request->super.state = FERRY_REQUEST_COMPLETING;
        ferry_worker_defer(worker, &request->deferred, complete_outside_lock);
    } else {
        ferry_host_signal(&request->ompi);
    }
}

static void complete(ferry_request_t *super)
{
    ferry_pml_request_t *request = (ferry_pml_request_t *)super;
    ompi_status_public_t *status = &request->ompi.req_status;
    status->MPI_SOURCE = super->status.envelope.source;
    status->MPI_TAG = super->status.envelope.tag;
    status->_ucount = super->status.size;
    status->_cancelled = super->status.cancelled;
    if (FERRY_LIKELY(super->status.error == UCS_OK && !super->free_called &&
                     ferry_host_is_unwatched(&request->ompi))) {
        request->ompi.req_complete = REQUEST_COMPLETED;
    } else {
        complete_slowly(request);
    }
}

static int cancel(ompi_request_t *request, int is_complete)
{
    (void)is_complete;
    ferry_worker_lock(worker);
    ferry_cancel(&ferry_pml_request_of(request)->super);
    ferry_worker_unlock(worker);
    return OMPI_SUCCESS;
}

int ferry_pml_start(size_t count, ompi_request_t **handles)
{
    for (size_t i = 0; i < count; i++) {
        if (handles[i] == NULL || !ferry_pml_owns(handles[i])) {
            continue;
        }
        ferry_pml_request_t *request = ferry_pml_request_of(handles[i]);
        int error = OMPI_SUCCESS;
        if (request->super.state != FERRY_REQUEST_IDLE) {
            error = MPI_ERR_REQUEST;
        } else if (request->super.is_send) {
            error = ferry_pml_restart_send(request);
        } else {
            ferry_pml_restart_receive(request);
        }
        if (error != OMPI_SUCCESS) {
            /* MPI_Start returns our error without calling the handler. */
            ompi_communicator_t *comm = handles[i]->req_mpi_object.comm;
            return ompi_errhandler_invoke(comm->error_handler, comm, comm->errhandler_type, error,
                                          "MPI_Start");
        }
    }
    return OMPI_SUCCESS;
}

void ferry_pml_request_construct(void *object)
{
    ferry_pml_request_t *request = object;
    ferry_request_construct(&request->super, complete);
    OBJ_CONSTRUCT(&request->ompi, ompi_request_t);
    request->ompi.req_type = OMPI_REQUEST_PML;
    request->ompi.req_start = ferry_pml_start;
    request->ompi.req_free = ferry_pml_request_free;
    request->ompi.req_cancel = cancel;
    request->bsend_copy = NULL;
}

void ferry_pml_request_destruct(void *object)
{
    ferry_pml_request_t *request = object;
    request->ompi.req_state = OMPI_REQUEST_INVALID;
    request->ompi.req_f_to_c_index = MPI_UNDEFINED;
    OBJ_DESTRUCT(&request->ompi);
}
