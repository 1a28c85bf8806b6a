/* A back end is one way to reach a target. The host lists them (ferry_rma_host_t), and each in turn
 * claims the targets of a new window that it serves, by setting target->backend, or remote_backend
 * in the window for those that do not exist yet:
 *
 *   shm    ranks of this node, and this rank itself (rma/shm/shm.h);
 *   am     every other rank, by active messages (rma/am/am.h);
 *   rdma   all ranks, in place of those two, if the whole window qualifies (rma/rdma/rdma.h).
 *
 * An entry is called under the worker's lock and must be set, unless its comment says otherwise. */
#ifndef FERRY_RMA_BACKEND_H
#define FERRY_RMA_BACKEND_H

#include "rma/regions.h"
#include "rma/update.h"
#include "transport/connect.h"

#define FERRY_MAX_BACKENDS 4

typedef struct ferry_rma ferry_rma_t;
typedef struct ferry_window ferry_window_t;
typedef struct ferry_target ferry_target_t;
typedef struct ferry_operation ferry_operation_t;
typedef struct ferry_lock_request ferry_lock_request_t;

typedef enum ferry_flush_scope {
    FERRY_FLUSH_LOCAL, /* operations are complete at the origin */
    FERRY_FLUSH_REMOTE /* and at the target */
} ferry_flush_scope_t;

/* What the ranks of a new window gather from each other. */
typedef struct ferry_rank_info {
    uint64_t size;
    uint64_t address; /* of a created window */
    uint32_t disp_unit;
    uint32_t window_id;
    int32_t node; /* equal among ranks that may share memory */
    bool noncontig;
    bool on_device;
    bool has_no_route;                  /* to its device memory */
    uint8_t atomics;                    /* ferry_atomics_t */
    uint64_t words[FERRY_MAX_BACKENDS]; /* from each back end's window_describe */
} ferry_rank_info_t;

typedef struct ferry_backend {
    /* The worker. Each may be NULL. The context starts zeroed. */
    size_t context_size;
    void (*open)(ferry_rma_t *rma);
    void (*tick)(ferry_rma_t *rma);
    void (*arm)(ferry_rma_t *rma); /* the helper thread, which has no ticks, is about to sleep */
    void (*peer_failed)(ferry_rma_t *rma, ferry_peer_t *peer);
    void (*cleanup)(ferry_rma_t *rma); /* nothing will arrive; the context is freed next */

    /* A window. Creation is collective, and runs outside the lock. So does destruction, which goes
     * through the list backwards, also after a creation that has failed. `agreed` means that no
     * rank will use the window again. It may set window->is_referenced. */
    uint64_t (*window_describe)(ferry_window_t *window); /* may be NULL */
    int (*window_create)(ferry_window_t *window, const ferry_rank_info_t *infos);
    void (*window_destroy)(ferry_window_t *window, bool agreed);

    /* A region of a dynamic window, on the back end of this rank itself. Both may be NULL. */
    int (*attach)(ferry_window_t *window, ferry_region_t *region);
    int (*detach)(ferry_window_t *window, const ferry_region_t *region);

    /* A checked operation that is not empty, outside the lock. `access` takes host memory alone. */
    int (*access)(ferry_target_t *target, ferry_operation_t *operation);
    int (*access_device)(ferry_target_t *target, ferry_operation_t *operation);
    /* Optional: a contiguous operation on a connected target, if it can start without a wait.
     * `result` is NULL if nothing is fetched. False if it has done nothing. */
    bool (*access_short)(ferry_target_t *target, size_t offset, ferry_update_t update,
                         const void *operand, void *result, size_t length);
    /* Whether the memory is attached to a dynamic window. Not for a mapped target. */
    int (*check_attached)(ferry_target_t *target, const ferry_operation_t *operation);

    /* A flush calls `flush_start`, and then waits for the target's requests and acknowledgements.
     * The next three are for a back end with operations that are neither. All may be NULL. */
    void (*flush_start)(ferry_target_t *target, ferry_flush_scope_t scope);
    bool (*flush_test)(ferry_target_t *target, ferry_flush_scope_t scope);
    bool (*is_idle)(const ferry_target_t *target);
    int (*drain)(ferry_target_t *target, const char *call); /* before MPI_Win_free */

    /* The target's epoch lock. A remote flush follows `unlock`, and completes it. */
    int (*lock)(ferry_lock_request_t *request);
    int (*unlock)(ferry_target_t *target, bool exclusive, const char *call);

    /* Tell the target of MPI_Win_post, and of MPI_Win_complete after a flush. */
    int (*post)(ferry_target_t *target);
    int (*complete)(ferry_target_t *target);
} ferry_backend_t;

#endif
