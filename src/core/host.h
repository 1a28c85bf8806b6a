/* All that a worker and its protocols ask of the MPI library around them. src/ompi fills the table
 * in for Open MPI, and test/sim for a simulation. */
#ifndef FERRY_CORE_HOST_H
#define FERRY_CORE_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ferry_worker ferry_worker_t;

/* A process, as the run-time names it. */
typedef struct ferry_name {
    uint32_t job;
    uint32_t rank;
} ferry_name_t;

static inline bool ferry_same_name(ferry_name_t a, ferry_name_t b)
{
    return a.job == b.job && a.rank == b.rank;
}

typedef struct ferry_label {
    char text[128];
} ferry_label_t;

typedef struct ferry_host {
    /* What a process has published (transport/address.h), to be freed; or NULL, having logged why.
     */
    void *(*fetch_address)(ferry_worker_t *worker, ferry_name_t name, size_t *size);
    /* Whether a local peer and this process are bound to cores with a cache in common. */
    bool (*shares_cache)(ferry_worker_t *worker, ferry_name_t name);
    /* Such as "rank 3 on node7". */
    ferry_label_t (*label)(ferry_name_t name);
    /* The process that `rank` addresses in one of the host's communicators. */
    ferry_name_t (*name_of_rank)(void *host_comm, int rank);
    /* For reports, and either may be NULL: the program's name for a communicator, or ""; and the
     * call that uses a negative tag, such as "MPI_Barrier", or NULL. */
    const char *(*comm_name)(void *host_comm);
    const char *(*collective_of_tag)(int tag);
    /* UCX has made shared memory. */
    void (*protect_segments)(void);
    /* A broken connection may have lost messages, and no request was there to report it. */
    void (*messages_lost)(ferry_worker_t *worker);
    void (*abort_job)(void);
    /* The host's progress loop. Outside the lock, and only where the host is thread-safe. */
    void (*progress)(void);

    /* The host's request starts with a ferry_request_t. These run when its memory is taken and
     * given back, not on reuse. The first must set the request's `complete`. */
    size_t request_size;
    void (*construct_request)(void *request);
    void (*destruct_request)(void *request);
} ferry_host_t;

#endif
