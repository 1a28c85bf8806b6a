/* The symbol that the host looks for in mca_pml_ferry.so. */
#include "ompi/pml/pml.h"

#include "core/log.h"
#include "ompi/compat/abi.h"
#include "ompi/compat/compat.h"
#include "ompi/pml/params.h"
#include "ompi/pml/summary.h"
#include "ompi/pml/variables.h"
#include "ompi/select/parameters.h"
#include "ompi/select/selection.h"

static int register_params(void)
{
    if (!ferry_abi_matches()) {
        return OMPI_SUCCESS; /* open_component declines: ompi_info comes only this far */
    }
    ferry_selection_register_parameters();
    ferry_params_register();
    ferry_variables_register();
    return OMPI_SUCCESS;
}

static int open_component(void)
{
    return ferry_selection_open() ? OMPI_SUCCESS : OMPI_ERR_NOT_AVAILABLE;
}

static bool is_verbose(void)
{
    return ferry_pml_params.verbose > (OPAL_PROC_MY_NAME.vpid == 0 ? 0 : 1);
}

static ucs_status_t open_pml(ucp_config_t *config, ucp_context_h *context, void *threaded)
{
    const char *failed_step;
    ucs_status_t status = ferry_pml_open(*(bool *)threaded, config, &failed_step);
    if (status == UCS_OK) {
        *context = ferry_ucp_context(&ferry_ompi_worker);
    } else {
        ferry_ucx_errors_suggest(failed_step, status);
    }
    return status;
}

static int enable(bool enabled)
{
    ferry_selection_enable();
    if (enabled && is_verbose()) {
        ferry_log("selected, with %s", ferry_ompi_worker.resources);
    }
    return ferry_pml_module.pml_enable(enabled);
}

static mca_pml_base_module_t *init(int *priority, bool progress_threads, bool mpi_threads)
{
    bool threaded = progress_threads || mpi_threads || ferry_compat_session_has_threads();
    ferry_selection_pml_t pml = {.open = open_pml,
                                 .open_argument = &threaded,
                                 .close = ferry_pml_close,
                                 .params_are_valid = ferry_params_complete(),
                                 .review_params = ferry_params_review,
                                 .verbose = is_verbose()};
    if (!ferry_selection_init(&pml, priority)) {
        return NULL;
    }
    static mca_pml_base_module_t module; /* the host copies the winner's */
    module = ferry_pml_module;
    ferry_pml_watch_devices(&module);
    ferry_pml_summary_prepare(&module);
    module.pml_enable = enable;
    return &module;
}

static int finalize(void)
{
    ferry_pml_close();
    return OMPI_SUCCESS;
}

static int close_component(void)
{
    ferry_selection_close();
    return OMPI_SUCCESS;
}

mca_pml_base_component_t mca_pml_ferry_component = {
    .pmlm_version = {FERRY_PML_VERSION, .mca_component_name = "ferry",
                     MCA_BASE_MAKE_VERSION(component, 0, 1, 0),
                     .mca_open_component = open_component, .mca_close_component = close_component,
                     .mca_register_component_params = register_params},
    .pmlm_data = {MCA_BASE_METADATA_PARAM_NONE},
    .pmlm_init = init,
    .pmlm_finalize = finalize,
};
