/* Completing one of the host's requests. Both components use it. */
#ifndef FERRY_OMPI_COMMON_COMPLETION_H
#define FERRY_OMPI_COMMON_COMPLETION_H

#include <ompi_config.h>

#include <ompi/request/request.h>

#include "ompi/common/worker.h"
#include "ompi/compat/status.h"

/* A request with a callback must be completed outside the lock, by ompi_request_complete: the
 * callback may call into ferry. */
static inline bool ferry_host_has_callback(const ompi_request_t *request)
{
    return request->req_complete_cb != NULL;
}

/* Completes a request that has no callback. Another thread may free it at once. */
static inline void ferry_host_signal(ompi_request_t *request)
{
    int error = request->req_status.MPI_ERROR;
    void *waiter;
    if (FERRY_UNLIKELY(ferry_ompi_worker.threaded)) {
        waiter = __atomic_exchange_n((void **)&request->req_complete, REQUEST_COMPLETED,
                                     __ATOMIC_ACQ_REL);
    } else {
        waiter = (void *)request->req_complete;
        request->req_complete = REQUEST_COMPLETED;
    }
    if (waiter != REQUEST_PENDING) {
        wait_sync_update(waiter, 1, error);
    }
}

/* No callback and no other thread waits for this pending request, so a store completes it. */
static inline bool ferry_host_is_unwatched(const ompi_request_t *request)
{
    return !ferry_worker_is_shared(&ferry_ompi_worker) && !ferry_host_has_callback(request) &&
           request->req_complete == REQUEST_PENDING;
}

static inline bool ferry_host_is_complete(const ompi_request_t *request)
{
    return __atomic_load_n((void *const *)&request->req_complete, __ATOMIC_ACQUIRE) ==
           REQUEST_COMPLETED;
}

/* A program that has only sessions has no MPI_COMM_WORLD, whose handler is then NULL. */
static inline bool ferry_host_is_fatal(MPI_Errhandler handler)
{
#ifdef MPI_ERRORS_ABORT
    if (handler == MPI_ERRORS_ABORT) {
        return true;
    }
#endif
    return handler == NULL || handler == MPI_ERRORS_ARE_FATAL;
}

static inline int ferry_host_error(ucs_status_t status)
{
    switch (status) {
    case UCS_OK:
        return MPI_SUCCESS;
    case UCS_ERR_MESSAGE_TRUNCATED:
        return MPI_ERR_TRUNCATE;
    case UCS_ERR_NO_MEMORY:
        return MPI_ERR_NO_MEM;
    default:
        return MPI_ERR_OTHER;
    }
}

#endif
