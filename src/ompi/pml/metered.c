/* The entries of pml/ferry, and MPI_Wait and its kin, while a summary is wanted. */
#include "ompi/pml/summary.h"

#include "ompi/common/metered.h"

typedef ompi_status_public_t status_t;

static mca_pml_base_module_t usual;
static ompi_request_fns_t waits;

/* clang-format off */
FERRY_METERED(usual, pml_send, FERRY_METER_SEND, FERRY_IS_LARGE(count),
              (const void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
               mca_pml_base_send_mode_t mode, ompi_communicator_t *comm),
              (address, count, datatype, rank, tag, mode, comm))
FERRY_METERED(usual, pml_isend, FERRY_METER_ISEND, false,
              (const void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
               mca_pml_base_send_mode_t mode, ompi_communicator_t *comm, ompi_request_t **handle),
              (address, count, datatype, rank, tag, mode, comm, handle))
FERRY_METERED(usual, pml_recv, FERRY_METER_RECV, FERRY_IS_LARGE(count),
              (void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
               ompi_communicator_t *comm, status_t *status),
              (address, count, datatype, rank, tag, comm, status))
FERRY_METERED(usual, pml_irecv, FERRY_METER_IRECV, FERRY_IS_LARGE(count),
              (void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
               ompi_communicator_t *comm, ompi_request_t **handle),
              (address, count, datatype, rank, tag, comm, handle))
FERRY_METERED(usual, pml_mrecv, FERRY_METER_RECV, FERRY_IS_LARGE(count),
              (void *address, size_t count, ompi_datatype_t *datatype, ompi_message_t **message,
               status_t *status),
              (address, count, datatype, message, status))
FERRY_METERED(usual, pml_probe, FERRY_METER_PROBE, false,
              (int rank, int tag, ompi_communicator_t *comm, status_t *status),
              (rank, tag, comm, status))
FERRY_METERED(usual, pml_mprobe, FERRY_METER_PROBE, false,
              (int rank, int tag, ompi_communicator_t *comm, ompi_message_t **message,
               status_t *status),
              (rank, tag, comm, message, status))
FERRY_METERED(usual, pml_iprobe, FERRY_METER_TEST, false,
              (int rank, int tag, ompi_communicator_t *comm, int *matched, status_t *status),
              (rank, tag, comm, matched, status))
FERRY_METERED(usual, pml_improbe, FERRY_METER_TEST, false,
              (int rank, int tag, ompi_communicator_t *comm, int *matched,
               ompi_message_t **message, status_t *status),
              (rank, tag, comm, matched, message, status))

FERRY_METERED(waits, req_wait, FERRY_METER_WAIT, false,
              (ompi_request_t **handle, status_t *status), (handle, status))
FERRY_METERED(waits, req_wait_all, FERRY_METER_WAIT_MANY, false,
              (size_t count, ompi_request_t **handles, status_t *statuses),
              (count, handles, statuses))
FERRY_METERED(waits, req_wait_any, FERRY_METER_WAIT_MANY, false,
              (size_t count, ompi_request_t **handles, int *index, status_t *status),
              (count, handles, index, status))
FERRY_METERED(waits, req_wait_some, FERRY_METER_WAIT_MANY, false,
              (size_t count, ompi_request_t **handles, int *done, int *indices, status_t *statuses),
              (count, handles, done, indices, statuses))
FERRY_METERED(waits, req_test, FERRY_METER_TEST, false,
              (ompi_request_t **handle, int *done, status_t *status), (handle, done, status))
FERRY_METERED(waits, req_test_all, FERRY_METER_TEST, false,
              (size_t count, ompi_request_t **handles, int *done, status_t *statuses),
              (count, handles, done, statuses))
FERRY_METERED(waits, req_test_any, FERRY_METER_TEST, false,
              (size_t count, ompi_request_t **handles, int *index, int *done, status_t *status),
              (count, handles, index, done, status))
FERRY_METERED(waits, req_test_some, FERRY_METER_TEST, false,
              (size_t count, ompi_request_t **handles, int *done, int *indices, status_t *statuses),
              (count, handles, done, indices, statuses))
/* clang-format on */

/* The host calls this after ferry_pml_close too. */
static int pml_progress(void)
{
    if (!ferry_count_down(&ferry_ompi_profile.poll_countdown) &&
        ferry_ompi_profile.worker != NULL) {
        ferry_profile_poll(&ferry_ompi_profile);
    }
    return usual.pml_progress();
}

void ferry_pml_meter_module(mca_pml_base_module_t *module)
{
    usual = *module;
    module->pml_send = pml_send;
    module->pml_isend = pml_isend;
    module->pml_recv = pml_recv;
    module->pml_irecv = pml_irecv;
    module->pml_mrecv = pml_mrecv;
    module->pml_probe = pml_probe;
    module->pml_mprobe = pml_mprobe;
    module->pml_iprobe = pml_iprobe;
    module->pml_improbe = pml_improbe;
    module->pml_progress = pml_progress;
}

void ferry_pml_meter_waits(void)
{
    waits = ompi_request_functions;
    ompi_request_functions = (ompi_request_fns_t){.req_wait = req_wait,
                                                  .req_wait_all = req_wait_all,
                                                  .req_wait_any = req_wait_any,
                                                  .req_wait_some = req_wait_some,
                                                  .req_test = req_test,
                                                  .req_test_all = req_test_all,
                                                  .req_test_any = req_test_any,
                                                  .req_test_some = req_test_some};
}

void ferry_pml_unmeter_waits(void)
{
    if (ompi_request_functions.req_wait == req_wait) {
        ompi_request_functions = waits;
    }
}
