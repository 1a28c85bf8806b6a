/* The link: this process's UCP worker, its peers, and the one lock and progress loop that both
 * components share. Everything in src/link runs between ferry_enter and ferry_leave. */
#ifndef FERRY_LINK_LINK_H
#define FERRY_LINK_LINK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucp/api/ucp.h>
#include <ucs/datastruct/list.h>

#include "export.h"
#include "hints.h"
#include "link/clock.h"
#include "link/frame.h"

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

/* docs/parameters.md describes each. */
typedef struct ferry_link_settings {
    bool ring;
    bool shared_copy;
    bool coalesce;
    unsigned ring_after;
    size_t ring_size;
    size_t ring_budget;
    size_t ring_fragment;
    size_t ring_eager_limit;
    size_t ring_far_eager_limit;
    unsigned ring_far_ns;
    unsigned ring_delay_ns;
    size_t ucp_eager_limit;
    size_t ucp_blocking_eager_limit;
    size_t tcp_eager_limit;
    size_t tcp_fragment;
} ferry_link_settings_t;

/* What the link needs from the layers above it. */
typedef struct ferry_link_host {
    /* The card that a process published (link/card.h), to be freed; or NULL, having said why. */
    void *(*fetch_card)(ferry_name_t name, size_t *size);
    /* Such as "rank 3 on node7". */
    ferry_label_t (*label)(ferry_name_t name);
    /* Whether a neighbour and this process are bound to cores with a cache in common. */
    bool (*shares_cache)(ferry_name_t name);
    void (*abort_job)(void);
    /* A peer is the first member of an object of this size, zeroed and then passed to init_peer. */
    size_t peer_size;
    void (*init_peer)(ferry_peer_t *peer);
} ferry_link_host_t;

typedef struct ferry_link_setup {
    const ferry_link_host_t *host;
    ferry_name_t name;
    uint32_t job_size;
    uint32_t ranks_on_node;
    bool threaded;
    const ucp_config_t *config;
} ferry_link_setup_t;

/* Any callback may be NULL. */
typedef struct ferry_observer {
    ucs_list_link_t in_observers;
    /* Parcels to the peer have been failed, and none will come from it any more. */
    void (*peer_failed)(ferry_peer_t *peer);
    /* About ten times a second, while the process makes progress. */
    void (*tick)(void);
    /* No peer will reach this process's memory any more, and UCX is about to go. */
    void (*closing)(void);
} ferry_observer_t;

/* Work that must run outside the lock and outside UCX's callbacks. */
typedef struct ferry_deferred ferry_deferred_t;
struct ferry_deferred {
    ucs_list_link_t in_deferred;
    void (*run)(ferry_deferred_t *deferred);
};

/* link/warming.h */
typedef struct ferry_warming {
    const struct ferry_ring_end *writer;
    uint32_t next;
    uint32_t left;
} ferry_warming_t;

typedef struct ferry_link {
    bool threaded;
    atomic_bool locked;
    bool shares_cores;      /* an idle poll yields, so each must look everywhere */
    bool program_has_ended; /* it is in MPI_Finalize, past its last callback */
    bool finalizing;        /* a broken connection is no longer news */
    bool muted;             /* nothing more is sent */
    uint32_t polls;
    uint32_t ucp_heat;      /* idle polls for which UCP still counts as having work under way */
    uint32_t host_heat;     /* the same for the host's progress loop */
    uint64_t ucp_polled_at; /* in ferry_cycles */
    uint64_t host_polled_at;
    uint64_t cycles_per_us;
    uint32_t flight_count;
    ucs_list_link_t deferred;
    ucs_list_link_t backlogged; /* peers with parcels waiting */
    ucs_list_link_t inlets;     /* the rings that this process polls */
    ferry_warming_t warming;
    void (*unfinished)(void); /* see ferry_link_call_soon */
    ucp_worker_h worker;
    void *lent_header; /* see ferry_am_lend */
    ferry_name_t name;
    uint64_t now_ms; /* coarse, as of the last ferry_link_progress */

    ucp_context_h context;
    const ferry_link_host_t *host;
    ferry_link_settings_t settings;
    struct ferry_diag *diag;
    uint32_t job_size;
    unsigned abilities;    /* FERRY_CAN_* */
    uint32_t device_types; /* a bit for each ucs_memory_type_t of a GPU that UCX serves */
    char *resources;       /* "tcp/eth0 sysv/memory ...": what UCX opened */
    size_t ucp_fragment;   /* the payload that fits one fragment on every transport */
    size_t max_swapped;    /* the payload that may pass as UCP's header (link/am.h) */
    ucs_list_link_t peers;
    ucs_list_link_t chores; /* peers with work that a frame's handler left for later */
    ucs_list_link_t observers;
    uint64_t endpoint_count;
    uint64_t ring_count;
    uint32_t failing_peers;
    uint32_t frames_heard[FERRY_FRAME_KINDS / FERRY_KINDS_PER_BLOCK]; /* by block of kinds */
    ferry_handler_t *handlers[FERRY_FRAME_KINDS];
} ferry_link_t;

/* What the transports that UCX opened allow. */
enum {
    FERRY_CAN_SHARE_MEMORY = 1 << 0, /* posix, sysv or xpmem */
    FERRY_CAN_ATTACH = 1 << 1,       /* cma */
    FERRY_CAN_MAP = 1 << 2,          /* xpmem or knem, which beat cma */
    FERRY_CAN_RDMA = 1 << 3,         /* a network other than TCP */
    FERRY_CAN_TCP = 1 << 4
};

extern FERRY_INTERNAL ferry_link_t ferry_link;

/* Starts UCX. On failure, *failed_step names the call that failed and nothing is left open. */
FERRY_INTERNAL ucs_status_t ferry_link_open(const ferry_link_setup_t *setup,
                                            const char **failed_step);
/* For a link that has carried traffic, link/shutdown.h comes first. */
FERRY_INTERNAL void ferry_link_close(void);

/* Both move every lane along and return the number of events. ferry_link_poll is for tight loops:
 * it leaves out the clock, and UCP while that has nothing under way, so such a loop must call the
 * other whenever the host is due. */
FERRY_INTERNAL unsigned ferry_link_poll(void);
FERRY_INTERNAL unsigned ferry_link_progress(void);

FERRY_INTERNAL void ferry_lock_contended(void);
FERRY_INTERNAL void ferry_leave_with_deferred(void);

static inline bool ferry_try_enter(void)
{
    return FERRY_LIKELY(!ferry_link.threaded) ||
           !atomic_exchange_explicit(&ferry_link.locked, true, memory_order_acquire);
}

static inline void ferry_enter(void)
{
    if (!ferry_try_enter()) {
        ferry_lock_contended();
    }
}

/* Unlocks, then runs what was deferred. */
static inline void ferry_leave(void)
{
    if (FERRY_UNLIKELY(!ucs_list_is_empty(&ferry_link.deferred))) {
        ferry_leave_with_deferred();
    } else if (FERRY_UNLIKELY(ferry_link.threaded)) {
        atomic_store_explicit(&ferry_link.locked, false, memory_order_release);
    }
}

static inline void ferry_defer(ferry_deferred_t *deferred, void (*run)(ferry_deferred_t *))
{
    deferred->run = run;
    ucs_list_add_tail(&ferry_link.deferred, &deferred->in_deferred);
}

/* A source with nothing under way goes unpolled for this long at most. An idle poll of UCP can cost
 * a system call, during which the rings go unread. */
#define FERRY_IDLE_SOURCE_US 20

static inline bool ferry_link_has_passed(uint64_t since, uint64_t now, unsigned us)
{
    return now - since >= us * ferry_link.cycles_per_us;
}

/* Call this after starting a UCP operation, and while waiting for one, to have UCP polled every
 * time. */
static inline void ferry_link_expect_ucp(void)
{
    ferry_link.ucp_heat = 1024;
}

/* The same for the host's progress loop, which runs its nonblocking collectives. */
static inline void ferry_link_expect_host(void)
{
    ferry_link.host_heat = 256;
}

/* For work that was cut short to keep a call brief. There is room for one such call. */
static inline void ferry_link_call_soon(void (*call)(void))
{
    ferry_link.unfinished = call;
    ferry_link_expect_ucp();
}

/* Whether the next turn of a wait must go through the host's progress loop. */
static inline bool ferry_link_host_is_due(void)
{
    return ferry_link.host_heat > 0 || ferry_link.shares_cores ||
           ferry_link_has_passed(ferry_link.host_polled_at, ferry_cycles(), FERRY_IDLE_SOURCE_US);
}

static inline void ferry_link_count_host_turn(void)
{
    ferry_link.host_heat -= ferry_link.host_heat > 0;
    ferry_link.host_polled_at = ferry_cycles();
}

static inline void ferry_link_dispatch(ferry_peer_t *peer, unsigned kind, const void *header,
                                       const void *data, size_t length)
{
    ferry_link.frames_heard[kind / FERRY_KINDS_PER_BLOCK]++;
    ferry_link.handlers[kind](peer, header, data, length);
}

static inline ferry_label_t ferry_link_label(ferry_name_t name)
{
    return ferry_link.host->label(name);
}

#endif
