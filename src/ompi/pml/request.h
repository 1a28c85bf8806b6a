/* A point-to-point request as Open MPI sees it. */
#ifndef FERRY_OMPI_PML_REQUEST_H
#define FERRY_OMPI_PML_REQUEST_H

#include "core/log.h"
#include "ompi/common/completion.h"
#include "ompi/common/process.h"
#include "ompi/datatype/datatype.h"
#include "pt2pt/request.h"

typedef struct ferry_pml_request {
    ferry_request_t super;
    ompi_request_t ompi;
    ompi_datatype_t *datatype; /* retained, like the communicator */
    void *address;
    size_t count;
    void *bsend_copy; /* in the user's attached buffer */
    bool is_buffered;
    ferry_deferred_t deferred;
    ferry_convertor_t convertor;
} ferry_pml_request_t;

extern ferry_pt2pt_t ferry_pml_pt2pt;

/* For the host table. */
void ferry_pml_request_construct(void *object);
void ferry_pml_request_destruct(void *object);

int ferry_pml_start(size_t count, ompi_request_t **handles);
int ferry_pml_request_free(ompi_request_t **handle);
/* Returns the error of a send or receive that could not start, unless the host would lose it. */
int ferry_pml_not_started(int error, int tag, const ompi_communicator_t *comm);

static inline ferry_comm_t *ferry_pml_comm(const ompi_communicator_t *comm)
{
    return (ferry_comm_t *)comm->c_pml_comm;
}

static inline bool ferry_pml_owns(const ompi_request_t *request)
{
    return request->req_free == ferry_pml_request_free;
}

static inline ferry_pml_request_t *ferry_pml_request_of(const ompi_request_t *request)
{
    return ucs_container_of(request, ferry_pml_request_t, ompi);
}

/* An inactive request, or NULL when out of memory. Under the lock. */
static FERRY_ALWAYS_INLINE ferry_pml_request_t *
ferry_pml_request_new(const void *address, size_t count, ompi_datatype_t *datatype, int rank,
                      int tag, ompi_communicator_t *comm)
{
    ferry_pml_request_t *request =
        (ferry_pml_request_t *)ferry_request_get(ferry_pml_comm(comm), rank, tag);
    if (FERRY_UNLIKELY(request == NULL)) {
        ferry_log_out_of_memory("a request");
        return NULL;
    }
    request->ompi.req_persistent = false;
    request->ompi.req_complete_cb = NULL;
    OBJ_RETAIN(comm);
    OMPI_DATATYPE_RETAIN(datatype);
    request->ompi.req_mpi_object.comm = comm;
    request->datatype = datatype;
    request->address = (void *)address;
    request->count = count;
    return request;
}

static inline int ferry_pml_comm_references(const ompi_communicator_t *comm)
{
    return ((const opal_object_t *)comm)->obj_reference_count;
}

/* The short cut of a wait, for one thread: if the request is ours, has succeeded, and needs no more
 * than its memory back, this gives its status and frees it. */
static FERRY_ALWAYS_INLINE bool ferry_pml_free_if_plain(ompi_request_t *request,
                                                        ompi_status_public_t *status)
{
    ompi_communicator_t *comm = request->req_mpi_object.comm;
    if (FERRY_UNLIKELY(ferry_ompi_worker.threaded || !ferry_host_is_complete(request) ||
                       !ferry_pml_owns(request) || request->req_persistent ||
                       request->req_status.MPI_ERROR != MPI_SUCCESS ||
                       request->req_f_to_c_index != MPI_UNDEFINED ||
                       !ompi_datatype_is_predefined(ferry_pml_request_of(request)->datatype) ||
                       ferry_pml_comm_references(comm) == 1)) {
        return false;
    }
    if (status != MPI_STATUS_IGNORE) {
        OMPI_COPY_STATUS(status, request->req_status, false);
    }
    request->req_state = OMPI_REQUEST_INVALID;
    ferry_worker_lock(&ferry_ompi_worker);
    ferry_request_put(&ferry_pml_pt2pt, &ferry_pml_request_of(request)->super);
    ferry_worker_unlock(&ferry_ompi_worker);
    OBJ_RELEASE(comm);
    return true;
}

static inline int ferry_pml_make_persistent(ferry_pml_request_t *request, ompi_request_t **handle)
{
    if (request == NULL) {
        return MPI_ERR_NO_MEM;
    }
    OMPI_REQUEST_INIT(&request->ompi, true);
    request->ompi.req_status = ompi_status_empty;
    request->super.is_persistent = true;
    *handle = &request->ompi;
    return OMPI_SUCCESS;
}

/* Before each start. The host looks for errors among pending requests too. */
static FERRY_ALWAYS_INLINE void ferry_pml_activate(ferry_pml_request_t *request)
{
    request->ompi.req_complete = REQUEST_PENDING;
    request->ompi.req_state = OMPI_REQUEST_ACTIVE;
    request->ompi.req_status.MPI_ERROR = MPI_SUCCESS;
    ferry_host_describe(&request->super.buffer, &request->convertor, request->address,
                        request->count, request->datatype);
}

#endif
