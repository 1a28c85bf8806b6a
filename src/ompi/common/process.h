/* From the host's processes to a worker's names. Both components use it. */
#ifndef FERRY_OMPI_COMMON_PROCESS_H
#define FERRY_OMPI_COMMON_PROCESS_H

#include <ompi_config.h>

#include <ompi/communicator/communicator.h>
#include <ompi/group/group.h>

#include "core/host.h"

static inline ferry_name_t ferry_host_name(opal_process_name_t name)
{
    return (ferry_name_t){name.jobid, name.vpid};
}

static inline opal_process_name_t ferry_host_process_name(ferry_name_t name)
{
    return (opal_process_name_t){.jobid = name.job, .vpid = name.rank};
}

/* Unlike the host's lookup, this makes no object for a process that the host has not met. */
static inline ferry_name_t ferry_host_name_in_group(ompi_group_t *group, int rank)
{
    ompi_proc_t *process = ompi_group_get_proc_ptr_raw(group, rank);
    return ferry_host_name(ompi_proc_is_sentinel(process)
                               ? ompi_proc_sentinel_to_name((uintptr_t)process)
                               : process->super.proc_name);
}

/* The process that `rank` addresses: in the remote group, on an intercommunicator. */
static inline ferry_name_t ferry_host_name_of_rank(ompi_communicator_t *comm, int rank)
{
    return ferry_host_name_in_group(comm->c_remote_group, rank);
}

#endif
