/* Asking the ranks that we wait for what they wait for, and so on. A query and its answer travel
 * in order with the program's messages, so an answer also proves that nothing is in flight. */
#ifndef FERRY_DIAG_ENQUIRY_H
#define FERRY_DIAG_ENQUIRY_H

#include "diag/deadlock.h"
#include "diag/watch.h"

typedef struct ferry_witness {
    ferry_suspect_t suspect;
    bool asked;   /* and it has not answered since */
    bool settled; /* its answer showed nothing in flight between us */
    bool blocked; /* and it waits for ranks that are */
    unsigned round;
    uint64_t asked_ms;
} ferry_witness_t;

typedef struct ferry_enquiry {
    ferry_suspect_t **by_rank;
    ferry_suspect_t **suspects; /* each a ferry_witness_t; this rank is the first */
    size_t count;
} ferry_enquiry_t;

typedef struct ferry_enquiry_host {
    void (*own_standing)(ferry_standing_t *standing);
    ferry_holdings_t (*holdings)(ferry_peer_t *peer);
} ferry_enquiry_host_t;

void ferry_enquiry_listen(const ferry_enquiry_host_t *host);
/* Forgets every answer: they hold for one wait only. */
void ferry_enquiry_end(void);
/* Asks around again. Unless `thorough`, it follows only needs that could prove a deadlock. */
void ferry_enquiry_start_round(bool thorough);
/* Everyone asked has answered, or has had time to. */
bool ferry_enquiry_round_is_over(void);
/* The answers so far, with the deadlocked marked. It lasts until the next call here. */
const ferry_enquiry_t *ferry_enquiry_conclude(void);

/* Whether the last round led to this rank. */
bool ferry_enquiry_reached(const ferry_suspect_t *suspect);

/* During or after a thorough round. If this rank seems to be in a cycle of waits, calls for each
 * peer that may be in it too. That is no proof: it takes each rank's word for being blocked. */
void ferry_enquiry_for_each_in_cycle(void (*call)(ferry_peer_t *peer));

#endif
