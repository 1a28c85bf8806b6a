#include "ompi/osc/request.h"
#include "ompi/common/worker.h"

static ferry_pool_t requests;

static void recycle(ferry_osc_request_t *request)
{
    OMPI_REQUEST_FINI(&request->base);
    ferry_pool_put(&requests, request);
}

/* No part of the host gives such a request a callback. */
static void complete(ferry_osc_request_t *request)
{
    request->is_complete = true;
    if (request->is_freed) {
        recycle(request);
    } else {
        request->base.req_status.MPI_ERROR = request->error;
        ferry_host_signal(&request->base);
    }
}

static void complete_deferred(ferry_deferred_t *deferred)
{
    ferry_osc_request_complete(ucs_container_of(deferred, ferry_osc_request_t, deferred));
}

static void on_complete(ferry_rma_callback_t *callback, int error)
{
    ferry_osc_request_t *request = ucs_container_of(callback, ferry_osc_request_t, callback);
    request->error = error;
    if (FERRY_UNLIKELY(ferry_worker_must_defer(&ferry_ompi_worker))) {
        ferry_worker_defer(&ferry_ompi_worker, &request->deferred, complete_deferred);
    } else {
        complete(request);
    }
}

int ferry_osc_request_free(ompi_request_t **handle)
{
    ferry_osc_request_t *request = (ferry_osc_request_t *)*handle;
    *handle = MPI_REQUEST_NULL;
    ferry_worker_lock(&ferry_ompi_worker);
    request->is_freed = true;
    if (request->is_complete) {
        recycle(request);
    }
    ferry_worker_unlock(&ferry_ompi_worker);
    return OMPI_SUCCESS;
}

static void construct(void *object)
{
    ferry_osc_request_t *request = object;
    OBJ_CONSTRUCT(&request->base, ompi_request_t);
    request->base.req_type = OMPI_REQUEST_WIN;
    request->base.req_free = ferry_osc_request_free;
    request->callback.call = on_complete;
}

static void destruct(void *object)
{
    ferry_osc_request_t *request = object;
    request->base.req_state = OMPI_REQUEST_INVALID;
    request->base.req_f_to_c_index = MPI_UNDEFINED;
    OBJ_DESTRUCT(&request->base);
}

void ferry_osc_requests_init(void)
{
    ferry_pool_init(&requests, &ferry_ompi_worker.pools, sizeof(ferry_osc_request_t), construct,
                    destruct);
}

void ferry_osc_requests_cleanup(ferry_rma_t *rma)
{
    if (ucs_list_is_empty(&rma->referenced)) {
        ferry_pool_cleanup(&requests);
    } else {
        ferry_pool_abandon(&requests);
    }
}

ferry_osc_request_t *ferry_osc_request_new(struct ompi_win_t *win)
{
    ferry_worker_lock(&ferry_ompi_worker);
    ferry_osc_request_t *request = ferry_require_memory(ferry_pool_get(&requests), "a request");
    ferry_worker_unlock(&ferry_ompi_worker);
    OMPI_REQUEST_INIT(&request->base, false);
    request->base.req_state = OMPI_REQUEST_ACTIVE;
    request->base.req_status = ompi_status_empty;
    request->base.req_mpi_object.win = win;
    request->error = MPI_SUCCESS;
    request->is_complete = false;
    request->is_freed = false;
    return request;
}

void ferry_osc_request_complete(ferry_osc_request_t *request)
{
    ferry_worker_lock(&ferry_ompi_worker);
    complete(request);
    ferry_worker_unlock(&ferry_ompi_worker);
}
