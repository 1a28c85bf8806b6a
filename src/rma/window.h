/* A window, as one of its ranks sees it. Each rank of the window is a target, reached in one of
 * four ways:
 *
 *   directly        its memory is mapped here: itself, and neighbours that allocated the window;
 *   by message      it applies what we send it, from inside any MPI call (rma/origin.h,
 * rma/serve.h); as a neighbour  by message while it answers, else by cross-memory attach
 * (rma/neighbour.h); by the NIC      RDMA, with no help from it (rma/nic.h). Such a window uses no
 * other way to lock.
 *
 * Functions here and in access.h and epoch.h are what the host calls: they take the link's lock,
 * and return an MPI error class. The rest of src/rma runs under that lock. */
#ifndef FERRY_RMA_WINDOW_H
#define FERRY_RMA_WINDOW_H

#include <mpi.h>

#include "core/pool.h"
#include "datatype/device/device.h"
#include "rma/control.h"
#include "rma/regions.h"
#include "rma/slab.h"
#include "transport/connect.h"
#include "transport/ucp/ucp.h"

typedef struct ferry_window ferry_window_t;

typedef enum ferry_lock {
    FERRY_UNLOCKED,
    FERRY_LOCK_SHARED,
    FERRY_LOCK_EXCLUSIVE
} ferry_lock_t;

typedef struct ferry_target {
    ferry_control_t *control; /* NULL unless reached directly */
    char *memory;             /* valid if `mapped` */
    size_t size;
    uint32_t unit;
    bool permitted; /* by MPI_Win_lock or MPI_Win_start */
    bool mapped;
    bool holds_ticket; /* the lock was really taken, not just asserted */
    bool granted;
    ferry_lock_t lock;
    bool on_device;      /* its memory is, or once attached may be (rma/device.h) */
    bool may_attach;     /* it is reached as a neighbour, for all that is known */
    int neighbour_index; /* among the ranks of this node, if `shared` */
    ferry_control_t
        *shared; /* its control words if they are mapped, whether or not its memory is */
    struct ferry_neighbour *neighbour; /* NULL until needed */
    struct ferry_locker *locker;       /* while we wait for its epoch lock */

    /* Remote completion. A question is any request that the target answers; it answers in order. */
    bool unconfirmed; /* something was sent after the last question */
    bool asks_ahead;  /* each operation has been followed by a flush, so it asks by itself */
    uint32_t writes;  /* since the last flush */
    uint32_t window_id;
    int error; /* of an operation that had already returned; for the next synchronisation */
    uint64_t asked;
    uint64_t answered;
    uint64_t due;    /* the answer that the latest flush needs */
    uint64_t resent; /* the window's serial after the last ferry_origin_resend */

    ferry_peer_t *peer; /* NULL until needed */
    ferry_window_t *window;
    uint64_t address; /* in its own process; 0 if unknown, or if the window is dynamic */
    size_t held;      /* memory that our unfinished operations on it take */
    ucs_list_link_t pendings;
    ucs_list_link_t in_busy; /* empty while it has nothing to complete */

    _Atomic uint32_t *posts; /* its calls of MPI_Win_post that named us */
    _Atomic uint32_t posts_heard;
    uint32_t starts;
} ferry_target_t;

/* The access epoch. From FERRY_EPOCH_FENCE on, it covers every target. */
typedef enum ferry_epoch {
    FERRY_EPOCH_NONE,
    FERRY_EPOCH_LOCKS,
    FERRY_EPOCH_STARTED,
    FERRY_EPOCH_AFTER_FENCE, /* only an operation shows that the fence opened an epoch */
    FERRY_EPOCH_FENCE,
    FERRY_EPOCH_LOCK_ALL
} ferry_epoch_t;

struct ferry_window {
    ferry_target_t *targets;
    _Atomic ferry_epoch_t epoch;
    int rank_count;
    int rank;
    int flavor; /* MPI_WIN_FLAVOR_* */
    struct ferry_nic *nic;
    char *base;
    const ferry_gpu_t *_Atomic device; /* NULL while all our memory is the host's */
    ferry_control_t *control;
    ferry_control_shape_t control_shape;
    uint32_t id;
    int neighbour_index; /* ours */
    bool plain;          /* neither dynamic nor on a device */
    bool served;         /* some rank may need us to make progress */
    bool broken;         /* a rank has failed, so a lock or a post may never come */
    ucs_list_link_t busy;
    uint64_t serial; /* of the latest pending operation */

    int lock_count;
    ucs_list_link_t lock_queue; /* requests of other ranks, in the order of their tickets */
    ucs_list_link_t in_queued;  /* while there are any */
    int *started;               /* the group of MPI_Win_start */
    int started_count;
    int *exposed; /* the group of MPI_Win_post; NULL outside its epoch */
    int exposed_count;
    uint32_t completions_due;

    ferry_regions_t regions;
    ferry_slab_slot_t slot; /* what the ranks of this node share */
    size_t private_size;    /* of `base`, if we mapped it for ourselves alone */
    ucs_list_link_t in_windows;
};

typedef enum ferry_mode {
    FERRY_MODE_AUTO,
    FERRY_MODE_MESSAGE,
    FERRY_MODE_NIC
} ferry_mode_t;

typedef enum ferry_nic_locks {
    FERRY_NIC_LOCKS_AUTO,
    FERRY_NIC_LOCKS_ATOMICS,
    FERRY_NIC_LOCKS_BAKERY
} ferry_nic_locks_t;

/* docs/one-sided.md describes each. */
typedef struct ferry_rma_settings {
    int mode;      /* ferry_mode_t */
    int nic_locks; /* ferry_nic_locks_t */
    size_t backlog_bytes;
    size_t attach_bytes;
    unsigned preconnect_ranks;
    bool verbose; /* pml_ferry_verbose covers this rank */
} ferry_rma_settings_t;

typedef struct ferry_rma {
    _Atomic unsigned calls;
    _Atomic unsigned served_windows;
    ferry_window_t **by_id;
    uint32_t id_count;
    uint32_t first_free_id; /* none is free below it */
    size_t held;            /* over all targets */
    size_t log_bytes;       /* over all neighbours */
    ferry_pool_t pendings;
    ucp_ep_h loopback; /* rma/nic_rdma.c */
    ferry_rma_settings_t settings;
    ucs_list_link_t windows;
    ucs_list_link_t queued;    /* windows with a lock_queue */
    ucs_list_link_t logging;   /* neighbours */
    ucs_list_link_t abandoned; /* freed, but UCX or the link may still point into them */
} ferry_rma_t;

/* Hidden, so that the fast paths reach it without an indirection. */
extern __attribute__((visibility("hidden"))) ferry_rma_t ferry_rma;

typedef struct ferry_window_setup {
    int flavor;
    int rank;
    int rank_count;
    int first_on_node; /* the lowest rank that the host places on this node */
    void *base;        /* of a created window */
    size_t size;
    uint32_t unit;
    bool padded; /* alloc_shared_noncontig */
} ferry_window_setup_t;

void ferry_rma_open(void);
void ferry_rma_close(void);

/* Both are collective. The window starts zeroed; it goes to ferry_host_release_window
 * when creation fails or freeing succeeds. */
int ferry_window_create(ferry_window_t *window, const ferry_window_setup_t *setup);
int ferry_window_free(ferry_window_t *window);

int ferry_window_attach(ferry_window_t *window, void *base, size_t size);
int ferry_window_detach(ferry_window_t *window, const void *base);
int ferry_window_shared_query(ferry_window_t *window, int rank, size_t *size, int *unit,
                              void **base);

/* Returns `error`, having explained it if the window's handler is about to end the job. */
FERRY_PRINTF(3) int ferry_refuse(const ferry_window_t *window, int error, const char *format, ...);

static inline int ferry_target_rank(const ferry_target_t *target)
{
    return (int)(target - target->window->targets);
}

static inline ferry_window_t *ferry_window_by_id(uint32_t id)
{
    return FERRY_LIKELY(id < ferry_rma.id_count) ? ferry_rma.by_id[id] : NULL;
}

static inline bool ferry_window_is_dynamic(const ferry_window_t *window)
{
    return window->flavor == MPI_WIN_FLAVOR_DYNAMIC;
}

static inline ferry_epoch_t ferry_window_epoch(const ferry_window_t *window)
{
    return atomic_load_explicit(&window->epoch, memory_order_relaxed);
}

static inline void ferry_window_set_epoch(ferry_window_t *window, ferry_epoch_t epoch)
{
    atomic_store_explicit(&window->epoch, epoch, memory_order_relaxed);
}

static inline _Atomic uint32_t *ferry_posts_word(const ferry_window_t *window,
                                                 ferry_control_t *control, int neighbour)
{
    return (_Atomic uint32_t *)((char *)control + window->control_shape.posts) + neighbour;
}

static inline _Atomic uint64_t *ferry_applied_word(const ferry_window_t *window,
                                                   ferry_control_t *control, int neighbour)
{
    return (_Atomic uint64_t *)((char *)control + window->control_shape.applied) + neighbour;
}

static inline _Atomic uint64_t *ferry_applied_copy(const ferry_window_t *window,
                                                   _Atomic uint64_t *word)
{
    return word +
           (window->control_shape.applied_copy - window->control_shape.applied) / sizeof(*word);
}

int ferry_target_connect_slow(ferry_target_t *target);

static inline int ferry_target_connect(ferry_target_t *target)
{
    return FERRY_LIKELY(target->peer != NULL && target->peer->status == UCS_OK)
               ? MPI_SUCCESS
               : ferry_target_connect_slow(target);
}

static inline void ferry_target_make_busy(ferry_target_t *target)
{
    if (ucs_list_is_empty(&target->in_busy)) {
        ucs_list_add_tail(&target->window->busy, &target->in_busy);
    }
}

static inline int ferry_first_error(int earlier, int later)
{
    return earlier != MPI_SUCCESS ? earlier : later;
}

#endif
