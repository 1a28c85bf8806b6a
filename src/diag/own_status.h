/* Where this rank is, for diag/status.h. */
#ifndef FERRY_DIAG_OWN_STATUS_H
#define FERRY_DIAG_OWN_STATUS_H

#include "core/worker.h"
#include "diag/status.h"
#include "diag/wait_state.h"

/* The last poll outside a listed wait, for a program that is away between its polls. */
typedef struct ferry_polling {
    uint64_t since_ms; /* from when it has polled, and no message has come */
    uint64_t captured_ms;
    uint64_t ticked_ms;
    uint32_t polls;    /* as of then */
    uint64_t pause_ms; /* between two polls, on average since the tick before */
    ferry_call_stack_t stack;
} ferry_polling_t;

/* On each tick: notes where a program that seems to wait has called MPI. */
void ferry_own_status_tick(ferry_diag_t *diag);
void ferry_own_status(ferry_diag_t *diag, ferry_call_status_t *call, ferry_rank_status_t *rank);
/* "node7" */
ferry_label_t ferry_host_of(const ferry_worker_t *worker, uint32_t rank);

#endif
