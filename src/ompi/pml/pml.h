/* The entry points of pml/ferry, by the file that holds them. */
#ifndef FERRY_OMPI_PML_PML_H
#define FERRY_OMPI_PML_PML_H

#include <ompi_config.h>

#include <ompi/mca/coll/base/coll_tags.h>
#include <ompi/mca/pml/pml.h>
#include <ompi/message/message.h>

#include "link/say.h"
#include "p2p/request.h"

/* pml_component.c */
extern OMPI_DECLSPEC mca_pml_base_component_t mca_pml_ferry_component;

/* pml_module.c */
extern mca_pml_base_module_t ferry_pml_module;
/* Starts UCX. On failure, *failed_step names the call that failed. */
ucs_status_t ferry_pml_open(bool threaded, const ucp_config_t *config, const char **failed_step);
void ferry_pml_close(void);

/* pml_finalize.c */
void ferry_pml_shut_down(void);

/* pml_send.c */
int ferry_pml_send(const void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                   mca_pml_base_send_mode_t mode, ompi_communicator_t *comm);
int ferry_pml_isend(const void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                    mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                    ompi_request_t **handle);
int ferry_pml_isend_init(const void *address, size_t count, ompi_datatype_t *datatype, int rank,
                         int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                         ompi_request_t **handle);
int ferry_pml_restart_send(ferry_request_t *request);

/* pml_receive.c */
int ferry_pml_recv(void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                   ompi_communicator_t *comm, ompi_status_public_t *status);
int ferry_pml_irecv(void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                    ompi_communicator_t *comm, ompi_request_t **handle);
int ferry_pml_irecv_init(void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                         ompi_communicator_t *comm, ompi_request_t **handle);
int ferry_pml_mrecv(void *address, size_t count, ompi_datatype_t *datatype,
                    ompi_message_t **message, ompi_status_public_t *status);
int ferry_pml_imrecv(void *address, size_t count, ompi_datatype_t *datatype,
                     ompi_message_t **message, ompi_request_t **handle);
void ferry_pml_restart_receive(ferry_request_t *request);

/* pml_device.c. On a machine with a GPU, puts other entries in front of those that take a buffer.
 */
void ferry_pml_watch_devices(mca_pml_base_module_t *module);

/* pml_probe.c */
int ferry_pml_iprobe(int rank, int tag, ompi_communicator_t *comm, int *matched,
                     ompi_status_public_t *status);
int ferry_pml_probe(int rank, int tag, ompi_communicator_t *comm, ompi_status_public_t *status);
int ferry_pml_improbe(int rank, int tag, ompi_communicator_t *comm, int *matched,
                      ompi_message_t **message, ompi_status_public_t *status);
int ferry_pml_mprobe(int rank, int tag, ompi_communicator_t *comm, ompi_message_t **message,
                     ompi_status_public_t *status);

/* pml_request.c */
int ferry_pml_start(size_t count, ompi_request_t **handles);
int ferry_pml_request_free(ompi_request_t **handle);
/* From `first` on, frees the requests that have succeeded and need no more than their memory back.
 * Returns the index of the first other one. */
size_t ferry_pml_free_plain(size_t first, size_t count, ompi_request_t **handles);
/* Returns the error of a send or receive that could not start, unless the host would lose it. */
int ferry_pml_not_started(int error, int tag, const ompi_communicator_t *comm);

/* pml_wait.c */
void ferry_pml_take_over_waits(void);
void ferry_pml_hand_back_waits(void);
/* Waits for a blocking call's own request, frees it and returns its error. */
int ferry_pml_conclude(ferry_request_t *request, const char *call, ompi_status_public_t *status);

/* NOLINTNEXTLINE(misc-redundant-expression): being the same is the point */
_Static_assert(FERRY_ANY_SOURCE == MPI_ANY_SOURCE && FERRY_ANY_TAG == MPI_ANY_TAG,
               "the matcher takes the host's wildcards as they are");

static inline ferry_comm_t *ferry_pml_comm(const ompi_communicator_t *comm)
{
    return (ferry_comm_t *)comm->c_pml_comm;
}

static inline bool ferry_pml_owns(const ompi_request_t *request)
{
    return request->req_free == ferry_pml_request_free;
}

/* The host's progress loop starts the next round of a nonblocking collective. Under the lock. */
static inline void ferry_pml_notice_tag(int tag)
{
    if (FERRY_UNLIKELY(tag <= MCA_COLL_BASE_TAG_NONBLOCKING_BASE)) {
        ferry_link_expect_host();
    }
}

static inline void ferry_pml_activate(ferry_request_t *request)
{
    ompi_request_t *base = &request->host.base;
    base->req_complete = REQUEST_PENDING;
    base->req_state = OMPI_REQUEST_ACTIVE;
    base->req_status = (ompi_status_public_t){.MPI_SOURCE = MPI_ANY_SOURCE, .MPI_TAG = MPI_ANY_TAG};
}

/* An inactive request, or NULL when out of memory. Under the lock. */
static FERRY_ALWAYS_INLINE ferry_request_t *ferry_pml_request_new(const void *address, size_t count,
                                                                  ompi_datatype_t *datatype,
                                                                  int rank, int tag,
                                                                  ompi_communicator_t *comm)
{
    ferry_request_t *request = ferry_pool_get(&ferry_p2p.requests);
    if (FERRY_UNLIKELY(request == NULL)) {
        ferry_say_out_of_memory("a request");
        return NULL;
    }
    request->host.base.req_persistent = false;
    request->host.base.req_complete_cb = NULL;
    OBJ_RETAIN(comm);
    OMPI_DATATYPE_RETAIN(datatype);
    request->host.base.req_mpi_object.comm = comm;
    request->host.datatype = datatype;
    request->host.address = (void *)address;
    request->host.count = count;
    request->comm = ferry_pml_comm(comm);
    request->posted.pattern = (ferry_pattern_t){rank, tag};
    request->orphaned = false;
    request->is_send = false;
    return request;
}

static inline int ferry_pml_make_persistent(ferry_request_t *request, ompi_request_t **handle)
{
    if (request == NULL) {
        return MPI_ERR_NO_MEM;
    }
    OMPI_REQUEST_INIT(&request->host.base, true);
    request->host.base.req_status = ompi_status_empty;
    *handle = &request->host.base;
    return OMPI_SUCCESS;
}

static inline void ferry_pml_describe(ferry_request_t *request, ferry_direction_t direction)
{
    ferry_host_describe(&request->buffer, &request->packer, request->host.address,
                        request->host.count, request->host.datatype, direction);
}

#endif
