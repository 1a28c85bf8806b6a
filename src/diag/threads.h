/* Under MPI_THREAD_MULTIPLE, whether a thread that is in no listed wait can still call MPI.
 *
 * It cannot if Open MPI, PMIx, UCX or ferry started it. Nor can it if it sleeps, with no timeout,
 * on a futex of this process, as in pthread_join or an idle pool of OpenMP or OpenBLAS: only
 * another thread could wake it. Whatever the kernel does not tell counts as a thread that can. */
#ifndef FERRY_DIAG_THREADS_H
#define FERRY_DIAG_THREADS_H

#include <sys/types.h>

#include "diag/wait_state.h"

typedef enum ferry_threads_state {
    FERRY_THREADS_WORKING, /* the main thread can, or nothing is known */
    FERRY_THREADS_LIVE,    /* only another can */
    FERRY_THREADS_BLOCKED  /* none can, until a listed wait ends */
} ferry_threads_state_t;

typedef struct ferry_threads {
    pid_t main; /* it started MPI */
    ferry_threads_state_t state;
    uint64_t waits; /* which were listed when that was found */
    uint64_t checked_ms;
    uint64_t interval_ms; /* of waiting with no message, between two looks; 0 for never */
} ferry_threads_t;

void ferry_threads_init(ferry_diag_t *diag, uint64_t stall_ms);
void ferry_threads_tick(ferry_diag_t *diag);
/* For the wait state: it changes with any wait, and is 0 unless the process seems stuck. */
uint64_t ferry_threads_wait_id(ferry_diag_t *diag);
/* As of now. */
bool ferry_main_thread_is_live(ferry_diag_t *diag);
pid_t ferry_thread_id(void);

#endif
