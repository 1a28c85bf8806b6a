/* What ranks tell rank 0 at a job's end: messages that were never received, and on request a record
 * for src/summary. It goes up a tree, so no rank needs more than a few connections. Each rank
 * passes on what comes and waits for none of its children, so one with nothing to say is silent. */
#ifndef FERRY_DIAG_SUMMARY_H
#define FERRY_DIAG_SUMMARY_H

#include "diag/wait_state.h"
#include "pt2pt/pt2pt.h"

/*  | rank 8 | unreceived (pt2pt/unreceived.h) | record, if any |    FERRY_DIAG_SUMMARY
 *  | rank 8 |                                                       FERRY_DIAG_SUMMARY_ACK */
typedef struct ferry_summary {
    ferry_unreceived_t unreceived; /* this rank's until rank 0 has them, and at rank 0 the job's */
    ferry_peer_t *parent;          /* while rank 0's acknowledgement is due */
    uint64_t sent_ms;
    void (*take_record)(const void *record); /* at rank 0; NULL drops them */
} ferry_summary_t;

void ferry_summary_init(ferry_diag_t *diag);
/* Before the first fence of the shutdown, which must wait until no peer is awaited. */
FERRY_INTERNAL void ferry_summary_send(ferry_diag_t *diag, const void *record, size_t size);
FERRY_INTERNAL ferry_peer_t *ferry_summary_awaited_peer(const ferry_diag_t *diag);
/* After the last: the messages that were never received. */
FERRY_INTERNAL void ferry_summary_print(ferry_diag_t *diag);

/* A line for each connected peer, with what carries its messages. */
FERRY_INTERNAL void ferry_summary_print_peers(const ferry_diag_t *diag);

#endif
