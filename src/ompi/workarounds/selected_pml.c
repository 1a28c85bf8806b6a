#include "ompi/workarounds/selected_pml.h"

#include <ompi_config.h>

#include <ompi/mca/pml/pml.h>
#include <opal/mca/base/mca_base_component_repository.h>
#include <opal/util/proc.h>

#include "ompi/workarounds/notice.h"

static mca_pml_base_module_enable_fn_t original_enable;
static void (*before_enable)(void);

static int enable(bool enabled)
{
    mca_pml.pml_enable = original_enable;
    before_enable();
    return original_enable(enabled);
}

bool ferry_selected_pml_hook(void (*callback)(void))
{
    if (mca_pml.pml_enable == NULL ||
        mca_base_component_repository_retain_component("pml", "ferry") != OPAL_SUCCESS) {
        ferry_workaround_left_out(OPAL_PROC_MY_NAME.vpid == 0,
                                  "the selected PML's pml_enable cannot be wrapped, so ranks that "
                                  "select different PMLs may hang. Name one with --mca pml.");
        return false;
    }
    before_enable = callback;
    original_enable = mca_pml.pml_enable;
    mca_pml.pml_enable = enable;
    return true;
}
