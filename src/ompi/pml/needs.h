/* Puts point-to-point waits into the stall watch's terms (diag/wait.h), and into words. */
#ifndef FERRY_OMPI_PML_NEEDS_H
#define FERRY_OMPI_PML_NEEDS_H

#include "diag/wait.h"
#include "ompi/pml/request.h"
#include "pt2pt/comm.h"

/* `any`: one of them is enough. */
void ferry_describe_requests(ferry_wait_desc_t *desc, ompi_request_t *const *requests, size_t count,
                             bool any);
/* For a program that polls: every active request and the last probe, none of them certain. Returns
 * how many requests there are. */
size_t ferry_describe_pending(ferry_wait_desc_t *desc);
void ferry_describe_probe(ferry_wait_desc_t *desc, ferry_comm_t *comm, ferry_pattern_t pattern);

/* "tag 7", "any tag" or "in MPI_Barrier". */
ferry_label_t ferry_tag_label(int tag);

#endif
