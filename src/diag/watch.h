/* The stall watch. It wakes on the link's tick, so a wait that ends in time never meets it. */
#ifndef FERRY_DIAG_WATCH_H
#define FERRY_DIAG_WATCH_H

#include "diag/standing.h"
#include "diag/wait.h"

enum {
    FERRY_WATCH_QUERY = FERRY_FRAMES_WATCH,
    FERRY_WATCH_STANDING,
    FERRY_WATCH_CLAIM,
    FERRY_WATCH_RULING,
    FERRY_WATCH_RELEASE,
    FERRY_WATCH_REOPEN,
    FERRY_WATCH_TALLY, /* ompi/pml/summary.c */
    FERRY_WATCH_TALLIED,
    FERRY_WATCH_MUSTER /* ompi/workarounds/muster.c */
};

/* docs/parameters.md describes each. */
typedef struct ferry_watch_settings {
    double stall_seconds; /* 0 turns the watch off */
    double patience_seconds;
    bool abort;
    bool deadlock_abort;
    int signal; /* 0 for none */
} ferry_watch_settings_t;

/* What the point-to-point layer holds back, which the link's order does not cover. */
typedef struct ferry_holdings {
    bool has_unsent;
    uint32_t tickets_out;
    uint32_t tickets_held;
} ferry_holdings_t;

typedef struct ferry_watch_host {
    ferry_holdings_t (*holdings)(ferry_peer_t *peer);
    /* Describes every pending request, and returns how many there are. */
    size_t (*describe_pending)(ferry_needs_t *needs);
    /* Whether any send would complete if its receiver had room for it. */
    bool (*lacks_credit)(void);
    /* This rank is in a cycle of waits, which such room at the peer might end. */
    void (*ask_for_credit)(ferry_peer_t *peer);
} ferry_watch_host_t;

/* After ferry_link_open, and before ferry_link_close. */
FERRY_INTERNAL void ferry_watch_open(const ferry_watch_host_t *host,
                                     const ferry_watch_settings_t *settings);
FERRY_INTERNAL void ferry_watch_close(void);

/* Whether this rank has waited or polled for requests for a moment, with no message coming.
 * One that polls slowly, only probes, or waits while messages come may be getting somewhere, and
 * counts only after some seconds. It is sure in a blocking call, with no other thread. */
FERRY_INTERNAL bool ferry_watch_is_blocked(bool *is_sure);

#endif
