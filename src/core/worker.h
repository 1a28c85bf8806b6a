/* The worker holds all of a process's communication state: its peers, its transports, and the one
 * lock and progress loop that both components share. Everything that takes a worker, or an object
 * of one, runs under its lock. For a program with one thread in MPI the lock is plain loads and
 * stores, except for the first time after the helper thread (core/helper.h) has taken over.
 *
 *   ferry_worker_init, ferry_transports_open, ferry_pt2pt_open
 *   ferry_worker_lock, a send or ferry_worker_progress, ferry_worker_unlock
 *   transport/shutdown.h, ferry_transports_close, ferry_pt2pt_close, ferry_worker_cleanup
 */
#ifndef FERRY_CORE_WORKER_H
#define FERRY_CORE_WORKER_H

#include <stdatomic.h>
#include <ucs/datastruct/list.h>

#include "core/am.h"
#include "core/clock.h"
#include "core/config.h"
#include "core/host.h"
#include "core/pool.h"

/* A source of events with nothing under way goes unpolled for this long at most. An idle poll of
 * the network can cost a system call, during which the rings go unread. */
#define FERRY_IDLE_SOURCE_US 20

/* Runs from a poll, under the lock but in no handler, and returns its number of events. */
typedef struct ferry_callback ferry_callback_t;
struct ferry_callback {
    ucs_list_link_t link; /* to itself while in no list */
    unsigned (*run)(ferry_callback_t *callback);
};

/* Runs outside the lock, where it may call the host. */
typedef struct ferry_deferred ferry_deferred_t;
struct ferry_deferred {
    ucs_list_link_t in_deferred;
    void (*run)(ferry_deferred_t *deferred);
};

/* How a layer hears of the worker's events. Any function may be NULL. */
typedef struct ferry_observer {
    ucs_list_link_t in_observers;
    void (*peer_created)(ferry_peer_t *peer);
    /* Sends to the peer have been failed, and nothing will come from it any more. */
    void (*peer_failed)(ferry_peer_t *peer);
    /* About ten times a second, while the process makes progress. */
    void (*tick)(ferry_worker_t *worker);
    /* No peer will reach this process's memory any more, and the transports are about to close. */
    void (*closing)(ferry_worker_t *worker);
    /* Whether a message that comes now may be one that some operation waits for. */
    bool (*is_under_way)(ferry_worker_t *worker);
    /* The helper thread is about to sleep: make what arrives signal worker->network_fd, or return
     * false if there is work. What a peer sends at this very moment may be left to a later poll. */
    bool (*arm)(ferry_worker_t *worker);
    void (*disarm)(ferry_worker_t *worker);
} ferry_observer_t;

#define FERRY_NOTIFY(worker, event, argument)                                                      \
    do {                                                                                           \
        ferry_observer_t *observer_;                                                               \
        ucs_list_for_each (observer_, &(worker)->observers, in_observers) {                        \
            if (observer_->event != NULL) {                                                        \
                observer_->event(argument);                                                        \
            }                                                                                      \
        }                                                                                          \
    } while (0)

/* What the transports that UCX opened allow. */
enum {
    FERRY_CAN_SHARE_MEMORY = 1 << 0, /* posix, sysv or xpmem */
    FERRY_CAN_ATTACH = 1 << 1,       /* cma */
    FERRY_CAN_MAP = 1 << 2,          /* xpmem or knem, which beat cma */
    FERRY_CAN_RDMA = 1 << 3,         /* a network other than TCP */
    FERRY_CAN_TCP = 1 << 4
};

struct ferry_worker {
    bool threaded;
    atomic_bool is_entered; /* the program holds the lock, or wants it */
    atomic_bool is_shared;  /* it must take `locked` too */
    atomic_bool locked;
    bool is_helping; /* the helper thread has taken over, so the program is outside MPI */
    atomic_bool helper_wants_news;
    bool shares_cores;      /* an idle poll yields, so each must look everywhere */
    bool program_has_ended; /* it is in MPI_Finalize, past its last callback */
    bool finalizing;        /* a broken connection is no longer news */
    bool endpoints_closed;  /* nothing more is sent */
    bool is_spinning;       /* this poll is a turn of a tight wait */
    ucs_list_link_t deferred;
    /* For the status of a rank that computes: see FERRY_NOTE_CALLER. */
    void *_Atomic last_caller;
    atomic_int last_tag;

    /* Progress */
    uint32_t polls;
    uint32_t network_polls_due; /* idle polls for which the network still counts as busy */
    uint32_t host_polls_due;    /* the same for the host's progress loop */
    uint32_t drained_at_poll;   /* the last in which the network had nothing */
    uint64_t network_polled_at; /* in ferry_cycles */
    uint64_t host_polled_at;
    _Atomic uint64_t polled_at; /* by the program's last ferry_worker_progress */
    uint64_t cycles_per_us;
    uint64_t ring_count;              /* that local peers write to this worker */
    ucs_list_link_t local_progress;   /* callbacks for every poll */
    ucs_list_link_t network_progress; /* callbacks for while the network is busy, and by time */
    ucs_list_link_t scheduled;        /* callbacks for the end of the next poll, once */
    uint64_t now_ms;                  /* coarse, as of the last ferry_worker_progress */
    uint64_t last_tick_ms;
    uint64_t helping_since_ms;
    unsigned ticks;

    ferry_name_t name;
    uint32_t job_size;
    uint32_t ranks_on_node;
    const ferry_host_t *host;
    ferry_config_t config;
    ucs_list_link_t observers;
    ucs_list_link_t pools;

    /* Peers */
    ucs_list_link_t peers;
    ferry_peer_t **peers_by_rank; /* in this job: all that an untouched peer costs */
    struct kh_foreign_s *foreign_peers;
    size_t peer_size; /* a layer above may extend each peer, if it says so before the first */
    uint32_t failing_peers;

    /* Transports */
    ucs_list_link_t ifaces;
    ferry_observer_t transport_observer;
    ferry_pool_t pending_sends;
    uint64_t endpoint_count;
    int network_fd;           /* -1 unless the transports can wake the helper thread */
    unsigned abilities;       /* FERRY_CAN_* */
    uint32_t device_types;    /* a bit for each ucs_memory_type_t of a GPU that UCX serves */
    char *resources;          /* "tcp/eth0 sysv/memory ...": what UCX opened */
    uint64_t nonce;           /* transport/cma.h */
    uint64_t patient_from_ms; /* transport/push.c */

    /* The layers above, each NULL until it opens */
    struct ferry_helper *helper;   /* stays NULL with pml_ferry_progress=off */
    struct ferry_devices *devices; /* stays NULL on a machine without a GPU */
    struct ferry_pt2pt *pt2pt;
    struct ferry_diag *diag;
    struct ferry_rma *rma;

    uint32_t fragments_received[FERRY_AM_TYPES / FERRY_AM_BLOCK]; /* by block of types */
    ferry_am_handler_t *handlers[FERRY_AM_TYPES];
    ferry_control_handler_t *control_handlers[FERRY_AM_TYPES];
};

typedef struct ferry_worker_params {
    const ferry_host_t *host;
    const ferry_config_t *config;
    ferry_name_t name;
    uint32_t job_size;
    uint32_t ranks_on_node;
    bool threaded;
    bool shares_cores;
} ferry_worker_params_t;

/* False without memory. */
FERRY_INTERNAL bool ferry_worker_init(ferry_worker_t *worker, const ferry_worker_params_t *params);
FERRY_INTERNAL void ferry_worker_cleanup(ferry_worker_t *worker);

/* Both move every transport along and return the number of events. ferry_worker_poll is for tight
 * loops: it leaves out the clock, and the network while that has nothing under way, so such a loop
 * must call the other whenever ferry_worker_host_is_due. */
FERRY_INTERNAL unsigned ferry_worker_poll(ferry_worker_t *worker);
FERRY_INTERNAL unsigned ferry_worker_progress(ferry_worker_t *worker);
/* A few of ferry_worker_poll, up to the first that has an event. */
FERRY_INTERNAL void ferry_worker_spin(ferry_worker_t *worker);

/* The helper thread's poll. It counts as none of the program's, and keeps no time. */
FERRY_INTERNAL unsigned ferry_worker_help(ferry_worker_t *worker);
/* Calls the observers' `arm`, until one returns false. */
FERRY_INTERNAL bool ferry_worker_arm(ferry_worker_t *worker);

/* Before a second thread of the program can call. */
FERRY_INTERNAL void ferry_worker_set_threaded(ferry_worker_t *worker);
FERRY_INTERNAL bool ferry_worker_lock_shared(ferry_worker_t *worker, bool waits);
FERRY_INTERNAL void ferry_worker_unlock_with_deferred(ferry_worker_t *worker);

static inline bool ferry_worker_is_shared(const ferry_worker_t *worker)
{
    return FERRY_UNLIKELY(atomic_load_explicit(&worker->is_shared, memory_order_relaxed));
}

/* Only the compiler is kept from reordering the store and the load. The processor may, until the
 * helper thread calls membarrier between its own two: see take_over in core/helper.c. */
static inline bool ferry_worker_enter(ferry_worker_t *worker)
{
    atomic_store_explicit(&worker->is_entered, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    return !ferry_worker_is_shared(worker);
}

/* It fails only where the program has several threads in MPI. */
static inline bool ferry_worker_trylock(ferry_worker_t *worker)
{
    return FERRY_LIKELY(ferry_worker_enter(worker)) || ferry_worker_lock_shared(worker, false);
}

static inline void ferry_worker_lock(ferry_worker_t *worker)
{
    if (FERRY_UNLIKELY(!ferry_worker_enter(worker))) {
        ferry_worker_lock_shared(worker, true);
    }
}

/* In this order: the helper thread may take `locked` as soon as it sees the second store. */
static inline void ferry_worker_leave(ferry_worker_t *worker)
{
    atomic_store_explicit(&worker->locked, false, memory_order_release);
    atomic_store_explicit(&worker->is_entered, false, memory_order_release);
}

/* Unlocks, then runs what was deferred. */
static inline void ferry_worker_unlock(ferry_worker_t *worker)
{
    if (FERRY_UNLIKELY(!ucs_list_is_empty(&worker->deferred))) {
        ferry_worker_unlock_with_deferred(worker);
    } else {
        ferry_worker_leave(worker);
    }
}

/* Whether this thread must leave the host's objects alone, and defer that to the program's call. */
static inline bool ferry_worker_must_defer(const ferry_worker_t *worker)
{
    return worker->is_helping && !worker->threaded;
}

static inline void ferry_worker_defer(ferry_worker_t *worker, ferry_deferred_t *deferred,
                                      void (*run)(ferry_deferred_t *))
{
    deferred->run = run;
    ucs_list_add_tail(&worker->deferred, &deferred->in_deferred);
}

static inline void ferry_callback_init(ferry_callback_t *callback,
                                       unsigned (*run)(ferry_callback_t *))
{
    callback->run = run;
    ucs_list_head_init(&callback->link);
}

static inline void ferry_callback_cancel(ferry_callback_t *callback)
{
    ucs_list_del(&callback->link);
    ucs_list_head_init(&callback->link);
}

/* Has the callback run once, at the end of the present poll or the next. */
static inline void ferry_worker_schedule(ferry_worker_t *worker, ferry_callback_t *callback)
{
    if (ucs_list_is_empty(&callback->link)) {
        ucs_list_add_tail(&worker->scheduled, &callback->link);
    }
}

static inline bool ferry_worker_has_passed(const ferry_worker_t *worker, uint64_t since,
                                           uint64_t now, unsigned us)
{
    return now - since >= us * worker->cycles_per_us;
}

/* Call this after starting an operation on the network, and while waiting for one, to have the
 * network polled every time. */
static inline void ferry_worker_expect_network(ferry_worker_t *worker)
{
    worker->network_polls_due = 1024;
}

/* The same for the host's progress loop, which runs its nonblocking collectives. */
static inline void ferry_worker_expect_host(ferry_worker_t *worker)
{
    worker->host_polls_due = 256;
}

/* Whether the next turn of a wait must go through the host's progress loop. */
static inline bool ferry_worker_host_is_due(const ferry_worker_t *worker)
{
    return worker->host_polls_due > 0 || worker->shares_cores ||
           ferry_worker_has_passed(worker, worker->host_polled_at, ferry_cycles(),
                                   FERRY_IDLE_SOURCE_US);
}

static inline void ferry_worker_count_host_poll(ferry_worker_t *worker)
{
    worker->host_polls_due -= worker->host_polls_due > 0;
    worker->host_polled_at = ferry_cycles();
}

/* In an entry of the host's tables: the return address tells which MPI call the program made last.
 * A collective is known by its tag. */
#define FERRY_NOTE_CALLER(worker)                                                                  \
    atomic_store_explicit(&(worker)->last_caller, __builtin_return_address(0), memory_order_relaxed)

static inline void ferry_worker_note_tag(ferry_worker_t *worker, int tag)
{
    atomic_store_explicit(&worker->last_tag, tag, memory_order_relaxed);
}

static inline ferry_label_t ferry_worker_label(const ferry_worker_t *worker, ferry_name_t name)
{
    return worker->host->label(name);
}

#endif
