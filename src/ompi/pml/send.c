/* MPI_Send and its kin. Each tries ferry_send_inline, and otherwise starts a request. */
#include "ompi/pml/pml.h"

#include <ompi/mca/pml/base/pml_base_bsend.h>

#include "pt2pt/send.h"

static ferry_worker_t *const worker = &ferry_ompi_worker;

/* Ready mode is standard mode: there is nothing to gain from knowing that the receive is posted. */
static bool is_standard(mca_pml_base_send_mode_t mode)
{
    return mode != MCA_PML_BASE_SEND_SYNCHRONOUS && mode != MCA_PML_BASE_SEND_BUFFERED;
}

static FERRY_ALWAYS_INLINE ucs_status_t send_inline(const void *address, size_t count,
                                                    ompi_datatype_t *datatype, int rank, int tag,
                                                    const ferry_comm_t *comm, unsigned flags,
                                                    ferry_request_t *request)
{
    return FERRY_LIKELY(ferry_host_is_contiguous(count, datatype))
               ? ferry_send_inline(comm, rank, tag, ferry_host_first_byte(address, datatype),
                                   ferry_host_packed_size(count, datatype), flags, request)
               : UCS_ERR_NO_RESOURCE;
}

static ferry_pml_request_t *new_send(const void *address, size_t count, ompi_datatype_t *datatype,
                                     int rank, int tag, mca_pml_base_send_mode_t mode,
                                     ompi_communicator_t *comm, unsigned flags)
{
    ferry_pml_request_t *request = ferry_pml_request_new(address, count, datatype, rank, tag, comm);
    if (request != NULL) {
        request->is_buffered = mode == MCA_PML_BASE_SEND_BUFFERED;
        request->super.is_send = true;
        request->super.is_synchronous = mode == MCA_PML_BASE_SEND_SYNCHRONOUS;
        request->super.send_flags = flags;
        request->super.proc = ferry_comm_proc(request->super.comm, rank);
    }
    return request;
}

static int connect_to(ferry_comm_t *comm, int rank, ucs_status_t inline_status)
{
    return inline_status != UCS_ERR_NO_RESOURCE
               ? OMPI_SUCCESS
               : ferry_host_error(ferry_peer_connect(&ferry_comm_proc(comm, rank)->peer));
}

/* Under the lock. Without a `handle`, the request has no owner. */
static int start_new(const void *address, size_t count, ompi_datatype_t *datatype, int rank,
                     int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                     unsigned flags, ucs_status_t inline_status, void *bsend_copy,
                     ompi_request_t **handle)
{
    int error = connect_to(ferry_pml_comm(comm), rank, inline_status);
    if (error != OMPI_SUCCESS) {
        return error;
    }
    ferry_pml_request_t *request = new_send(address, count, datatype, rank, tag, mode, comm, flags);
    if (request == NULL) {
        return MPI_ERR_NO_MEM;
    }
    request->bsend_copy = bsend_copy;
    request->super.free_called = handle == NULL;
    ferry_pml_activate(request);
    bool is_complete = ferry_send_request_start(&request->super, inline_status);
    if (handle != NULL) {
        *handle = is_complete ? &ompi_request_empty : &request->ompi;
    }
    return OMPI_SUCCESS;
}

static int send_buffered(const void *address, size_t count, ompi_datatype_t *datatype, int rank,
                         int tag, ompi_communicator_t *comm)
{
    size_t size = ferry_host_packed_size(count, datatype);
    void *copy = NULL;
    /* A failed attempt makes progress, which may free the space. */
    for (int attempt = 0; size > 0 && copy == NULL; attempt++) {
        if (attempt == 3) {
            return MPI_ERR_BUFFER;
        }
        copy = mca_pml_base_bsend_request_alloc_buf(size);
    }
    ferry_buffer_t buffer;
    ferry_convertor_t convertor;
    ferry_host_describe(&buffer, &convertor, address, count, datatype);
    ferry_buffer_pack(&buffer, 0, copy, size);
    ferry_buffer_release(&buffer);

    ferry_worker_lock(worker);
    int error = start_new(copy, size, MPI_BYTE, rank, tag, MCA_PML_BASE_SEND_STANDARD, comm, 0,
                          UCS_ERR_NO_RESOURCE, copy, NULL);
    ferry_worker_unlock(worker);
    if (error != OMPI_SUCCESS && copy != NULL) {
        mca_pml_base_bsend_request_free(copy);
    }
    return error;
}

/* Entered under the lock, which it leaves. A blocking send has no `handle`. */
static FERRY_NOINLINE int send_by_request(const void *address, size_t count,
                                          ompi_datatype_t *datatype, int rank, int tag,
                                          mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                                          ucs_status_t inline_status, ompi_request_t **handle)
{
    if (mode == MCA_PML_BASE_SEND_BUFFERED) {
        ferry_worker_unlock(worker);
        return send_buffered(address, count, datatype, rank, tag, comm);
    }
    ompi_request_t *request;
    int error = start_new(address, count, datatype, rank, tag, mode, comm,
                          handle != NULL ? FERRY_SEND_MAY_WAIT : 0, inline_status, NULL, &request);
    ferry_worker_unlock(worker);
    if (FERRY_UNLIKELY(error != OMPI_SUCCESS)) {
        return ferry_pml_not_started(error, tag, comm);
    }
    if (handle != NULL) {
        *handle = request;
    } else if (request != &ompi_request_empty) {
        return ferry_pml_wait_and_free(
            request, mode == MCA_PML_BASE_SEND_SYNCHRONOUS ? "MPI_Ssend" : "MPI_Send",
            MPI_STATUS_IGNORE);
    }
    return OMPI_SUCCESS;
}

/* Entered under the lock, which it leaves. */
static FERRY_ALWAYS_INLINE int start_send(const void *address, size_t count,
                                          ompi_datatype_t *datatype, int rank, int tag,
                                          mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                                          bool blocks, ompi_request_t **handle)
{
    ucs_status_t status =
        FERRY_LIKELY(is_standard(mode))
            ? send_inline(address, count, datatype, rank, tag, ferry_pml_comm(comm),
                          blocks ? 0 : FERRY_SEND_MAY_WAIT, ferry_request_peek(&ferry_pml_pt2pt))
            : UCS_ERR_NO_RESOURCE;
    if (!blocks) {
        *handle = &ompi_request_empty;
    }
    if (FERRY_UNLIKELY(status != UCS_OK)) {
        return send_by_request(address, count, datatype, rank, tag, mode, comm, status, handle);
    }
    ferry_worker_unlock(worker);
    return OMPI_SUCCESS;
}

int ferry_pml_isend(const void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                    mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                    ompi_request_t **handle)
{
    ferry_worker_lock(worker);
    FERRY_NOTE_CALLER(worker);
    ferry_worker_note_tag(worker, tag);
    ferry_pml_notice_tag(tag);
    return start_send(address, count, datatype, rank, tag, mode, comm, false, handle);
}

int ferry_pml_send(const void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                   mca_pml_base_send_mode_t mode, ompi_communicator_t *comm)
{
    ferry_worker_lock(worker);
    FERRY_NOTE_CALLER(worker);
    ferry_worker_note_tag(worker, tag);
    return start_send(address, count, datatype, rank, tag, mode, comm, true, NULL);
}

int ferry_pml_isend_init(const void *address, size_t count, ompi_datatype_t *datatype, int rank,
                         int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                         ompi_request_t **handle)
{
    ferry_worker_lock(worker);
    int error = ferry_pml_make_persistent(
        new_send(address, count, datatype, rank, tag, mode, comm, FERRY_SEND_MAY_WAIT), handle);
    ferry_worker_unlock(worker);
    return error;
}

int ferry_pml_restart_send(ferry_pml_request_t *request)
{
    ferry_comm_t *comm = request->super.comm;
    int rank = request->super.posted.pattern.source;
    int tag = request->super.posted.pattern.tag;
    if (request->is_buffered) {
        int error = send_buffered(request->address, request->count, request->datatype, rank, tag,
                                  request->ompi.req_mpi_object.comm);
        if (error != OMPI_SUCCESS) {
            return error;
        }
    }
    ferry_worker_lock(worker);
    ucs_status_t status = request->is_buffered ? UCS_OK : UCS_ERR_NO_RESOURCE;
    if (!request->is_buffered && !request->super.is_synchronous) {
        status = send_inline(request->address, request->count, request->datatype, rank, tag, comm,
                             FERRY_SEND_MAY_WAIT, &request->super);
    }
    int error = connect_to(comm, rank, status);
    if (error == OMPI_SUCCESS) {
        ferry_pml_activate(request);
        ferry_send_request_start(&request->super, status);
    }
    ferry_worker_unlock(worker);
    return error;
}
