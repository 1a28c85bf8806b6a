#include "host/fence.h"

#include <ompi_config.h>

#include <opal/mca/pmix/pmix.h>
#include <opal/runtime/opal_progress.h>
#include <stdatomic.h>
#include <unistd.h>

#include "hints.h"

#define SHORT_NAP_US 20U
/* The other side of a disconnect may compute for hours first. */
#define LONG_NAP_US 1000U

typedef struct outcome {
    int error;
    atomic_bool known;
} outcome_t;

static opal_pmix_base_module_fence_fn_t host_fence;

static void on_fenced(int error, void *argument)
{
    outcome_t *outcome = argument;
    outcome->error = error;
    atomic_store(&outcome->known, true);
}

static int fence(opal_list_t *processes, int collect_data, unsigned longest_nap_us)
{
    outcome_t outcome = {OPAL_SUCCESS, false};
    int error = opal_pmix.fence_nb(processes, collect_data, on_fenced, &outcome);
    if (error != OPAL_SUCCESS) {
        return error;
    }
    for (unsigned nap_us = SHORT_NAP_US; !atomic_load(&outcome.known);
         nap_us = FERRY_MIN(nap_us + 1, longest_nap_us)) {
        opal_progress();
        usleep(nap_us);
    }
    return outcome.error;
}

static int fence_for_host(opal_list_t *processes, int collect_data)
{
    return fence(processes, collect_data, LONG_NAP_US);
}

void ferry_fence_job(void)
{
    if (opal_pmix.fence_nb != NULL) {
        fence(NULL, 0, SHORT_NAP_US);
    }
}

void ferry_fence_take_over(void)
{
    if (opal_pmix.fence_nb != NULL) {
        host_fence = opal_pmix.fence;
        opal_pmix.fence = fence_for_host;
    }
}

void ferry_fence_hand_back(void)
{
    if (opal_pmix.fence == fence_for_host) {
        opal_pmix.fence = host_fence;
    }
}
