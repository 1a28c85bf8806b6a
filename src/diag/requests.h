/* What sends, receives and probes wait for: for the `describe` of a wait (diag/wait.h). */
#ifndef FERRY_DIAG_REQUESTS_H
#define FERRY_DIAG_REQUESTS_H

#include "diag/wait.h"
#include "pt2pt/request.h"

/* The arguments of MPI_Wait or one of its kin. */
typedef struct ferry_request_list {
    const void *handles; /* the host's */
    size_t count;
    /* NULL for one that is inactive, or neither a send nor a receive. */
    const ferry_request_t *(*get)(const void *handles, size_t index);
    bool any;        /* one of them is enough */
    bool has_others; /* it waits for one that is neither a send nor a receive */
} ferry_request_list_t;

FERRY_INTERNAL void ferry_describe_requests(ferry_wait_desc_t *desc,
                                            const ferry_request_list_t *list);
FERRY_INTERNAL void ferry_describe_probe(ferry_wait_desc_t *desc, ferry_comm_t *comm,
                                         ferry_pattern_t pattern);
/* For a program that polls: every active request, none of them certain; or only those of
 * collectives, for a call that is known to wait for some of them. Each of those counts as a wait of
 * its own, so the rank is stuck only if all are. Returns their number. */
size_t ferry_describe_active(ferry_wait_desc_t *desc, bool only_collectives);
/* The same with the last probe too. */
size_t ferry_describe_pending(ferry_wait_desc_t *desc);

/* "tag 7", "any tag" or "in MPI_Barrier". */
ferry_label_t ferry_tag_label(const ferry_worker_t *worker, int tag);
/* "MPI_Barrier"; NULL unless the host is known to use the tag for that. */
const char *ferry_collective_name(const ferry_worker_t *worker, int tag);
/* Its name, or else its number. */
ferry_label_t ferry_comm_label(const ferry_comm_t *comm);

#endif
