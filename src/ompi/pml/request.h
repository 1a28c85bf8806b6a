/* The host's side of a point-to-point request: all that src/p2p knows of Open MPI. */
#ifndef FERRY_OMPI_PML_REQUEST_H
#define FERRY_OMPI_PML_REQUEST_H

#include "ompi/common/completion.h"
#include "ompi/common/process.h"
#include "ompi/datatype/datatype.h"

typedef ompi_communicator_t ferry_host_comm_t;

typedef struct ferry_host_request {
    ompi_request_t base;
    ferry_host_datatype_t *datatype; /* retained, like the communicator */
    void *address;
    size_t count;
    void *bsend_copy; /* in the user's attached buffer */
} ferry_host_request_t;

void ferry_host_request_construct(void *object);
void ferry_host_request_destruct(void *object);
/* Finishes a request that has a callback, or that its owner has already freed. */
void ferry_host_request_finish_later(ferry_deferred_t *deferred);
/* Ends the job if the host would lose the error. */
void ferry_host_set_error(ferry_host_request_t *host, ucs_status_t status);

static inline void ferry_host_set_envelope(ferry_host_request_t *request, int source, int tag,
                                           size_t bytes)
{
    request->base.req_status.MPI_SOURCE = source;
    request->base.req_status.MPI_TAG = tag;
    request->base.req_status._ucount = bytes;
}

/* Only then does the host give its id to another. */
static inline bool ferry_host_comm_is_freed(const ferry_host_comm_t *comm)
{
    return ((const opal_object_t *)comm)->obj_reference_count == 0;
}

static inline bool ferry_host_is_persistent(const ferry_host_request_t *request)
{
    return request->base.req_persistent;
}

static inline void ferry_host_set_cancelled(ferry_host_request_t *request)
{
    request->base.req_status._cancelled = 1;
}

#endif
