/* ompi/compat/series.h for Open MPI 4.1, which reaches PMIx through a table of its own. */
#include "ompi/compat/series.h"

#if !FERRY_OMPI_5

#include "ompi/workarounds/fence.h"

static opal_pmix_base_module_fence_fn_t host_fence;

bool ferry_series_publish(bool for_neighbours, const char *key, void *data, size_t size)
{
    int error;
    OPAL_MODEX_SEND_STRING(error, for_neighbours ? OPAL_PMIX_LOCAL : OPAL_PMIX_REMOTE, (char *)key,
                           data, size);
    return error == OPAL_SUCCESS;
}

void *ferry_series_fetch(ferry_name_t name, const char *key, size_t *size)
{
    opal_process_name_t process = ferry_host_process_name(name);
    uint8_t *data = NULL;
    int error;
    OPAL_MODEX_RECV_STRING(error, key, &process, &data, size);
    return error == OPAL_SUCCESS && *size > 0 ? data : NULL;
}

char *ferry_series_hostname(ferry_name_t name)
{
    opal_process_name_t process = ferry_host_process_name(name);
    char *hostname = NULL;
    int error;
    OPAL_MODEX_RECV_VALUE_OPTIONAL(error, OPAL_PMIX_HOSTNAME, &process, &hostname, OPAL_STRING);
    return error == OPAL_SUCCESS ? hostname : NULL;
}

void ferry_series_exchange(bool collect_data)
{
    opal_pmix.commit();
    opal_pmix.fence(NULL, collect_data);
}

void ferry_series_pass_init_fences(void)
{
    opal_pmix.fence(NULL, false);
}

static int fence(opal_list_t *processes, int collect_data, unsigned longest_nap_us)
{
    ferry_fence_t pending = {0};
    int error = opal_pmix.fence_nb(processes, collect_data, ferry_fence_on_end, &pending);
    return error == OPAL_SUCCESS ? ferry_fence_await(&pending, longest_nap_us) : error;
}

static int fence_for_host(opal_list_t *processes, int collect_data)
{
    return fence(processes, collect_data, FERRY_FENCE_LONG_NAP_US);
}

void ferry_series_fence_job(void)
{
    if (opal_pmix.fence_nb != NULL) {
        fence(NULL, 0, FERRY_FENCE_SHORT_NAP_US);
    }
}

/* UCX's connections do not survive a checkpoint. */
static int ft_event(int state)
{
    (void)state;
    return OMPI_ERR_NOT_SUPPORTED;
}

void ferry_series_complete_module(mca_pml_base_module_t *module)
{
    module->pml_ft_event = ft_event;
}

void ferry_series_take_over(void)
{
    if (opal_pmix.fence_nb != NULL) {
        host_fence = opal_pmix.fence;
        opal_pmix.fence = fence_for_host;
    }
}

void ferry_series_hand_back(void)
{
    if (opal_pmix.fence == fence_for_host) {
        opal_pmix.fence = host_fence;
    }
}

bool ferry_series_has_threads(void)
{
    return false;
}

ferry_comm_id_t ferry_series_add_comm(const ompi_communicator_t *comm)
{
    return (ferry_comm_id_t){.context = comm->c_contextid};
}

bool ferry_series_wants_fault_tolerance(void)
{
    return false;
}

#endif
