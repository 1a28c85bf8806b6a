/* One-sided communication on one worker: its windows, its back ends, and the host's services.
 *
 * The host calls what rma/window.h, rma/access.h and rma/epoch.h declare. Those calls take the
 * worker's lock. The rest of src/rma runs under it, unless a comment says otherwise. */
#ifndef FERRY_RMA_RMA_H
#define FERRY_RMA_RMA_H

#include "core/log.h"
#include "core/pool.h"
#include "diag/wait.h"
#include "rma/backend.h"
#include "rma/constants.h"

typedef struct ferry_rma_host {
    /* In the order in which they claim targets; NULL after the last. */
    const ferry_backend_t *backends[FERRY_MAX_BACKENDS + 1];

    /* Collectives over the window's ranks, outside the worker's lock. */
    int (*barrier)(ferry_window_t *window);
    int (*allgather)(ferry_window_t *window, const void *mine, void *all, size_t size);
    int (*allreduce_max)(ferry_window_t *window, int *value);

    /* Outside the lock: one turn of a wait, and one of the host's whole progress loop. `listed` is
     * NULL until the wait has lasted long enough for stall reports to know of it. */
    void (*wait_turn)(ferry_window_t *window, const ferry_wait_t *listed);
    void (*progress)(ferry_window_t *window);

    ferry_name_t (*name_of_rank)(const ferry_window_t *window, int rank);
    const char *(*window_name)(const ferry_window_t *window); /* may be empty */
    bool (*errors_are_fatal)(const ferry_window_t *window);
    /* Frees the communicator, and the window itself unless it `is_referenced`. */
    void (*release_window)(ferry_window_t *window);
} ferry_rma_host_t;

typedef enum ferry_rma_mode {
    FERRY_RMA_MODE_AUTO,
    FERRY_RMA_MODE_MESSAGE,
    FERRY_RMA_MODE_RDMA
} ferry_rma_mode_t;

typedef enum ferry_rdma_locks {
    FERRY_RDMA_LOCKS_AUTO,
    FERRY_RDMA_LOCKS_ATOMICS,
    FERRY_RDMA_LOCKS_BAKERY
} ferry_rdma_locks_t;

/* docs/parameters.md describes each. */
typedef struct ferry_rma_settings {
    int mode;       /* ferry_rma_mode_t */
    int rdma_locks; /* ferry_rdma_locks_t */
    size_t backlog_bytes;
    size_t attach_bytes;
    unsigned preconnect_ranks;
    bool acc_single_intrinsic;
    bool verbose; /* pml_ferry_verbose covers this rank */
} ferry_rma_settings_t;

struct ferry_rma {
    _Atomic unsigned polled_windows; /* those in which some rank may need our progress */
    ferry_window_t **by_id;
    uint32_t id_count;
    uint32_t first_free_id; /* none is free below it */
    size_t pending_bytes;   /* over all targets */
    size_t staged_bytes;    /* rma/device.h */
    ferry_pool_t requests;
    ferry_worker_t *worker;
    const ferry_rma_host_t *host;
    unsigned backend_count;
    void *contexts[FERRY_MAX_BACKENDS];
    ferry_rma_settings_t settings;
    ucs_list_link_t windows;
    ucs_list_link_t referenced; /* windows that were freed while they were referenced */

    ferry_observer_t observer;
    ferry_deferred_t unlocking;
    unsigned finalizing_ticks;
    bool reported_open_lock;
    bool needs_helper; /* an origin has sent what it could not have done alone, or UCP may */
    bool is_closed;    /* so replies are dropped: their cookies lead nowhere */
};

/* Sets worker->rma. *rma and *host must last until the worker has closed: other ranks' messages are
 * still answered after ferry_rma_close. */
void ferry_rma_open(ferry_rma_t *rma, ferry_worker_t *worker, const ferry_rma_host_t *host,
                    const ferry_rma_settings_t *settings);
void ferry_rma_close(ferry_rma_t *rma);

/* The first gives the window its id, by which messages name it. */
void ferry_rma_add_window(ferry_window_t *window);
void ferry_rma_remove_window(ferry_window_t *window);
/* Tells the user, once, of a window that is still locked at MPI_Finalize. */
void ferry_rma_report_open_lock(const ferry_window_t *window);

/* The window that a message from the peer names, or NULL. */
static inline ferry_window_t *ferry_rma_find_window(const ferry_peer_t *peer, uint32_t id)
{
    const ferry_rma_t *rma = peer->worker->rma;
    return FERRY_LIKELY(id < rma->id_count) ? rma->by_id[id] : NULL;
}

/* The back end's index in the `contexts` of the worker and of a window. */
static inline unsigned ferry_backend_index(const ferry_rma_t *rma, const ferry_backend_t *backend)
{
    unsigned index = 0;
    while (rma->host->backends[index] != backend) {
        index++;
    }
    return index;
}

#endif
