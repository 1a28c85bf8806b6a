/* Waiting for one of the run-time's fences, with progress. */
#ifndef FERRY_OMPI_WORKAROUNDS_FENCE_H
#define FERRY_OMPI_WORKAROUNDS_FENCE_H

#include <stdatomic.h>

#define FERRY_FENCE_SHORT_NAP_US 20U
/* The other side of a disconnect may compute for hours first. */
#define FERRY_FENCE_LONG_NAP_US 1000U

/* It starts zeroed. */
typedef struct ferry_fence {
    int error;
    atomic_bool has_ended;
} ferry_fence_t;

/* The run-time's callback. */
void ferry_fence_on_end(int error, void *fence);
/* Returns the run-time's error. */
int ferry_fence_await(ferry_fence_t *fence, unsigned longest_nap_us);

#endif
