/* The symbol that the host looks for in mca_pml_ferry.so. */
#include "host/pml.h"

#include "host/params.h"
#include "host/selection.h"
#include "host/variables.h"

static int register_params(void)
{
    ferry_selection_register();
    ferry_params_register();
    ferry_variables_register();
    return OMPI_SUCCESS;
}

static mca_pml_base_module_t *init(int *priority, bool progress_threads, bool mpi_threads)
{
    return ferry_selection_decide(progress_threads || mpi_threads, priority) ? &ferry_pml_module
                                                                             : NULL;
}

static int finalize(void)
{
    ferry_pml_close();
    return OMPI_SUCCESS;
}

mca_pml_base_component_t mca_pml_ferry_component = {
    .pmlm_version = {MCA_PML_BASE_VERSION_2_0_0, .mca_component_name = "ferry",
                     MCA_BASE_MAKE_VERSION(component, 0, 1, 0),
                     .mca_register_component_params = register_params},
    .pmlm_data = {MCA_BASE_METADATA_PARAM_NONE},
    .pmlm_init = init,
    .pmlm_finalize = finalize,
};
