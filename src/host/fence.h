/* The run-time's fences, with progress. MPI_Comm_disconnect blocks in one that makes none, while
 * the other side may still wait for a buffered or freed send, so ferry stands in for it. */
#ifndef FERRY_HOST_FENCE_H
#define FERRY_HOST_FENCE_H

void ferry_fence_take_over(void);
void ferry_fence_hand_back(void);
/* Of every rank of this job. */
void ferry_fence_job(void);

#endif
