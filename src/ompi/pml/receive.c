/* MPI_Recv and its kin. */
#include "ompi/pml/pml.h"

#include "core/helper.h"
#include "ompi/common/progress.h"
#include "pt2pt/receive.h"

static ferry_worker_t *const worker = &ferry_ompi_worker;

/* A smaller message is sent whole, and copied in no time. */
#define MIN_OVERLAPPED_SIZE 4096

static FERRY_ALWAYS_INLINE void expect_overlap(const ferry_pml_request_t *request)
{
    if (FERRY_UNLIKELY(request->super.buffer.size > MIN_OVERLAPPED_SIZE)) {
        ferry_helper_expect(worker);
    }
}

static FERRY_ALWAYS_INLINE ferry_pml_request_t *post(void *address, size_t count,
                                                     ompi_datatype_t *datatype, int rank, int tag,
                                                     ompi_communicator_t *comm, bool blocks)
{
    ferry_worker_lock(worker);
    FERRY_NOTE_CALLER(worker);
    ferry_worker_note_tag(worker, tag);
    ferry_pml_notice_tag(tag);
    ferry_pml_request_t *request = ferry_pml_request_new(address, count, datatype, rank, tag, comm);
    if (FERRY_LIKELY(request != NULL)) {
        ferry_pml_activate(request);
        if (!blocks) {
            expect_overlap(request);
        }
        ferry_recv_request_start(&request->super);
        if (blocks) {
            ferry_recv_request_spin(&request->super);
        }
    }
    /* Where the helper thread takes in every message, a loop of receives would never poll. */
    bool polls_host = blocks && FERRY_UNLIKELY(worker->host_polls_due > 0);
    ferry_worker_unlock(worker);
    if (polls_host) {
        ferry_host_wait_turn(false);
    }
    return request;
}

int ferry_pml_irecv(void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                    ompi_communicator_t *comm, ompi_request_t **handle)
{
    ferry_pml_request_t *request = post(address, count, datatype, rank, tag, comm, false);
    if (FERRY_UNLIKELY(request == NULL)) {
        return ferry_pml_not_started(MPI_ERR_NO_MEM, tag, comm);
    }
    *handle = &request->ompi;
    return OMPI_SUCCESS;
}

int ferry_pml_recv(void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                   ompi_communicator_t *comm, ompi_status_public_t *status)
{
    ferry_pml_request_t *request = post(address, count, datatype, rank, tag, comm, true);
    if (FERRY_UNLIKELY(request == NULL)) {
        return MPI_ERR_NO_MEM;
    }
    return ferry_pml_free_if_plain(&request->ompi, status)
               ? OMPI_SUCCESS
               : ferry_pml_wait_and_free(&request->ompi, "MPI_Recv", status);
}

int ferry_pml_irecv_init(void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                         ompi_communicator_t *comm, ompi_request_t **handle)
{
    ferry_worker_lock(worker);
    int error = ferry_pml_make_persistent(
        ferry_pml_request_new(address, count, datatype, rank, tag, comm), handle);
    ferry_worker_unlock(worker);
    return error;
}

void ferry_pml_restart_receive(ferry_pml_request_t *request)
{
    ferry_worker_lock(worker);
    ferry_pml_activate(request);
    expect_overlap(request);
    ferry_recv_request_start(&request->super);
    ferry_worker_unlock(worker);
}

int ferry_pml_imrecv(void *address, size_t count, ompi_datatype_t *datatype,
                     ompi_message_t **message, ompi_request_t **handle)
{
    ompi_communicator_t *comm = (*message)->comm;
    ferry_message_t *probed = (*message)->req_ptr;
    ferry_worker_lock(worker);
    ferry_pml_request_t *request = ferry_pml_request_new(
        address, count, datatype, probed->entry.envelope.source, probed->entry.envelope.tag, comm);
    if (request != NULL) {
        ferry_pml_activate(request);
        expect_overlap(request);
        ferry_recv_request_match(&request->super, probed);
    }
    ferry_worker_unlock(worker);
    if (request == NULL) {
        return MPI_ERR_NO_MEM;
    }
    /* The probe's reference. The request has its own. */
    OBJ_RELEASE(comm);
    ompi_message_return(*message);
    *message = MPI_MESSAGE_NULL;
    *handle = &request->ompi;
    return OMPI_SUCCESS;
}

int ferry_pml_mrecv(void *address, size_t count, ompi_datatype_t *datatype,
                    ompi_message_t **message, ompi_status_public_t *status)
{
    ompi_request_t *request;
    FERRY_NOTE_CALLER(worker);
    int error = ferry_pml_imrecv(address, count, datatype, message, &request);
    return error != OMPI_SUCCESS ? error : ferry_pml_wait_and_free(request, "MPI_Mrecv", status);
}
