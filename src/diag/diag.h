/* Diagnosis: stall reports, and the search for cycles of waits that flow control has caused. It
 * runs on the progress loop's tick, so a wait that ends in time never meets it.
 *
 *   wait.h        a blocking call lists itself, and can describe what it waits for
 *   wait_state.h  that description, as it is sent
 *   query.h       collects other ranks' wait states into a wait-for graph
 *   deadlock.h    finds the deadlocked ranks in the graph
 *   election.h    chooses the one rank that prints
 *   liveness.h    why a rank does not reply
 *   report.h      the text
 *   stall.c       when each of these happens */
#ifndef FERRY_DIAG_DIAG_H
#define FERRY_DIAG_DIAG_H

#include "diag/election.h"
#include "diag/query.h"
#include "diag/wait.h"

/* Control messages. Each layout is drawn in the file named. */
enum {
    FERRY_DIAG_QUERY = FERRY_AM_DIAG, /* query.c */
    FERRY_DIAG_REPLY,
    FERRY_DIAG_ELECT, /* election.c */
    FERRY_DIAG_ELECTED,
    FERRY_DIAG_RESIGN,
    FERRY_DIAG_RESIGNED,
    FERRY_DIAG_SUMMARY, /* summary.c */
    FERRY_DIAG_SUMMARY_ACK,
    FERRY_DIAG_NODE_BARRIER /* no payload; for src/ompi/workarounds */
};

/* docs/parameters.md describes each. */
typedef struct ferry_diag_config {
    double stall_seconds; /* 0 turns stall reports off */
    double patience_seconds;
    bool abort;
    bool deadlock_abort;
    int signal; /* 0 for none */
} ferry_diag_config_t;

/* Sends that the order of messages does not cover. */
typedef struct ferry_unordered {
    bool has_queued_sends;
    uint32_t rndv_sent;
    uint32_t rndv_unmatched;
} ferry_unordered_t;

typedef struct ferry_diag_host {
    ferry_unordered_t (*unordered)(ferry_peer_t *peer);
    /* Describes every pending request, and returns how many there are. */
    size_t (*describe_pending)(ferry_wait_desc_t *desc);
    /* Whether any send would complete if its receiver had room for it. */
    bool (*lacks_credit)(void);
    /* This rank is in a cycle of waits, which such room at the peer might end. */
    void (*ask_for_credit)(ferry_peer_t *peer);
} ferry_diag_host_t;

/* What is known of the oldest wait. It starts afresh with the next. */
typedef struct ferry_stall {
    uint64_t wait_id; /* 0 while the program runs */
    uint64_t since_ms;
    uint64_t quiet_since_ms; /* pml_ferry_stall_patience counts from here */
    uint64_t next_round_ms;
    uint64_t backoff_ms;
    uint64_t lost_ms; /* an election */
    uint8_t reported; /* a bit for each ferry_stall_kind_t */
} ferry_stall_t;

typedef enum ferry_diag_phase {
    FERRY_DIAG_IDLE,
    FERRY_DIAG_FIND_DEADLOCK,     /* a round of queries that could prove one */
    FERRY_DIAG_FIND_CREDIT_CYCLE, /* a round that looks for a cycle which credit would end */
    FERRY_DIAG_ELECTION,
    FERRY_DIAG_COLLECT /* a round that gathers all that a report could use */
} ferry_diag_phase_t;

struct ferry_diag {
    ucs_list_link_t waits; /* oldest first */
    uint64_t last_wait_id;
    const ferry_diag_host_t *host;
    ferry_diag_config_t config;
    ferry_observer_t observer;

    uint32_t polls; /* both as of the last tick */
    uint32_t messages;
    uint64_t last_message_ms; /* or the end of a long absence from MPI */
    _Atomic uint64_t last_tick_ms;
    _Atomic uint64_t signal_ms; /* 0 unless a report has been asked for */

    ferry_diag_phase_t phase;
    ferry_stall_t stall;
    ferry_query_t query;
    ferry_election_t election;
};

/* After ferry_link_open, and after ferry_link_close. */
FERRY_INTERNAL void ferry_diag_init(ferry_diag_t *diag, const ferry_diag_host_t *host,
                                    const ferry_diag_config_t *config);
FERRY_INTERNAL void ferry_diag_cleanup(ferry_diag_t *diag);

/* Asks for a report now. Safe in a signal handler. False if this rank is outside MPI. */
FERRY_INTERNAL bool ferry_diag_request_report(ferry_diag_t *diag);

/* Whether this rank has waited or polled for requests for a moment, with no message coming.
 * One that polls slowly, only probes, or waits while messages come may be getting somewhere, and
 * counts only after some seconds. It is sure in a blocking call, with no other thread. */
FERRY_INTERNAL bool ferry_diag_is_blocked(bool *is_sure);

/* A rank of this job. */
static inline ferry_peer_t *ferry_diag_peer(const ferry_diag_t *diag, uint32_t rank)
{
    (void)diag;
    return ferry_peer_get(&ferry_ompi_worker, (ferry_name_t){ferry_ompi_worker.name.job, rank});
}

#endif
