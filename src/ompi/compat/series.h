/* What differs for the PML between the series of Open MPI. series_4_1.c and series_5_0.c each
 * define these functions. */
#ifndef FERRY_OMPI_COMPAT_SERIES_H
#define FERRY_OMPI_COMPAT_SERIES_H

#include <ompi_config.h>

#include <ompi/mca/pml/pml.h>

#define FERRY_OMPI_5 (OMPI_MAJOR_VERSION == 5)

#if FERRY_OMPI_5
#include <ompi/runtime/ompi_rte.h>
#include <ompi/runtime/params.h>
#include <opal/mca/pmix/pmix-internal.h>

#define FERRY_PML_VERSION MCA_PML_BASE_VERSION_2_1_0
#else
#include <ompi/mca/rte/rte.h>
#include <opal/mca/pmix/pmix.h>

#define FERRY_PML_VERSION MCA_PML_BASE_VERSION_2_0_0

/* No header declares it. */
extern bool ompi_mpi_yield_when_idle;
#endif

#include "p2p/comm.h"

/* The run-time. */

/* For the processes of this node, or else for all others. */
bool ferry_series_publish(bool for_neighbours, const char *key, void *data, size_t size);
/* Both are to be freed, and NULL if the run-time does not know. */
void *ferry_series_fetch(ferry_name_t name, const char *key, size_t *size);
char *ferry_series_hostname(ferry_name_t name);
/* Hands over what was published, and fences the job. It makes no progress. */
void ferry_series_exchange(bool collect_data);
/* Takes part in the fences that the host has yet to make at its start, after pml_enable. */
void ferry_series_pass_init_fences(void);
/* Of every rank of this job, with progress. */
void ferry_series_fence_job(void);

/* The PML's life. */

/* Fills in the entries that only this series has. */
void ferry_series_complete_module(mca_pml_base_module_t *module);
/* When ferry has won. MPI_Comm_disconnect blocks in a fence that makes no progress, while the other
 * side may still wait for a buffered or freed send, so ferry stands in for such calls. */
void ferry_series_take_over(void);
void ferry_series_hand_back(void);
/* Whether threads may now be in MPI at once, although the PML was not told so at its start. */
bool ferry_series_has_threads(void);
/* Under the lock. */
ferry_comm_id_t ferry_series_add_comm(const ompi_communicator_t *comm);

bool ferry_series_wants_fault_tolerance(void);

/* Starts to use the link's lock once a session has brought threads. */
static inline void ferry_series_notice_threads(void)
{
    if (!ferry_link.threaded && ferry_series_has_threads()) {
        ferry_link.threaded = true;
    }
}

#endif
