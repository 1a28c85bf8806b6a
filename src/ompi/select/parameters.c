#include <ompi_config.h>

#include "ompi/select/parameters.h"

#include <string.h>

#include "ompi/common/mca.h"

static struct {
    char *tls;
    char *devices;
    char *silence;
    int priority;
    bool priority_set;
} parameters;

static bool add(const char *name, mca_base_var_type_t type, void *storage, const char *description)
{
    return ferry_mca_register("pml", name, type, NULL, storage, OPAL_INFO_LVL_3, description);
}

void ferry_selection_register_parameters(void)
{
    memset(&parameters, 0, sizeof(parameters));
    parameters.priority = FERRY_PRIORITY_RDMA;
    parameters.priority_set =
        add("priority", MCA_BASE_VAR_TYPE_INT, &parameters.priority,
            "Priority among the PMLs (ob1 has 20, ucx 51). Left unset, it is 60 with an RDMA "
            "network, 21 with only shared memory and TCP, and 10 on a fabric that has its own "
            "component. Once set, it holds wherever ferry can run");
    add("tls", MCA_BASE_VAR_TYPE_STRING, &parameters.tls,
        "UCX transports that count in ferry's favour: a list of names or aliases, ^ and a list of "
        "those that do not, or \"any\". Left unset, all count. This decides only whether ferry "
        "runs and at what priority; UCX_TLS decides what carries traffic");
    add("devices", MCA_BASE_VAR_TYPE_STRING, &parameters.devices,
        "Network devices that count in ferry's favour: a list of globs for device or driver names "
        "(mlx5_0:1, mlx*), ^ and a list of those that do not, or \"any\". Left unset, all count "
        "but fabrics that have their own component. If none matches, ferry drops below ob1. "
        "UCX_NET_DEVICES decides what carries traffic");
    add("silence", MCA_BASE_VAR_TYPE_STRING, &parameters.silence,
        "Notice codes not to print, such as rdma-unused, separated by commas. Notices that say why "
        "a job cannot run are always printed");
}

void ferry_selection_read_parameters(ferry_settings_t *settings)
{
    settings->tls = parameters.tls;
    settings->devices = parameters.devices;
    settings->silence = parameters.silence;
    settings->priority = parameters.priority;
    settings->priority_set = parameters.priority_set;
    settings->named = ferry_mca_names_ferry("pml");
}
