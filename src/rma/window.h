/* A window, as one of its ranks sees it. Each rank of the window is a target, and has a back end
 * (rma/backend.h). */
#ifndef FERRY_RMA_WINDOW_H
#define FERRY_RMA_WINDOW_H

#include "datatype/device/device.h"
#include "rma/control.h"
#include "rma/rma.h"

typedef enum ferry_lock_type {
    FERRY_UNLOCKED,
    FERRY_LOCK_SHARED,
    FERRY_LOCK_EXCLUSIVE
} ferry_lock_type_t;

struct ferry_target {
    /* Its control block, if loads and stores do every operation and none needs a flush. This is
     * what the inline paths of rma/shm/direct.h test. */
    ferry_control_t *direct;
    char *memory; /* valid if `is_mapped` */
    size_t size;
    uint32_t disp_unit;
    int rank;
    atomic_bool in_epoch; /* by a lock or MPI_Win_start */
    bool is_mapped;
    bool on_device;  /* its memory is, or once attached may be */
    bool holds_lock; /* it was really taken, and not just asserted with MPI_MODE_NOCHECK */
    ferry_lock_type_t lock;
    int local_rank;           /* among the ranks that share memory, if `control` is set */
    ferry_control_t *control; /* if its back end uses it in place */
    const ferry_backend_t *backend;
    void *context;                      /* the back end's */
    ferry_lock_request_t *lock_request; /* while we wait for its epoch lock */

    /* Remote completion. A target acknowledges in order. */
    bool needs_ack;    /* something was written after the last acknowledgement was requested */
    bool flushes_each; /* the last flush followed a single write */
    uint32_t writes;   /* since the last flush */
    uint32_t window_id;
    int error; /* of an operation that had already returned; for the next synchronisation */
    uint64_t acks_requested;
    uint64_t acks_received;
    uint64_t acks_due; /* what the latest flush needs */
    uint64_t resent;   /* the window's serial after the back end last sent operations again */

    ferry_peer_t *peer; /* NULL until needed */
    ferry_window_t *window;
    uint64_t address;     /* of a local peer's memory in its process, from MPI_Win_create */
    size_t pending_bytes; /* memory that our unfinished operations on it take */
    ucs_list_link_t in_targets;
    ucs_list_link_t requests;
    ucs_list_link_t in_active; /* empty while it has nothing to flush */

    _Atomic uint32_t *posts; /* its calls of MPI_Win_post that named us */
    _Atomic uint32_t posts_received;
    uint32_t starts;
};

/* The access epoch. Only FERRY_EPOCH_FENCE covers targets that are not `in_epoch`. */
typedef enum ferry_epoch {
    FERRY_EPOCH_NONE,
    FERRY_EPOCH_LOCK,
    FERRY_EPOCH_START,
    FERRY_EPOCH_AFTER_FENCE, /* only an operation shows that the fence opened an epoch */
    FERRY_EPOCH_FENCE,
    FERRY_EPOCH_LOCK_ALL
} ferry_epoch_t;

/* The elements of four or eight bytes that hints allow the NIC's atomics for. */
typedef enum ferry_atomics {
    FERRY_ATOMICS_NONE,
    FERRY_ATOMICS_INTEGERS, /* accumulate_ops or mpi_accumulate_granularity */
    FERRY_ATOMICS_ALL       /* acc_single_intrinsic */
} ferry_atomics_t;

typedef struct ferry_group {
    int *ranks; /* from malloc, even if there are none; NULL outside the epoch */
    int count;
} ferry_group_t;

struct ferry_window {
    ferry_target_t *_Atomic *cache; /* by the low bits of a rank; read without the lock */
    unsigned cache_mask;
    _Atomic ferry_epoch_t epoch;
    int rank_count;
    _Atomic unsigned calls; /* see ferry_window_progress_periodically */
    int32_t pid;
    ferry_rma_t *rma;
    ferry_worker_t *worker;
    int rank;
    int flavor;
    char *base;
    const ferry_gpu_t *_Atomic device; /* NULL while all our memory is the host's */
    ferry_control_t *control;
    void *contexts[FERRY_MAX_BACKENDS];
    uint32_t id;
    bool is_polled;                 /* some rank may need us to make progress */
    bool polls_network;             /* in each turn of a wait: its back end calls UCP by itself */
    bool shares_pids;               /* all that map our control blocks are in one PID namespace */
    bool has_failed;                /* one of its ranks has, so a lock or a post may never come */
    bool is_referenced;             /* once freed: a reply or UCX may still point into it */
    ferry_atomics_t atomics;        /* the least that any rank has allowed */
    atomic_bool orders_accumulates; /* accumulate_ordering is not "none" */
    ferry_flush_scope_t complete_scope; /* what MPI_Win_complete needs before it notifies */
    ucs_list_link_t active;             /* targets */
    uint64_t serial;                    /* of the latest request */

    ferry_target_t *self;
    ucs_list_link_t targets;               /* in use; those of this node come first, by rank */
    struct ferry_target_table *table;      /* targets.c */
    const ferry_backend_t *remote_backend; /* of the targets that are made on first use */

    int lock_count;
    int lock_all_assertions;
    ferry_group_t start_group;
    ferry_group_t post_group;
    uint32_t completions_due;

    ferry_regions_t regions;
    ucs_list_link_t in_windows;
};

typedef struct ferry_window_params {
    int flavor;
    int rank;
    int rank_count;
    int first_on_node; /* the lowest rank that the host places on this node */
    void *base;        /* of a created window */
    size_t size;
    uint32_t disp_unit;
    bool noncontig; /* alloc_shared_noncontig */
    ferry_atomics_t atomics;
} ferry_window_params_t;

/* Both are collective. The window goes to the host's release_window when creation fails or freeing
 * succeeds. */
int ferry_window_create(ferry_rma_t *rma, ferry_window_t *window,
                        const ferry_window_params_t *params);
int ferry_window_free(ferry_window_t *window);

int ferry_window_attach(ferry_window_t *window, void *base, size_t size);
int ferry_window_detach(ferry_window_t *window, const void *base);
int ferry_window_shared_query(ferry_window_t *window, int rank, size_t *size, int *disp_unit,
                              void **base);

/* Returns `error`, having explained it if the window's handler is about to end the job. */
FERRY_PRINTF(3)
int ferry_window_error(const ferry_window_t *window, int error, const char *format, ...);
/* The name that the program gave the window, or else "#" and its number on this rank. */
ferry_label_t ferry_window_label(const ferry_window_t *window);
/* Collective, outside the worker's lock: an error if any rank passes one. */
int ferry_window_agree(ferry_window_t *window, int error);

int ferry_target_connect_slow(ferry_target_t *target);

/* targets.c. Targets can be made once they have been described. */
void ferry_targets_init(ferry_window_t *window);
void ferry_targets_describe(ferry_window_t *window, const ferry_rank_info_t *infos);
void ferry_targets_cleanup(ferry_window_t *window);
ferry_target_t *ferry_targets_look_up(ferry_window_t *window, int rank, bool creates);
ferry_target_t *ferry_targets_lock_and_look_up(ferry_window_t *window, int rank);

/* With or without the worker's lock. It may give another rank's. */
static FERRY_ALWAYS_INLINE ferry_target_t *ferry_window_cached(const ferry_window_t *window,
                                                               int rank)
{
    return atomic_load_explicit(&window->cache[(unsigned)rank & window->cache_mask],
                                memory_order_acquire);
}

/* NULL if the rank has not been used. */
static inline ferry_target_t *ferry_window_find(ferry_window_t *window, int rank)
{
    ferry_target_t *target = ferry_window_cached(window, rank);
    return FERRY_LIKELY(target->rank == rank) ? target : ferry_targets_look_up(window, rank, false);
}

static inline ferry_target_t *ferry_window_target(ferry_window_t *window, int rank)
{
    ferry_target_t *target = ferry_window_cached(window, rank);
    return FERRY_LIKELY(target->rank == rank) ? target : ferry_targets_look_up(window, rank, true);
}

/* The same outside the worker's lock. */
static inline ferry_target_t *ferry_window_target_unlocked(ferry_window_t *window, int rank)
{
    ferry_target_t *target = ferry_window_cached(window, rank);
    return FERRY_LIKELY(target->rank == rank) ? target
                                              : ferry_targets_lock_and_look_up(window, rank);
}

static inline int ferry_target_rank(const ferry_target_t *target)
{
    return target->rank;
}

static inline ferry_target_t *ferry_window_self(const ferry_window_t *window)
{
    return window->self;
}

static inline ferry_name_t ferry_window_name_of(const ferry_window_t *window, int rank)
{
    return window->rma->host->name_of_rank(window, rank);
}

static inline bool ferry_window_is_dynamic(const ferry_window_t *window)
{
    return window->flavor == FERRY_FLAVOR_DYNAMIC;
}

/* Whether our own memory holds the layout. The origin checks any window but a dynamic one. */
static inline bool ferry_window_holds(const ferry_window_t *window, const ferry_layout_t *layout)
{
    return !ferry_window_is_dynamic(window) || ferry_regions_cover(&window->regions, layout);
}

static inline ferry_epoch_t ferry_window_epoch(const ferry_window_t *window)
{
    return atomic_load_explicit(&window->epoch, memory_order_relaxed);
}

static inline void ferry_window_set_epoch(ferry_window_t *window, ferry_epoch_t epoch)
{
    atomic_store_explicit(&window->epoch, epoch, memory_order_relaxed);
}

static inline bool ferry_window_is_locked(const ferry_window_t *window)
{
    ferry_epoch_t epoch = ferry_window_epoch(window);
    return epoch == FERRY_EPOCH_LOCK || epoch == FERRY_EPOCH_LOCK_ALL;
}

/* Another thread that sees it set also sees what the lock's last holder wrote. */
static inline void ferry_target_set_in_epoch(ferry_target_t *target, bool in_epoch)
{
    atomic_store_explicit(&target->in_epoch, in_epoch, memory_order_release);
}

static inline bool ferry_target_is_connected(const ferry_target_t *target)
{
    return target->peer != NULL && target->peer->status == UCS_OK;
}

static inline int ferry_target_connect(ferry_target_t *target)
{
    return FERRY_LIKELY(ferry_target_is_connected(target)) ? FERRY_RMA_OK
                                                           : ferry_target_connect_slow(target);
}

/* The next flush of the whole window will look at it. */
static inline void ferry_target_activate(ferry_target_t *target)
{
    if (ucs_list_is_empty(&target->in_active)) {
        ucs_list_add_tail(&target->window->active, &target->in_active);
    }
}

#endif
