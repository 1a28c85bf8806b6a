/* Puts point-to-point waits into the stall watch's terms (watch/wait.h), and into words. */
#ifndef FERRY_HOST_NEEDS_H
#define FERRY_HOST_NEEDS_H

#include "p2p/comm.h"
#include "watch/wait.h"

/* `any`: one of them is enough. */
void ferry_needs_of_requests(ferry_needs_t *needs, ompi_request_t *const *requests, size_t count,
                             bool any);
/* For a wait whose requests are not known: every active one, none of them certain. Returns how
 * many there are. */
size_t ferry_needs_of_all_requests(ferry_needs_t *needs);
void ferry_needs_of_probe(ferry_needs_t *needs, ferry_comm_t *comm, ferry_pattern_t pattern);

/* "tag 7", "any tag" or "in MPI_Barrier". */
ferry_label_t ferry_tag_label(int tag);

#endif
