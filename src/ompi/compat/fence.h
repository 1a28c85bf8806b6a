/* Waiting with progress for a fence, or for another operation that PMIx completes in its thread. */
#ifndef FERRY_OMPI_COMPAT_FENCE_H
#define FERRY_OMPI_COMPAT_FENCE_H

#include <ompi_config.h>

#include <opal/runtime/opal_progress.h>
#include <stdatomic.h>
#include <unistd.h>

#include "hints.h"

/* The sleeps grow, since the other side of a disconnect may compute for hours first. */
#define FERRY_FENCE_FIRST_SLEEP_US 20U
#define FERRY_FENCE_MAX_SLEEP_US 1000U

/* It starts zeroed. */
typedef struct ferry_fence_request {
    int status;
    atomic_bool is_complete;
} ferry_fence_request_t;

/* The callback for PMIx. */
static inline void ferry_fence_complete(int status, void *argument)
{
    ferry_fence_request_t *request = argument;
    request->status = status;
    atomic_store(&request->is_complete, true);
}

static inline int ferry_fence_wait(ferry_fence_request_t *request)
{
    for (unsigned us = FERRY_FENCE_FIRST_SLEEP_US; !atomic_load(&request->is_complete);
         us = FERRY_MIN(us + 1, FERRY_FENCE_MAX_SLEEP_US)) {
        opal_progress();
        usleep(us);
    }
    return request->status;
}

#endif
