/* The module's entries on a machine with a GPU. For a buffer in device memory they pass the usual
 * ones a device datatype (ompi/datatype/datatype.h), so that those never have to ask. */
#include "ompi/pml/pml.h"

#include "ompi/datatype/datatype.h"

/* A call's buffer, as the usual entry gets it. */
typedef struct view {
    size_t count;
    ompi_datatype_t *datatype;
    int error;
} view_t;

static mca_pml_base_module_t usual;

static view_t open_view(const void *address, size_t count, ompi_datatype_t *datatype)
{
    const ferry_gpu_t *device = ferry_host_device_of(address, count, datatype);
    if (device == NULL) {
        return (view_t){count, datatype, OMPI_SUCCESS};
    }
    if (ferry_device_is_refused(device)) {
        return (view_t){.error = MPI_ERR_BUFFER};
    }
    ompi_datatype_t *whole = ferry_device_datatype_new(device, address, count, datatype);
    if (whole == NULL) {
        ferry_log_out_of_memory("the blocks of a GPU buffer");
        return (view_t){.error = MPI_ERR_NO_MEM};
    }
    return (view_t){1, whole, OMPI_SUCCESS};
}

static int close_view(view_t *view, int result)
{
    if (ferry_is_device_datatype(view->datatype)) {
        OBJ_RELEASE(view->datatype);
    }
    return result;
}

static int blocking_send(const void *address, size_t count, ompi_datatype_t *datatype, int rank,
                         int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm)
{
    view_t view = open_view(address, count, datatype);
    return view.error != OMPI_SUCCESS
               ? view.error
               : close_view(&view, usual.pml_send(address, view.count, view.datatype, rank, tag,
                                                  mode, comm));
}

static int isend(const void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                 mca_pml_base_send_mode_t mode, ompi_communicator_t *comm, ompi_request_t **handle)
{
    view_t view = open_view(address, count, datatype);
    return view.error != OMPI_SUCCESS
               ? ferry_pml_not_started(view.error, tag, comm)
               : close_view(&view, usual.pml_isend(address, view.count, view.datatype, rank, tag,
                                                   mode, comm, handle));
}

static int isend_init(const void *address, size_t count, ompi_datatype_t *datatype, int rank,
                      int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                      ompi_request_t **handle)
{
    view_t view = open_view(address, count, datatype);
    return view.error != OMPI_SUCCESS
               ? view.error
               : close_view(&view, usual.pml_isend_init(address, view.count, view.datatype, rank,
                                                        tag, mode, comm, handle));
}

static int blocking_recv(void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                         ompi_communicator_t *comm, ompi_status_public_t *status)
{
    view_t view = open_view(address, count, datatype);
    return view.error != OMPI_SUCCESS
               ? view.error
               : close_view(&view, usual.pml_recv(address, view.count, view.datatype, rank, tag,
                                                  comm, status));
}

static int irecv(void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                 ompi_communicator_t *comm, ompi_request_t **handle)
{
    view_t view = open_view(address, count, datatype);
    return view.error != OMPI_SUCCESS
               ? ferry_pml_not_started(view.error, tag, comm)
               : close_view(&view, usual.pml_irecv(address, view.count, view.datatype, rank, tag,
                                                   comm, handle));
}

static int irecv_init(void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                      ompi_communicator_t *comm, ompi_request_t **handle)
{
    view_t view = open_view(address, count, datatype);
    return view.error != OMPI_SUCCESS
               ? view.error
               : close_view(&view, usual.pml_irecv_init(address, view.count, view.datatype, rank,
                                                        tag, comm, handle));
}

static int mrecv(void *address, size_t count, ompi_datatype_t *datatype, ompi_message_t **message,
                 ompi_status_public_t *status)
{
    view_t view = open_view(address, count, datatype);
    return view.error != OMPI_SUCCESS
               ? view.error
               : close_view(&view,
                            usual.pml_mrecv(address, view.count, view.datatype, message, status));
}

static int imrecv(void *address, size_t count, ompi_datatype_t *datatype, ompi_message_t **message,
                  ompi_request_t **handle)
{
    view_t view = open_view(address, count, datatype);
    return view.error != OMPI_SUCCESS
               ? view.error
               : close_view(&view,
                            usual.pml_imrecv(address, view.count, view.datatype, message, handle));
}

void ferry_pml_watch_devices(mca_pml_base_module_t *module)
{
    if (!ferry_devices_present(&ferry_ompi_worker)) {
        return;
    }
    usual = *module;
    module->pml_send = blocking_send;
    module->pml_isend = isend;
    module->pml_isend_init = isend_init;
    module->pml_recv = blocking_recv;
    module->pml_irecv = irecv;
    module->pml_irecv_init = irecv_init;
    module->pml_mrecv = mrecv;
    module->pml_imrecv = imrecv;
}
