#include "ompi/workarounds/osc_query.h"

#include <ompi_config.h>

#include <string.h>

#include <ompi/mca/osc/base/base.h>
#include <ompi/mca/osc/osc.h>
#include <opal/mca/base/mca_base_var.h>

static ompi_osc_base_component_t *ucx;
static ompi_osc_base_component_query_fn_t original_query;

static int decline(struct ompi_win_t *win, void **base, size_t size, int unit,
                   struct ompi_communicator_t *comm, struct opal_info_t *info, int flavor)
{
    (void)win, (void)base, (void)size, (void)unit, (void)comm, (void)info, (void)flavor;
    return -1;
}

static bool ucx_would_lose(int priority)
{
    const unsigned *its = NULL;
    int index = mca_base_var_find("ompi", "osc", "ucx", "priority");
    return index >= 0 && mca_base_var_get_value(index, &its, NULL, NULL) == OPAL_SUCCESS &&
           its != NULL && (long)*its < priority;
}

void ferry_osc_query_skip_ucx(int priority)
{
    if (OMPI_MAJOR_VERSION < 5 || !ucx_would_lose(priority)) {
        return;
    }
    mca_base_component_list_item_t *item;
    OPAL_LIST_FOREACH(item, &ompi_osc_base_framework.framework_components,
                      mca_base_component_list_item_t)
    {
        if (strcmp(item->cli_component->mca_component_name, "ucx") == 0) {
            ucx = (ompi_osc_base_component_t *)item->cli_component;
            original_query = ucx->osc_query;
            ucx->osc_query = decline;
        }
    }
}

/* The host finalizes every OSC before it unloads any. */
void ferry_osc_query_restore(void)
{
    if (ucx != NULL) {
        ucx->osc_query = original_query;
        ucx = NULL;
    }
}
