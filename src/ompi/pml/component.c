/* The symbol that the host looks for in mca_pml_ferry.so. */
#include "ompi/pml/pml.h"

#include "ompi/compat/abi.h"
#include "ompi/compat/series.h"
#include "ompi/pml/params.h"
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
    return ferry_selection_enter() ? OMPI_SUCCESS : OMPI_ERR_NOT_AVAILABLE;
}

static mca_pml_base_module_t *init(int *priority, bool progress_threads, bool mpi_threads)
{
    return ferry_selection_decide(progress_threads || mpi_threads || ferry_series_has_threads(),
                                  priority);
}

static int finalize(void)
{
    ferry_pml_close();
    return OMPI_SUCCESS;
}

static int close_component(void)
{
    ferry_selection_leave();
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
