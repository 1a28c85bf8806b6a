#include "ompi/pml/pml.h"

#include <ompi/mca/pml/base/pml_base_bsend.h>

#include "p2p/send.h"

/* Ready mode is standard mode: there is nothing to gain from knowing that the receive is posted. */
static bool is_standard(mca_pml_base_send_mode_t mode)
{
    return mode != MCA_PML_BASE_SEND_SYNCHRONOUS && mode != MCA_PML_BASE_SEND_BUFFERED;
}

/* The partner, if the send may be able to do without a request. */
static FERRY_ALWAYS_INLINE ferry_partner_t *plain_partner(size_t count, ompi_datatype_t *datatype,
                                                          int rank, ferry_comm_t *comm)
{
    return FERRY_LIKELY(ferry_host_is_contiguous(count, datatype)) ? comm->partners[rank] : NULL;
}

static FERRY_ALWAYS_INLINE bool send_at_once(const void *address, size_t count,
                                             ompi_datatype_t *datatype, int rank, int tag,
                                             ferry_comm_t *comm)
{
    ferry_partner_t *partner = plain_partner(count, datatype, rank, comm);
    return FERRY_LIKELY(partner != NULL) &&
           ferry_send_at_once(comm, partner, rank, tag, ferry_host_first_byte(address, datatype),
                              ferry_host_packed_size(count, datatype));
}

static FERRY_ALWAYS_INLINE ferry_lent_t lend(const void *address, size_t count,
                                             ompi_datatype_t *datatype, int rank, int tag,
                                             ferry_comm_t *comm, unsigned flags)
{
    ferry_partner_t *partner = plain_partner(count, datatype, rank, comm);
    return FERRY_UNLIKELY(partner == NULL)
               ? FERRY_NOT_SENT
               : ferry_send_lend(comm, partner, rank, tag, ferry_host_first_byte(address, datatype),
                                 ferry_host_packed_size(count, datatype), flags);
}

static ferry_request_t *new_send(const void *address, size_t count, ompi_datatype_t *datatype,
                                 int rank, int tag, mca_pml_base_send_mode_t mode,
                                 ompi_communicator_t *comm, unsigned flags)
{
    ferry_request_t *request = ferry_pml_request_new(address, count, datatype, rank, tag, comm);
    if (request != NULL) {
        request->is_send = true;
        request->synchronous = mode == MCA_PML_BASE_SEND_SYNCHRONOUS;
        request->buffered = mode == MCA_PML_BASE_SEND_BUFFERED;
        request->send_flags = flags;
        request->partner = ferry_comm_partner(request->comm, rank);
    }
    return request;
}

static int connect_to(ompi_communicator_t *comm, int rank)
{
    return ferry_host_error(
        ferry_peer_connect(&ferry_comm_partner(ferry_pml_comm(comm), rank)->peer));
}

static void prepare(ferry_request_t *request)
{
    ferry_pml_activate(request);
    ferry_pml_describe(request, FERRY_TO_PACK);
    ferry_host_set_envelope(&request->host, request->comm->rank, request->posted.pattern.tag,
                            request->buffer.size);
}

static void start(ferry_request_t *request)
{
    prepare(request);
    ferry_send_start(request);
}

/* The copy is sent by a request that has no owner. */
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
    ferry_host_packer_t packer;
    ferry_host_describe(&buffer, &packer, address, count, datatype, FERRY_TO_PACK);
    ferry_buffer_pack(&buffer, 0, copy, size);
    ferry_buffer_release(&buffer);

    ferry_enter();
    int error = connect_to(comm, rank);
    if (error == OMPI_SUCCESS) {
        ferry_request_t *request =
            new_send(copy, size, MPI_BYTE, rank, tag, MCA_PML_BASE_SEND_STANDARD, comm, 0);
        if (request == NULL) {
            error = MPI_ERR_NO_MEM;
        } else {
            request->host.bsend_copy = copy;
            request->orphaned = true;
            start(request);
        }
    }
    ferry_leave();
    if (error != OMPI_SUCCESS && copy != NULL) {
        mca_pml_base_bsend_request_free(copy);
    }
    return error;
}

/* Entered under the lock, which it leaves. */
static FERRY_NOINLINE int send_by_request(const void *address, size_t count,
                                          ompi_datatype_t *datatype, int rank, int tag,
                                          mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                                          unsigned flags, ferry_lent_t lent,
                                          ompi_request_t **handle)
{
    if (mode == MCA_PML_BASE_SEND_BUFFERED) {
        ferry_leave();
        *handle = &ompi_request_empty;
        return send_buffered(address, count, datatype, rank, tag, comm);
    }
    int error = lent == FERRY_IN_FLIGHT ? OMPI_SUCCESS : connect_to(comm, rank);
    if (error == OMPI_SUCCESS) {
        ferry_request_t *request = new_send(address, count, datatype, rank, tag, mode, comm, flags);
        if (request == NULL) {
            error = MPI_ERR_NO_MEM;
        } else {
            *handle = &request->host.base;
            prepare(request);
            if (lent == FERRY_IN_FLIGHT) {
                ferry_send_adopt(request);
            } else if (ferry_send_start(request)) {
                *handle = &ompi_request_empty;
            }
        }
    }
    ferry_leave();
    return FERRY_LIKELY(error == OMPI_SUCCESS) ? error : ferry_pml_not_started(error, tag, comm);
}

/* Likewise. A send that is over at once gets the empty request. */
static FERRY_ALWAYS_INLINE int send_past_ring(const void *address, size_t count,
                                              ompi_datatype_t *datatype, int rank, int tag,
                                              mca_pml_base_send_mode_t mode,
                                              ompi_communicator_t *comm, unsigned flags,
                                              ompi_request_t **handle)
{
    /* Once the message is in flight there is no way back, so a request must be at hand. */
    ferry_lent_t lent = FERRY_LIKELY(is_standard(mode) && ferry_p2p.requests.free != NULL)
                            ? lend(address, count, datatype, rank, tag, ferry_pml_comm(comm), flags)
                            : FERRY_NOT_SENT;
    if (FERRY_UNLIKELY(lent != FERRY_GONE)) {
        return send_by_request(address, count, datatype, rank, tag, mode, comm, flags, lent,
                               handle);
    }
    ferry_leave();
    *handle = &ompi_request_empty;
    return OMPI_SUCCESS;
}

/* These two stand apart so that the ring's path saves no registers for them. */
static FERRY_NOINLINE int isend_past_ring(const void *address, size_t count,
                                          ompi_datatype_t *datatype, int rank, int tag,
                                          mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                                          ompi_request_t **handle)
{
    return send_past_ring(address, count, datatype, rank, tag, mode, comm, FERRY_SEND_MAY_WAIT,
                          handle);
}

static FERRY_NOINLINE int block_past_ring(const void *address, size_t count,
                                          ompi_datatype_t *datatype, int rank, int tag,
                                          mca_pml_base_send_mode_t mode, ompi_communicator_t *comm)
{
    ompi_request_t *request = &ompi_request_empty;
    int error = send_past_ring(address, count, datatype, rank, tag, mode, comm, 0, &request);
    if (FERRY_LIKELY(request == &ompi_request_empty)) {
        return error;
    }
    return ferry_pml_conclude((ferry_request_t *)request,
                              mode == MCA_PML_BASE_SEND_SYNCHRONOUS ? "MPI_Ssend" : "MPI_Send",
                              MPI_STATUS_IGNORE);
}

int ferry_pml_isend(const void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                    mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                    ompi_request_t **handle)
{
    ferry_enter();
    ferry_pml_notice_tag(tag);
    if (FERRY_LIKELY(is_standard(mode) &&
                     send_at_once(address, count, datatype, rank, tag, ferry_pml_comm(comm)))) {
        ferry_leave();
        *handle = &ompi_request_empty;
        return OMPI_SUCCESS;
    }
    return isend_past_ring(address, count, datatype, rank, tag, mode, comm, handle);
}

int ferry_pml_send(const void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                   mca_pml_base_send_mode_t mode, ompi_communicator_t *comm)
{
    ferry_enter();
    if (FERRY_LIKELY(is_standard(mode) &&
                     send_at_once(address, count, datatype, rank, tag, ferry_pml_comm(comm)))) {
        ferry_leave();
        return OMPI_SUCCESS;
    }
    return block_past_ring(address, count, datatype, rank, tag, mode, comm);
}

int ferry_pml_isend_init(const void *address, size_t count, ompi_datatype_t *datatype, int rank,
                         int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                         ompi_request_t **handle)
{
    ferry_enter();
    int error = ferry_pml_make_persistent(
        new_send(address, count, datatype, rank, tag, mode, comm, FERRY_SEND_MAY_WAIT), handle);
    ferry_leave();
    return error;
}

int ferry_pml_restart_send(ferry_request_t *request)
{
    const ferry_host_request_t *host = &request->host;
    ompi_communicator_t *comm = host->base.req_mpi_object.comm;
    int rank = request->posted.pattern.source;
    int tag = request->posted.pattern.tag;
    if (request->buffered) {
        int error = send_buffered(host->address, host->count, host->datatype, rank, tag, comm);
        if (error != OMPI_SUCCESS) {
            return error;
        }
    }

    ferry_enter();
    ferry_lent_t lent = request->buffered ? FERRY_GONE : FERRY_NOT_SENT;
    if (!request->buffered && !request->synchronous) {
        lent = send_at_once(host->address, host->count, host->datatype, rank, tag, request->comm)
                   ? FERRY_GONE
                   : lend(host->address, host->count, host->datatype, rank, tag, request->comm,
                          request->send_flags);
    }
    int error = OMPI_SUCCESS;
    if (lent == FERRY_GONE) {
        ferry_pml_activate(request);
        ferry_request_finish(request);
    } else if (lent == FERRY_IN_FLIGHT) {
        prepare(request);
        ferry_send_adopt(request);
    } else if ((error = connect_to(comm, rank)) == OMPI_SUCCESS) {
        start(request);
    }
    ferry_leave();
    return error;
}
