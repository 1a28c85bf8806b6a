/* Operations on a neighbour's own memory by cross-memory attach, with no help from it. */
#ifndef FERRY_RMA_CMA_H
#define FERRY_RMA_CMA_H

#include "rma/operation.h"

/* The regions that a neighbour is known to have attached to a dynamic window. Starts zeroed. */
typedef struct ferry_known_regions {
    ferry_regions_t regions;
    uint64_t detachments;
} ferry_known_regions_t;

typedef enum ferry_cma_outcome {
    FERRY_CMA_DONE,
    FERRY_CMA_UNATTACHED,
    FERRY_CMA_REFUSED /* by the kernel; errno says why */
} ferry_cma_outcome_t;

/* Between adjacent bytes here and there. A window that its owner has dropped counts as refused,
 * with ESRCH, because the program may have freed its memory. */
bool ferry_cma_copy(const ferry_target_t *target, size_t offset, void *here, size_t length,
                    bool reads);
/* Does some of what remains, and steps over it. For an atomic update the caller holds the target's
 * accumulate lock; the link's lock may be free. False, with no step, if the kernel refuses. */
bool ferry_cma_step(const ferry_target_t *target, ferry_remainder_t *remainder);

/* False means only that ferry_cma_check must be asked. */
bool ferry_cma_is_known(const ferry_target_t *target, ferry_known_regions_t *known,
                        const ferry_layout_t *place);
/* Whether all of the place is attached. The caller holds the target's accumulate lock. */
ferry_cma_outcome_t ferry_cma_check(const ferry_target_t *target, ferry_known_regions_t *known,
                                    const ferry_layout_t *place);

#endif
