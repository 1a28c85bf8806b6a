#include "ompi/pml/pml.h"

#include "p2p/receive.h"
#include "p2p/receive_at_once.h"

static FERRY_ALWAYS_INLINE void start(ferry_request_t *request)
{
    ferry_pml_activate(request);
    ferry_pml_describe(request, FERRY_TO_UNPACK);
    ferry_receive_start(request);
}

static FERRY_ALWAYS_INLINE ferry_request_t *post(void *address, size_t count,
                                                 ompi_datatype_t *datatype, int rank, int tag,
                                                 ompi_communicator_t *comm)
{
    ferry_enter();
    ferry_pml_notice_tag(tag);
    ferry_request_t *request = ferry_pml_request_new(address, count, datatype, rank, tag, comm);
    if (FERRY_LIKELY(request != NULL)) {
        start(request);
    }
    ferry_leave();
    return request;
}

int ferry_pml_irecv(void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                    ompi_communicator_t *comm, ompi_request_t **handle)
{
    ferry_request_t *request = post(address, count, datatype, rank, tag, comm);
    if (FERRY_UNLIKELY(request == NULL)) {
        return ferry_pml_not_started(MPI_ERR_NO_MEM, tag, comm);
    }
    *handle = &request->host.base;
    return OMPI_SUCCESS;
}

static FERRY_NOINLINE int receive_by_request(void *address, size_t count, ompi_datatype_t *datatype,
                                             int rank, int tag, ompi_communicator_t *comm,
                                             ompi_status_public_t *status)
{
    ferry_request_t *request = post(address, count, datatype, rank, tag, comm);
    return FERRY_UNLIKELY(request == NULL) ? MPI_ERR_NO_MEM
                                           : ferry_pml_conclude(request, "MPI_Recv", status);
}

int ferry_pml_recv(void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                   ompi_communicator_t *comm, ompi_status_public_t *status)
{
    ferry_waiter_t waiter = {ferry_pml_comm(comm),
                             {rank, tag},
                             ferry_host_first_byte(address, datatype),
                             ferry_host_packed_size(count, datatype)};
    if (!ferry_host_is_contiguous(count, datatype) || !ferry_receive_at_once(&waiter)) {
        return receive_by_request(address, count, datatype, rank, tag, comm, status);
    }
    /* A request that has a callback may have completed meanwhile. */
    ferry_leave();
    if (status != MPI_STATUS_IGNORE) {
        status->MPI_SOURCE = waiter.pattern.source;
        status->MPI_TAG = waiter.pattern.tag;
        status->_ucount = waiter.size;
        status->_cancelled = 0;
    }
    return OMPI_SUCCESS;
}

int ferry_pml_irecv_init(void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                         ompi_communicator_t *comm, ompi_request_t **handle)
{
    ferry_enter();
    int error = ferry_pml_make_persistent(
        ferry_pml_request_new(address, count, datatype, rank, tag, comm), handle);
    ferry_leave();
    return error;
}

void ferry_pml_restart_receive(ferry_request_t *request)
{
    ferry_enter();
    start(request);
    ferry_leave();
}

int ferry_pml_imrecv(void *address, size_t count, ompi_datatype_t *datatype,
                     ompi_message_t **message, ompi_request_t **handle)
{
    ompi_communicator_t *comm = (*message)->comm;
    ferry_message_t *probed = (*message)->req_ptr;
    ferry_enter();
    ferry_request_t *request = ferry_pml_request_new(
        address, count, datatype, probed->entry.envelope.source, probed->entry.envelope.tag, comm);
    if (request != NULL) {
        ferry_pml_activate(request);
        ferry_pml_describe(request, FERRY_TO_UNPACK);
        ferry_receive_message(request, probed);
    }
    ferry_leave();
    if (request == NULL) {
        return MPI_ERR_NO_MEM;
    }
    /* The probe's reference. The request has its own. */
    OBJ_RELEASE(comm);
    ompi_message_return(*message);
    *message = MPI_MESSAGE_NULL;
    *handle = &request->host.base;
    return OMPI_SUCCESS;
}

int ferry_pml_mrecv(void *address, size_t count, ompi_datatype_t *datatype,
                    ompi_message_t **message, ompi_status_public_t *status)
{
    ompi_request_t *request;
    int error = ferry_pml_imrecv(address, count, datatype, message, &request);
    return error != OMPI_SUCCESS
               ? error
               : ferry_pml_conclude((ferry_request_t *)request, "MPI_Mrecv", status);
}
