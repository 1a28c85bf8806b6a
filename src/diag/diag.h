/* Diagnosis: stall reports, the search for cycles of waits that flow control has caused, and the
 * summary of a job. The first two run on the worker's tick, so a wait that ends in time never meets
 * them.
 *
 *   wait.h        a blocking call lists itself, and can describe what it waits for
 *   requests.h    does that for sends, receives and probes
 *   wait_state.h  the description, as it is sent
 *   query.h       collects other ranks' wait states into a wait-for graph
 *   deadlock.h    finds the deadlocked ranks in the graph
 *   threads.h     whether another thread could still end a wait
 *   election.h    chooses the one rank that prints
 *   liveness.h    why a rank does not reply
 *   report.h      the text
 *   stall.c       when each of these happens
 *
 * A report and ferry-status show the same:
 *
 *   status.h      where each rank is
 *   own_status.h  this rank's part of that
 *   gather.h      collects the parts
 *   view.h        groups them, and finds the likely culprit
 *   channel.h     how ferry-status asks */
#ifndef FERRY_DIAG_DIAG_H
#define FERRY_DIAG_DIAG_H

#include "diag/channel.h"
#include "diag/election.h"
#include "diag/own_status.h"
#include "diag/query.h"
#include "diag/summary.h"
#include "diag/threads.h"
#include "diag/wait.h"

/* Control messages. Each layout is drawn in the file named. */
enum {
    FERRY_DIAG_QUERY = FERRY_AM_DIAG, /* query.c */
    FERRY_DIAG_REPLY,
    FERRY_DIAG_OUTDATED,
    FERRY_DIAG_ELECT, /* election.c */
    FERRY_DIAG_ELECTED,
    FERRY_DIAG_RESIGN,
    FERRY_DIAG_RESIGNED,
    FERRY_DIAG_GATHER, /* gather.c */
    FERRY_DIAG_GATHERED,
    FERRY_DIAG_SUMMARY, /* summary.h */
    FERRY_DIAG_SUMMARY_ACK,
    FERRY_DIAG_NODE_BARRIER /* no payload; for src/ompi/workarounds */
};

#define FERRY_WATCHED_NEIGHBOURS 8

/* docs/parameters.md describes each. */
typedef struct ferry_diag_config {
    double stall_seconds; /* 0 turns stall reports off */
    double patience_seconds;
    bool has_set_patience; /* it then holds for a likely deadlock too */
    bool abort;
    bool deadlock_abort;
} ferry_diag_config_t;

/* What is known of the oldest wait. It starts afresh with the next. */
typedef struct ferry_stall {
    uint64_t wait_id;  /* 0 while the program runs */
    uint64_t state_id; /* the id of its wait state, which with threads changes more often */
    uint64_t since_ms;
    uint64_t quiet_since_ms; /* pml_ferry_stall_patience counts from here */
    uint64_t next_round_ms;
    uint64_t backoff_ms;
    bool is_suspect;  /* ferry_query_suspect_ms has passed */
    uint64_t lost_ms; /* an election */
    uint8_t reported; /* a bit for each ferry_stall_kind_t */
} ferry_stall_t;

typedef enum ferry_diag_phase {
    FERRY_DIAG_IDLE,
    FERRY_DIAG_FIND_DEADLOCK,     /* a round of queries that could prove one */
    FERRY_DIAG_FIND_CREDIT_CYCLE, /* a round that looks for a cycle which credit would end */
    FERRY_DIAG_ELECTION,
    FERRY_DIAG_COLLECT /* the elected rank gathers what its report needs */
} ferry_diag_phase_t;

struct ferry_diag {
    ucs_list_link_t waits; /* oldest first */
    uint64_t last_wait_id;
    ferry_worker_t *worker;
    ferry_diag_config_t config;
    ferry_observer_t observer;

    uint32_t polls; /* both as of the last tick */
    uint32_t fragments;
    uint64_t last_message_ms; /* or the end of a long absence from MPI */
    _Atomic uint64_t last_tick_ms;
    _Atomic uint64_t signal_ms; /* 0 unless a report has been asked for */

    ferry_diag_phase_t phase;
    ferry_stall_t stall;
    ferry_query_t query;
    ferry_election_t election;
    ferry_gather_t *report_gather; /* in FERRY_DIAG_COLLECT */
    ferry_summary_t summary;
    ferry_threads_t threads;

    ferry_polling_t polling;
    ferry_channel_t channel;
    ucs_list_link_t gathers;
    uint32_t last_gather_id;
    /* The next ranks on this node, in a circle. Only such a rank can see that one is stopped. */
    uint32_t neighbours[FERRY_WATCHED_NEIGHBOURS];
    unsigned neighbour_count;
};

/* After ferry_pt2pt_open, and after ferry_transports_close. */
FERRY_INTERNAL void ferry_diag_open(ferry_diag_t *diag, ferry_worker_t *worker,
                                    const ferry_diag_config_t *config);
FERRY_INTERNAL void ferry_diag_close(ferry_diag_t *diag);

/* Asks for a report now. Safe in a signal handler. False if this rank is outside MPI. */
FERRY_INTERNAL bool ferry_diag_request_report(ferry_diag_t *diag);

/* A rank of this job. */
static inline ferry_peer_t *ferry_diag_peer(const ferry_diag_t *diag, uint32_t rank)
{
    return ferry_peer_get(diag->worker, (ferry_name_t){diag->worker->name.job, rank});
}

#endif
