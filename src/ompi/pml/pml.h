/* The entry points of pml/ferry, by the file that holds them. */
#ifndef FERRY_OMPI_PML_PML_H
#define FERRY_OMPI_PML_PML_H

#include <ompi_config.h>

#include <ompi/mca/coll/base/coll_tags.h>
#include <ompi/mca/pml/pml.h>
#include <ompi/message/message.h>

#include "ompi/pml/request.h"
#include "transport/ucp/ucp.h"

/* component.c */
extern OMPI_DECLSPEC mca_pml_base_component_t mca_pml_ferry_component;

/* module.c */
extern mca_pml_base_module_t ferry_pml_module;
/* Starts UCX. On failure, *failed_step names the call that failed. */
ucs_status_t ferry_pml_open(bool threaded, const ucp_config_t *config, const char **failed_step);
void ferry_pml_close(void);

/* finalize.c */
void ferry_pml_shut_down(void);

/* send.c */
int ferry_pml_send(const void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                   mca_pml_base_send_mode_t mode, ompi_communicator_t *comm);
int ferry_pml_isend(const void *address, size_t count, ompi_datatype_t *datatype, int rank, int tag,
                    mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                    ompi_request_t **handle);
int ferry_pml_isend_init(const void *address, size_t count, ompi_datatype_t *datatype, int rank,
                         int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                         ompi_request_t **handle);
int ferry_pml_restart_send(ferry_pml_request_t *request);

/* receive.c */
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
void ferry_pml_restart_receive(ferry_pml_request_t *request);

/* device.c. On a machine with a GPU, puts other entries in front of those that take a buffer.
 */
void ferry_pml_watch_devices(mca_pml_base_module_t *module);

/* probe.c */
int ferry_pml_iprobe(int rank, int tag, ompi_communicator_t *comm, int *matched,
                     ompi_status_public_t *status);
int ferry_pml_probe(int rank, int tag, ompi_communicator_t *comm, ompi_status_public_t *status);
int ferry_pml_improbe(int rank, int tag, ompi_communicator_t *comm, int *matched,
                      ompi_message_t **message, ompi_status_public_t *status);
int ferry_pml_mprobe(int rank, int tag, ompi_communicator_t *comm, ompi_message_t **message,
                     ompi_status_public_t *status);

/* wait.c */
void ferry_pml_take_over_waits(void);
void ferry_pml_hand_back_waits(void);
/* Waits for a blocking call's own request, frees it and returns its error. */
int ferry_pml_wait_and_free(ompi_request_t *handle, const char *call, ompi_status_public_t *status);

/* NOLINTNEXTLINE(misc-redundant-expression): being the same is the point */
_Static_assert(FERRY_ANY_SOURCE == MPI_ANY_SOURCE && FERRY_ANY_TAG == MPI_ANY_TAG,
               "the matcher takes the host's wildcards as they are");

/* The host's progress loop starts the next round of a nonblocking collective. Under the lock. */
static inline void ferry_pml_notice_tag(int tag)
{
    if (FERRY_UNLIKELY(tag <= MCA_COLL_BASE_TAG_NONBLOCKING_BASE)) {
        ferry_worker_expect_host(&ferry_ompi_worker);
    }
}

#endif
