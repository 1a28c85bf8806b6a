/* One report for each stall. A rank that has something to report asks a coordinator, which elects
 * the first to ask, and nobody else for a term. The coordinator is a rank of its group, or if that
 * is silent one of a few others, in a fixed order. If all are, the rank elects itself.
 *
 * A group is 16 ranks. Its winner stands in the next level's, which is 16 such groups, and so on up
 * to the job. So no coordinator hears from every rank.
 *
 * A long wait can end, and a rank that lost to it may be in another stall. So a rank that was
 * elected for a long wait resigns when it goes on, and the coordinator tells those that lost. */
#ifndef FERRY_DIAG_ELECTION_H
#define FERRY_DIAG_ELECTION_H

#include "diag/wait_state.h"

#define FERRY_ELECTION_LEVELS 8

typedef enum ferry_election_result {
    FERRY_ELECTION_PENDING,
    FERRY_ELECTION_WON,
    FERRY_ELECTION_LOST
} ferry_election_result_t;

typedef struct ferry_term {
    uint64_t end_ms;
    uint32_t winner;
} ferry_term_t;

typedef struct ferry_election {
    unsigned levels;
    uint64_t term_ms[FERRY_STALL_KINDS];
    ferry_term_t terms[FERRY_ELECTION_LEVELS][FERRY_STALL_KINDS]; /* as a coordinator */

    /* This rank's last request */
    uint32_t number;
    ferry_stall_kind_t kind;
    ferry_election_result_t result;
    unsigned level;
    unsigned attempt; /* coordinators that have been asked at that level */
    uint64_t sent_ms;

    /* Its outcome, for a long wait */
    uint32_t elected_by[FERRY_ELECTION_LEVELS];
    uint32_t lost_to;
    bool winner_resigned;
} ferry_election_t;

void ferry_election_init(ferry_diag_t *diag, const uint64_t term_ms[FERRY_STALL_KINDS]);
/* Replaces any earlier request. */
void ferry_election_start(ferry_diag_t *diag, ferry_stall_kind_t kind);
ferry_election_result_t ferry_election_poll(ferry_diag_t *diag);
/* This rank has no long wait that is reported, or about to be. */
void ferry_election_resign(ferry_diag_t *diag);

#endif
