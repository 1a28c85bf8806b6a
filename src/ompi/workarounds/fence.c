#include "ompi/workarounds/fence.h"

#include <ompi_config.h>

#include <opal/runtime/opal_progress.h>
#include <unistd.h>

#include "hints.h"

void ferry_fence_on_end(int error, void *fence)
{
    ferry_fence_t *ended = fence;
    ended->error = error;
    atomic_store(&ended->has_ended, true);
}

int ferry_fence_await(ferry_fence_t *fence, unsigned longest_nap_us)
{
    for (unsigned nap_us = FERRY_FENCE_SHORT_NAP_US; !atomic_load(&fence->has_ended);
         nap_us = FERRY_MIN(nap_us + 1, longest_nap_us)) {
        opal_progress();
        usleep(nap_us);
    }
    return fence->error;
}
