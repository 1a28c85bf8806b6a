/* From the host's processes to the link's names. Both components use it. */
#ifndef FERRY_HOST_PROCESS_H
#define FERRY_HOST_PROCESS_H

#include <ompi_config.h>

#include <ompi/communicator/communicator.h>
#include <ompi/group/group.h>

#include "link/link.h"

static inline ferry_name_t ferry_host_name(opal_process_name_t name)
{
    return (ferry_name_t){name.jobid, name.vpid};
}

static inline opal_process_name_t ferry_host_process_name(ferry_name_t name)
{
    return (opal_process_name_t){.jobid = name.job, .vpid = name.rank};
}

/* The process that `rank` addresses: in the remote group, on an intercommunicator. The host makes
 * no object for a process that it has not met. */
static inline ferry_name_t ferry_host_name_of_rank(ompi_communicator_t *comm, int rank)
{
    return ferry_host_name(ompi_group_get_proc_name(comm->c_remote_group, rank));
}

#endif
