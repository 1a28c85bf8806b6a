/* What differs between Open MPI 4.1 and 5.0. ompi_4_1.c and ompi_5_0.c each define the functions.
 */
#ifndef FERRY_OMPI_COMPAT_COMPAT_H
#define FERRY_OMPI_COMPAT_COMPAT_H

#include <ompi_config.h>

#include <ompi/communicator/communicator.h>
#include <ompi/mca/pml/pml.h>

#define FERRY_OMPI_5 (OMPI_MAJOR_VERSION == 5)

#if FERRY_OMPI_5
#include <ompi/runtime/ompi_rte.h>
#include <ompi/runtime/params.h>
#include <opal/mca/pmix/pmix-internal.h>

#define FERRY_PML_VERSION MCA_PML_BASE_VERSION_2_1_0
/* The fields of mca_pml_base_module_t that only this version has. */
#define FERRY_PML_MODULE_EXTRAS(get_transports)                                                    \
    .pml_flags = MCA_PML_BASE_FLAG_SUPPORTS_EXT_CID, .pml_get_transports = (get_transports)
#else
#include <ompi/mca/rte/rte.h>
#include <opal/mca/pmix/pmix.h>

#define FERRY_PML_VERSION MCA_PML_BASE_VERSION_2_0_0
#define FERRY_PML_MODULE_EXTRAS(get_transports) .pml_ft_event = ferry_compat_ft_event
int ferry_compat_ft_event(int state);

/* No header declares it. */
extern bool ompi_mpi_yield_when_idle;
#endif

#include "pt2pt/comm.h"

/* With `local`, for the processes of this node; without, for all others. */
bool ferry_modex_send(bool local, const char *key, void *data, size_t size);
/* Both are to be freed, and NULL if the run-time does not know. */
void *ferry_modex_recv(ferry_name_t name, const char *key, size_t *size);
char *ferry_modex_hostname(ferry_name_t name);
/* Commits what was sent, and fences the job. It makes no progress. */
void ferry_modex_exchange(bool collect_data);
/* Keeps that job's entries within reach until ferry_compat_close. Under the lock. */
void ferry_modex_retain_job(uint32_t id);

/* The host's blocking fence, with progress. */
#if FERRY_OMPI_5
pmix_status_t ferry_fence(const pmix_proc_t *procs, size_t count, const pmix_info_t *info,
                          size_t info_count);
#else
int ferry_fence(opal_list_t *procs, int collect_data);
#endif
/* The same, of every rank of this job. */
void ferry_fence_job(void);

/* From pml_enable until the PML closes. Only sessions bring the two events about:
 * `on_instance_finalize` is the first step of the call that shuts the PML down, and
 * `on_world_finalized` follows an MPI_Finalize that the PML outlasts. */
void ferry_compat_open(void (*on_instance_finalize)(void), void (*on_world_finalized)(void));
void ferry_compat_close(void);

/* Whether a session has asked for MPI_THREAD_MULTIPLE. The host tells no component. */
static inline bool ferry_compat_session_has_threads(void)
{
    return FERRY_OMPI_5 && opal_using_threads();
}

bool ferry_compat_ft_enabled(void);
ferry_comm_id_t ferry_compat_comm_id(const ompi_communicator_t *comm);

#endif
