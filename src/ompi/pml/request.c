/* The life of a request as the host sees it: start, cancel and free. */
#include "ompi/pml/pml.h"

#include <ompi/errhandler/errhandler.h>
#include <ompi/mca/coll/base/coll_tags.h>
#include <ompi/mca/pml/base/pml_base_bsend.h>

#include "ompi/compat/compat.h"
#include "p2p/cancel.h"

/* Leaves the lock, because releasing a communicator can come back into ferry. */
static FERRY_ALWAYS_INLINE void recycle_and_leave(ferry_request_t *request)
{
    ompi_communicator_t *comm = request->host.base.req_mpi_object.comm;
    ompi_datatype_t *datatype = request->host.datatype;
    void *bsend_copy = request->host.bsend_copy;
    bool failed = request->host.base.req_status.MPI_ERROR != MPI_SUCCESS;
    request->host.bsend_copy = NULL;
    OMPI_REQUEST_FINI(&request->host.base);
    ferry_pool_put(&ferry_p2p.requests, request);
    ferry_leave();

    if (FERRY_UNLIKELY(bsend_copy != NULL)) {
        mca_pml_base_bsend_request_free(bsend_copy);
    }
    OMPI_DATATYPE_RELEASE(datatype);
    /* The host frees a failed request and then calls its communicator's handler, so the last
     * reference is left for MPI_Finalize to drop. Late in that, the host's tables are gone. */
    if (FERRY_UNLIKELY(ferry_link.finalizing ||
                       (failed && ((opal_object_t *)comm)->obj_reference_count == 1))) {
        return;
    }
    OBJ_RELEASE(comm);
}

int ferry_pml_request_free(ompi_request_t **handle)
{
    ferry_request_t *request = (ferry_request_t *)*handle;
    *handle = MPI_REQUEST_NULL;
    ferry_enter();
    if (FERRY_LIKELY(request->stage == FERRY_STAGE_IDLE)) {
        recycle_and_leave(request);
    } else {
        request->orphaned = true;
        /* No wait will ever push out a send that is held for coalescing. */
        if (request->is_send) {
            ferry_link_poll();
        }
        ferry_leave();
    }
    return OMPI_SUCCESS;
}

/* Nothing else is freed with it. */
static FERRY_ALWAYS_INLINE bool is_plain_success(const ompi_request_t *base)
{
    return ferry_host_is_complete(base) && ferry_pml_owns(base) && !base->req_persistent &&
           base->req_status.MPI_ERROR == MPI_SUCCESS && base->req_f_to_c_index == MPI_UNDEFINED &&
           ompi_datatype_is_predefined(((const ferry_host_request_t *)base)->datatype) &&
           ((const opal_object_t *)base->req_mpi_object.comm)->obj_reference_count > 1;
}

size_t ferry_pml_free_plain(size_t first, size_t count, ompi_request_t **handles)
{
    bool is_alone = !ferry_link.threaded && !opal_using_threads();
    for (size_t i = first; i < count; i++) {
        ompi_request_t *base = handles[i];
        if (base != &ompi_request_empty && base != MPI_REQUEST_NULL) {
            if (FERRY_UNLIKELY(!is_alone || !is_plain_success(base))) {
                return i;
            }
            ((opal_object_t *)base->req_mpi_object.comm)->obj_reference_count--;
            base->req_state = OMPI_REQUEST_INVALID;
            ferry_pool_put(&ferry_p2p.requests, base);
        }
        handles[i] = MPI_REQUEST_NULL;
    }
    return count;
}

void ferry_host_request_finish_later(ferry_deferred_t *deferred)
{
    ferry_request_t *request = ucs_container_of(deferred, ferry_request_t, deferred);
    ferry_enter();
    request->stage = FERRY_STAGE_IDLE;
    if (request->orphaned) {
        recycle_and_leave(request);
    } else {
        ferry_leave();
        ompi_request_complete(&request->host.base, true);
    }
}

static void end_job(void)
{
    ferry_die("a collective call cannot go on, so the job ends (MPI_ERRORS_ARE_FATAL).");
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

void ferry_host_set_error(ferry_host_request_t *host, ucs_status_t status)
{
    const ferry_request_t *request = ucs_container_of(host, ferry_request_t, host);
    if (status != UCS_ERR_MESSAGE_TRUNCATED && !ferry_link.finalizing &&
        would_be_overlooked(request->posted.pattern.tag, host->base.req_mpi_object.comm)) {
        end_job();
    }
    host->base.req_status.MPI_ERROR = ferry_host_error(status);
}

static int cancel(ompi_request_t *request, int complete)
{
    (void)complete;
    ferry_enter();
    ferry_cancel((ferry_request_t *)request);
    ferry_leave();
    return OMPI_SUCCESS;
}

int ferry_pml_start(size_t count, ompi_request_t **handles)
{
    for (size_t i = 0; i < count; i++) {
        if (handles[i] == NULL || !ferry_pml_owns(handles[i])) {
            continue;
        }
        ferry_request_t *request = (ferry_request_t *)handles[i];
        int error = OMPI_SUCCESS;
        if (request->stage != FERRY_STAGE_IDLE) {
            error = MPI_ERR_REQUEST;
        } else if (request->is_send) {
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

void ferry_host_request_construct(void *object)
{
    ferry_host_request_t *request = object;
    OBJ_CONSTRUCT(&request->base, ompi_request_t);
    request->base.req_type = OMPI_REQUEST_PML;
    request->base.req_start = ferry_pml_start;
    request->base.req_free = ferry_pml_request_free;
    request->base.req_cancel = cancel;
    request->bsend_copy = NULL;
}

void ferry_host_request_destruct(void *object)
{
    ferry_host_request_t *request = object;
    request->base.req_state = OMPI_REQUEST_INVALID;
    request->base.req_f_to_c_index = MPI_UNDEFINED;
    OBJ_DESTRUCT(&request->base);
}
