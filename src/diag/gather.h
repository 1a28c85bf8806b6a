/* Gathers the status of every rank along a tree, within a given time.
 *
 * A query names a run of ranks, from its receiver on. That divides the others into up to 16 runs,
 * queries the first rank of each, merges the replies with its own record, and replies. It
 * acknowledges the query at once. If no acknowledgement comes, the sender divides that run itself,
 * so a rank that is silent hides no other. Each level has less time than the one above it. */
#ifndef FERRY_DIAG_GATHER_H
#define FERRY_DIAG_GATHER_H

#include "diag/status.h"
#include "diag/wait_state.h"

typedef struct ferry_gather ferry_gather_t;

void ferry_gather_init(ferry_diag_t *diag);
/* Frees all that are left. */
void ferry_gather_cleanup(ferry_diag_t *diag);

ferry_gather_t *ferry_gather_start(ferry_diag_t *diag, uint32_t time_ms);
/* NULL until it has ended. */
ferry_job_status_t *ferry_gather_result(ferry_gather_t *gather);
/* At any time. It takes NULL too. */
void ferry_gather_free(ferry_gather_t *gather);

#endif
