#include "host/selection.h"

#include "host/params.h"
#include "host/pml.h"
#include "link/say.h"

static int configured_priority;

void ferry_selection_register(void)
{
    configured_priority = 21;
    mca_base_component_var_register(&mca_pml_ferry_component.pmlm_version, "priority",
                                    "Priority of pml/ferry", MCA_BASE_VAR_TYPE_INT, NULL, 0, 0,
                                    OPAL_INFO_LVL_3, MCA_BASE_VAR_SCOPE_READONLY,
                                    &configured_priority);
}

bool ferry_selection_decide(bool threaded, int *priority)
{
    const char *bad_setting = ferry_params_check();
    if (bad_setting != NULL) {
        fprintf(stderr, "ferry: %s\n", bad_setting);
        return false;
    }
    const char *step;
    ucs_status_t status = ferry_pml_open(threaded, &step);
    if (status != UCS_OK) {
        fprintf(stderr, "ferry: %s failed: %s\n", step, ucs_status_string(status));
        return false;
    }
    *priority = configured_priority;
    if (ferry_pml_params.verbose > (ferry_link.name.rank == 0 ? 0 : 1)) {
        ferry_say("selected, with %s", ferry_link.resources);
    }
    return true;
}

bool ferry_selection_agrees_with(ferry_name_t name)
{
    (void)name;
    return true;
}
