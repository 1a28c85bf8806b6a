#include <ompi_config.h>

#include "host/selection_parameters.h"

#include <string.h>

#include <mpi.h>
#include <opal/mca/base/mca_base_var.h>

#include "select/notice.h"

static struct {
    char *tls;
    char *devices;
    char *silence;
    int priority;
    int priority_index;
} parameters;

static int add(const char *name, mca_base_var_type_t type, void *storage, const char *description)
{
    /* The flag has the host forget the variable when it unloads the component. */
    return mca_base_var_register("ompi", "pml", "ferry", name, description, type, NULL, 0,
                                 MCA_BASE_VAR_FLAG_DWG, OPAL_INFO_LVL_3,
                                 MCA_BASE_VAR_SCOPE_READONLY, storage);
}

void ferry_selection_register_parameters(void)
{
    memset(&parameters, 0, sizeof(parameters));
    parameters.priority = FERRY_PRIORITY_RDMA;
    parameters.priority_index =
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
        "but "
        "fabrics that have their own component. If none matches, ferry drops below ob1. "
        "UCX_NET_DEVICES decides what carries traffic");
    add("silence", MCA_BASE_VAR_TYPE_STRING, &parameters.silence,
        "Notice codes not to print, such as rdma-unused, separated by commas. Notices that say why "
        "a job cannot run are always printed");
}

const char *ferry_selection_component_list(const char *framework)
{
    const char **value = NULL;
    int index;
    if (mca_base_var_find_by_name(framework, &index) != OPAL_SUCCESS ||
        mca_base_var_get_value(index, &value, NULL, NULL) != OPAL_SUCCESS || value == NULL ||
        *value == NULL) {
        return "";
    }
    return *value;
}

bool ferry_selection_list_admits(const char *list, const char *component)
{
    ferry_arena_t arena = {0};
    size_t carets = strspn(list, "^");
    ferry_names_t names = ferry_names_split(&arena, list + carets);
    bool admitted = names.count == 0 || ferry_names_contain(&names, component) == (carets == 0);
    ferry_arena_free(&arena);
    return admitted;
}

void ferry_selection_read_parameters(ferry_settings_t *settings)
{
    mca_base_var_source_t source = MCA_BASE_VAR_SOURCE_DEFAULT;
    mca_base_var_get_value(parameters.priority_index, NULL, &source, NULL);
    settings->tls = parameters.tls;
    settings->devices = parameters.devices;
    settings->silence = parameters.silence;
    settings->priority = parameters.priority;
    settings->priority_set = source != MCA_BASE_VAR_SOURCE_DEFAULT;
    /* Of a list such as "ferry,ob1", the host tries only the first. */
    const char *list = ferry_selection_component_list("pml");
    settings->named = strcspn(list, ",") == strlen("ferry") && strncmp(list, "ferry", 5) == 0;
}

bool ferry_selection_refuse_host(ferry_verdict_t *verdict)
{
    /* Every series from 3.0 to 5.0 calls its library libmpi.so.40, so the loader lets any in. */
    char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length;
    PMPI_Get_library_version(version, &length);
    version[strcspn(version, ",")] = '\0';
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    const char *series = ferry_format(arena, "%d.%d", OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION);
    const char *number = version + strcspn(version, "0123456789");
    if (strncmp(number, series, strlen(series)) == 0 && number[strlen(series)] == '.') {
        return false;
    }
    verdict->outcome = FERRY_DECLINES;
    verdict->priority = FERRY_PRIORITY_DECLINED;
    verdict->summary = ferry_format(arena, "it was built for Open MPI %s, and this is %s", series,
                                    ferry_printable(arena, version));
    ferry_notify(verdict, FERRY_NOTICE_HOST_MISMATCH,
                 "Use the Open MPI that ferry was built for, or take ferry off this one's "
                 "component path",
                 "The ABI differs: %s.", verdict->summary);
    return true;
}
