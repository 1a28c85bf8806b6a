/* Open MPI 4.1 reaches PMIx through a table of its own. */
#include "ompi/compat/compat.h"

#if !FERRY_OMPI_5

#include <ompi/communicator/communicator.h>

#include "ompi/compat/fence.h"

bool ferry_modex_send(bool local, const char *key, void *data, size_t size)
{
    int error;
    OPAL_MODEX_SEND_STRING(error, local ? OPAL_PMIX_LOCAL : OPAL_PMIX_REMOTE, (char *)key, data,
                           size);
    return error == OPAL_SUCCESS;
}

void *ferry_modex_recv(ferry_name_t name, const char *key, size_t *size)
{
    opal_process_name_t process = {.jobid = name.job, .vpid = name.rank};
    uint8_t *data = NULL;
    int error;
    OPAL_MODEX_RECV_STRING(error, key, &process, &data, size);
    return error == OPAL_SUCCESS && *size > 0 ? data : NULL;
}

char *ferry_modex_hostname(ferry_name_t name)
{
    opal_process_name_t process = {.jobid = name.job, .vpid = name.rank};
    char *hostname = NULL;
    int error;
    OPAL_MODEX_RECV_VALUE_OPTIONAL(error, OPAL_PMIX_HOSTNAME, &process, &hostname, OPAL_STRING);
    return error == OPAL_SUCCESS ? hostname : NULL;
}

void ferry_modex_exchange(bool collect_data)
{
    opal_pmix.commit();
    opal_pmix.fence(NULL, collect_data);
}

void ferry_modex_retain_job(uint32_t id)
{
    (void)id;
}

int ferry_fence(opal_list_t *procs, int collect_data)
{
    ferry_fence_request_t request = {0};
    int error = opal_pmix.fence_nb(procs, collect_data, ferry_fence_complete, &request);
    return error == OPAL_SUCCESS ? ferry_fence_wait(&request) : error;
}

void ferry_fence_job(void)
{
    if (opal_pmix.fence_nb != NULL) {
        ferry_fence(NULL, 0);
    }
}

void ferry_compat_open(void (*on_instance_finalize)(void), void (*on_world_finalized)(void))
{
    (void)on_instance_finalize, (void)on_world_finalized;
}

void ferry_compat_close(void)
{
}

/* UCX's connections do not survive a checkpoint. */
int ferry_compat_ft_event(int state)
{
    (void)state;
    return OMPI_ERR_NOT_SUPPORTED;
}

bool ferry_compat_ft_enabled(void)
{
    return false;
}

ferry_comm_id_t ferry_compat_comm_id(const ompi_communicator_t *comm)
{
    return (ferry_comm_id_t){.context = comm->c_contextid};
}

#endif
