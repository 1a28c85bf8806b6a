#include "ompi/pml/variables.h"

#include "ompi/pml/pml.h"

#include <opal/mca/base/mca_base_pvar.h>

#include "diag/counters.h"

static uint64_t read_traffic(const ferry_traffic_view_t *view, bool bytes)
{
    if (ferry_ompi_worker.pt2pt == NULL) { /* MPI_T works before MPI_Init too */
        return 0;
    }
    /* No lock: a tool may call from a thread or a signal handler of its own. */
    ferry_sent_t sent = ferry_sent_total(&ferry_ompi_worker);
    ferry_traffic_t traffic = ferry_traffic_in(&sent, view);
    return bytes ? traffic.bytes : traffic.messages;
}

static int get_messages(const mca_base_pvar_t *variable, void *value, void *object)
{
    (void)object;
    *(unsigned long long *)value = read_traffic(variable->ctx, false);
    return OMPI_SUCCESS;
}

static int get_bytes(const mca_base_pvar_t *variable, void *value, void *object)
{
    (void)object;
    *(unsigned long long *)value = read_traffic(variable->ctx, true);
    return OMPI_SUCCESS;
}

/* The generic class reads a value as it is; the others count from when a handle was made. */
static void add(const char *name, const char *help, mca_base_get_value_fn_t get,
                const void *context)
{
    mca_base_component_pvar_register(
        &mca_pml_ferry_component.pmlm_version, name, help, OPAL_INFO_LVL_4,
        MCA_BASE_PVAR_CLASS_GENERIC, MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG, NULL,
        MCA_BASE_VAR_BIND_NO_OBJECT, MCA_BASE_PVAR_FLAG_READONLY | MCA_BASE_PVAR_FLAG_CONTINUOUS,
        get, NULL, NULL, (void *)context);
}

void ferry_variables_register(void)
{
    for (size_t i = 0; i < FERRY_TRAFFIC_VIEWS; i++) {
        const ferry_traffic_view_t *view = &ferry_traffic_views[i];
        char name[64];
        char help[128];
        snprintf(name, sizeof(name), "%s_messages", view->name);
        snprintf(help, sizeof(help), "Messages sent %s", view->description);
        add(name, help, get_messages, view);
        snprintf(name, sizeof(name), "%s_bytes", view->name);
        snprintf(help, sizeof(help), "Bytes sent %s", view->description);
        add(name, help, get_bytes, view);
    }
    const ferry_counters_t *counters = &ferry_pml_pt2pt.counters;
    add("shared_copy_bytes", "Bytes that this rank copied by cross-memory attach", NULL,
        &counters->shared_copy_bytes);
    add("posted_depth", "Receives that wait for a message", NULL, &counters->posted.depth);
    add("posted_peak", "The most that ever did", NULL, &counters->posted.peak);
    add("unexpected_depth", "Messages that wait for a receive", NULL, &counters->unexpected.depth);
    add("unexpected_peak", "The most that ever did", NULL, &counters->unexpected.peak);
    add("credit_stalls", "Sends that found their receiver out of room for unexpected messages",
        NULL, &counters->credit_stalls);
    add("endpoints", "UCX endpoints that are open", NULL, &ferry_ompi_worker.endpoint_count);
    add("rings", "Rings that local peers write to this rank", NULL, &ferry_ompi_worker.ring_count);
}
