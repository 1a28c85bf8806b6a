/* The proof of a deadlock, from the standings of some ranks. It knows nothing of how they came.
 *
 * A set of ranks is deadlocked if each has a certain need that only members can meet, and has heard
 * from each of those, with nothing in flight between them, while that one was in the wait that it
 * is in the set with. Suppose that a member did go on, and take the first to. It needed a new MPI
 * call by a member, made after that member's answer, and so after that member went on. */
#ifndef FERRY_DIAG_DEADLOCK_H
#define FERRY_DIAG_DEADLOCK_H

#include "diag/standing.h"

#define FERRY_NOT_STUCK (-1)

typedef struct ferry_suspect {
    ferry_standing_t *standing; /* NULL if it has not answered */
    uint32_t rank;
    int stuck_on; /* the index of a need, or FERRY_NOT_STUCK; 0 if it is finalizing */
} ferry_suspect_t;

/* by_rank has an entry, perhaps NULL, for every rank of the job. Sets stuck_on in each suspect. */
void ferry_find_deadlocked(ferry_suspect_t *const *by_rank, ferry_suspect_t *const *suspects,
                           size_t count);

#endif
