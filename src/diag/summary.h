/* What a job prints at its end: messages that were never received, and on request its traffic.
 * Each rank with something to add sends it to rank 0, which prints one summary for all. */
#ifndef FERRY_DIAG_SUMMARY_H
#define FERRY_DIAG_SUMMARY_H

#include "diag/wait_state.h"
#include "pt2pt/pt2pt.h"

/*  | unreceived (pt2pt/unreceived.h) | counters, sent (pt2pt/counters.h) |    FERRY_DIAG_SUMMARY
 *
 * FERRY_DIAG_SUMMARY_ACK has no payload. */
typedef struct ferry_totals {
    ferry_unreceived_t unreceived;
    ferry_counters_t counters;
    ferry_sent_t sent;
} ferry_totals_t;

typedef struct ferry_summary {
    ferry_totals_t totals; /* this rank's until rank 0 has them, and at rank 0 the job's */
    ferry_peer_t *root;    /* rank 0, while its acknowledgement is due */
} ferry_summary_t;

void ferry_summary_init(ferry_diag_t *diag);
/* Before the first fence of the shutdown, which must wait until no peer is awaited. */
FERRY_INTERNAL void ferry_summary_send(ferry_diag_t *diag);
FERRY_INTERNAL ferry_peer_t *ferry_summary_awaited_peer(const ferry_diag_t *diag);
/* After the last. */
FERRY_INTERNAL void ferry_summary_print(ferry_diag_t *diag);

/* A line for each connected peer, with what carries its messages. */
FERRY_INTERNAL void ferry_summary_print_peers(const ferry_diag_t *diag);

#endif
